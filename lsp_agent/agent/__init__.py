"""The loop, its events, the tool contract and dispatcher, and sessions."""
