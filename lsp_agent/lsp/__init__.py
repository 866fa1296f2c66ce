"""The language server that an editor talks to."""
