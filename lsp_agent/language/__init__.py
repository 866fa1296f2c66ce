"""The real language servers: one set, on the same text, for the editor and the agent."""
