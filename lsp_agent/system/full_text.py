"""Turn any text into an FTS5 query, in which it stays text."""

import re

_MOST_WORDS = 100
_FIRST_UNSPACED, _THAI = "\u2e80", ("\u0e00", "\u0eff")


def words_of(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"[^\W_]+", text.lower())))[:_MOST_WORDS]


def term(word: str) -> str:
    return f'"{word}"'


def is_unspaced(word: str) -> bool:
    """In a script that puts no spaces between words, FTS5 takes a whole phrase for one."""
    return any(letter >= _FIRST_UNSPACED or _THAI[0] <= letter <= _THAI[1] for letter in word)
