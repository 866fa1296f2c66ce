"""The failures that are not bugs."""


class ExplainedError(Exception):
    """The message says what happened and what to do, so it is shown as it is, with no traceback."""
