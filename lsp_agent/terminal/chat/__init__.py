"""The terminal chat, over a session of its own (`local`) or an editor's (`attached`)."""
