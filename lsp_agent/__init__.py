"""A coding agent that runs as a language server."""

__version__ = "0.1.0"
