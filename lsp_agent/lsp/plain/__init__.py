"""Chat and commands for an editor that has no plugin."""
