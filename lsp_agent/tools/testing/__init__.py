"""Run a project's tests, and make the same short report of what any runner says."""
