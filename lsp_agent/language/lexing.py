"""Tell code from comments and strings, well enough for any language that a server may cover. Pure."""

import re
from functools import lru_cache
from pathlib import Path

COMMENT, STRING = "\x01", "\x02"
_QUOTED = r""""(?:\\[\s\S]|[^"\\\n])*"|'(?:\\[\s\S]|[^'\\\n])*'"""
_WITH_HASHES = re.compile(rf"""(#.*)|"{{3}}(?:\\[\s\S]|[^\\])*?"{{3}}|'{{3}}(?:\\[\s\S]|[^\\])*?'{{3}}|{_QUOTED}""")
_WITH_SLASHES = re.compile(rf"(//.*|/\*[\s\S]*?\*/)|`[^`]*`|{_QUOTED}")
_HASH_COMMENTS = (".py", ".pyi", ".rb", ".sh", ".bash", ".ex", ".exs")


@lru_cache(maxsize=8)
def masked(path: Path, text: str) -> str:
    """The text with each character of a comment or a string replaced by the mark of its kind, line breaks too."""
    form = _WITH_HASHES if path.suffix in _HASH_COMMENTS else _WITH_SLASHES
    return form.sub(lambda found: (COMMENT if found[1] else STRING) * len(found[0]), text)
