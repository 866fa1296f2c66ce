"""What happens between the steps of a turn. Each is a `turn.Observer`, and the runtime chooses which a turn gets."""
