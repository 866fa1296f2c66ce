"""The front end for the Agent Client Protocol. Only this package imports its SDK."""
