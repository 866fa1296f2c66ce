"""`repl`: sandboxed Python, for material that is too large for the context."""
