"""What keeps git from doing more than we ask of it. A repository's settings can name programs for it to run."""

import os

NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false")
"""With these options it runs no hook and no file monitor. Filters and diff drivers are each caller's to switch off."""
INERT = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"}
"""With these variables, a git command that reads neither fetches anything nor rewrites the index."""
