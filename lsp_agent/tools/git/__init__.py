"""Look into the project's repository, and work with it on GitHub."""
