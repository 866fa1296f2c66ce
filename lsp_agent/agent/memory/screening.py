"""Which text may become a memory: the user's own, with no secret in it."""

import os
import re

from lsp_agent.models.keys import without_keys

# Longer than this, a message is mostly something pasted or piped.
_LONGEST_TYPED = 4000
_SHORTEST_SECRET = 8
_PASTED = r"(?ms)^ {0,3}(```|~~~).*?(^ {0,3}\1|\Z)|^ {0,3}>[^\n]*"
_KEY_SHAPES = (
    r"-----BEGIN [A-Z ]*PRIVATE KEY",
    r"\b(sk|[spr]k_(live|test)|gh[pousr]|github_pat|glpat|xox[a-z]|hf|npm|pypi)[-_](?=[\w-]*[\dA-Z])[\w-]{12,}",
    r"\b(AKIA|ASIA)[A-Z\d]{16}|\bAIza[\w-]{30}|\beyJ[\w-]{8,}\.[\w-]{8,}",
)
_SECRET_SHAPES = (
    r"://[^/\s:@]*:[^/\s@]+@",
    r"(?i:\bbearer) (?=\S*\d)\S{12,}",
    # Long and random, as a key is.
    r"(?<![A-Za-z\d])(?=[A-Za-z]*\d[A-Za-z]*\d[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{20,}",
    # Named, with a value that is no plain word, variable or path.
    r"(?i:secret|token|credential|(api|access|private)[ _-]?key)s?[\"']?( for \S+)?( is | *[=:] *)"
    r"[\"'`]?(?![$<{~./]|[A-Z_]+\b)(?=\S*\d)\S{6,}",
    r"(?i:pass(word|wd|phrase|code)|(?<![a-z])pwd)[\"']?(( (for|of|to)( \S+){1,4}?)?( is | *[=:] *)"
    r"(?![$<{]|(in|at|kept|stored|set|read|hashed|never|not|required|optional)\b)| (?=[^\s\d]*\d))\S{4,}",
)


def holds_secret(text: str) -> bool:
    return holds_key(text) or any(re.search(shape, text) for shape in _SECRET_SHAPES)


def holds_key(text: str) -> bool:
    """Only what is all but certain to be one, as code is full of hashes and of words such as `password`."""
    # It is loaded with the first command or memory, so that no first request waits for it.
    from lsp_agent.guard.sandbox.secrets import secret_variables

    known = (os.environ[name] for name in secret_variables(os.environ))
    return (
        without_keys(text) != text
        or any(len(value) >= _SHORTEST_SECRET and value in text for value in known)
        or any(re.search(shape, text) for shape in _KEY_SHAPES)
    )


def typed(words: str) -> str:
    """Of a message, what the user says themselves: no code block or quotation."""
    prose = re.sub(_PASTED, "", words).strip()
    return prose if len(prose) <= _LONGEST_TYPED else ""
