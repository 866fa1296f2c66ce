"""Slash commands and code actions: one table each, shared by every front end."""
