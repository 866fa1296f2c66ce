"""Decide whether an action may go ahead, and ask the user when that is theirs to say."""
