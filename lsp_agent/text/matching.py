"""Find the lines that a model quoted, and replace them in the file's own indentation.

A quotation matches exactly or differs only in whitespace. Similarity is used to show the model what is
there now, never to choose where an edit goes.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from lsp_agent.text.diff import diff_lines
from lsp_agent.text.indentation import Reindenter, depth_of
from lsp_agent.text.phrases import one_line

_STRICTEST_FIRST: tuple[Callable[[str], str], ...] = (str, str.rstrip, one_line)
LINES_NAMED = 20
_EXCERPT_LINES = 40
_WORD = re.compile(r"\w+")


class LineFinder:
    """Searches one file for blocks of lines. Indexed, so that a patch of many hunks stays linear."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.lines = lines
        self._indexes: list[tuple[list[str], dict[str, list[int]]]] = []
        self._found: dict[tuple[str, ...], list[int]] = {}

    def find(self, block: Sequence[str]) -> list[int]:
        """Where the block starts, at the strictest level that finds it at all."""
        key = tuple(block)
        if key not in self._found:
            levels = (self._find(block, level) for level in range(len(_STRICTEST_FIRST)))
            self._found[key] = next(filter(None, levels), [])
        return self._found[key]

    def _find(self, block: Sequence[str], level: int) -> list[int]:
        lines, places = self._index(level)
        wanted = list(map(_STRICTEST_FIRST[level], block))
        rarest = min(range(len(wanted)), key=lambda offset: len(places.get(wanted[offset], ())))
        starts = (place - rarest for place in places.get(wanted[rarest], ()))
        return [start for start in starts if start >= 0 and lines[start : start + len(wanted)] == wanted]

    def _index(self, level: int) -> tuple[list[str], dict[str, list[int]]]:
        for normalise in _STRICTEST_FIRST[len(self._indexes) : level + 1]:
            lines = list(map(normalise, self.lines))
            places = defaultdict(list)
            for number, line in enumerate(lines):
                places[line].append(number)
            self._indexes.append((lines, places))
        return self._indexes[level]

    def find_phrase(self, phrase: str) -> list[int]:
        """The lines that read so, whatever their whitespace; failing that, those that hold it as whole words."""
        if found := self._find([phrase], len(_STRICTEST_FIRST) - 1):
            return found
        words = _WORD.findall(phrase)
        rarest = min((self._words.get(word, []) for word in words), key=len, default=[])
        return [n for n in rarest if phrase in self.lines[n] and set(words) <= set(_WORD.findall(self.lines[n]))]

    @cached_property
    def _words(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for number, line in enumerate(self.lines):
            for word in set(_WORD.findall(line)):
                places[word].append(number)
        return places

    def block(self, first: int) -> range:
        """A line with all that is indented under it, and the brackets and blank lines that close that."""
        depth, stop, opened = depth_of(self.lines[first]), first + 1, False
        while stop < len(self.lines):
            line = self.lines[stop]
            deeper = bool(line.strip()) and depth_of(line) > depth
            if not deeper and line.strip()[:1] not in ("", ")", "]", "{", "}", "#"):
                break
            stop, opened = stop + 1, opened or deeper
        return range(first, stop if opened else first + 1)

    def show(self, lines: range) -> str:
        shown = min(max(len(lines), 5), _EXCERPT_LINES)
        return numbered(self.lines[lines.start : lines.start + shown], lines.start + 1)

    def show_nearest(self, block: Sequence[str]) -> str:
        """The text that most resembles a block that was not found, so the model need not read again."""
        from rapidfuzz import fuzz, process

        lines, places = self._index(len(_STRICTEST_FIRST) - 1)
        wanted = list(map(_STRICTEST_FIRST[-1], block))
        votes: defaultdict[int, float] = defaultdict(float)
        for offset, line in enumerate(wanted[:_EXCERPT_LINES]):
            for place in places.get(line, ()) if line else ():
                votes[place - offset] += len(line) / len(places[line])
        if votes:
            start = max(votes, key=votes.__getitem__)
        else:
            longest = max(wanted, key=len)
            similar = process.extractOne(longest, lines, scorer=fuzz.ratio, score_cutoff=50)
            if similar is None:
                return "Nothing like it is in the file. Read the file again."
            start = similar[2] - wanted.index(longest)
        return f"The nearest text is now:\n{self.show(range(max(start - 2, 0), start + len(block) + 2))}"

    def replacement(self, start: int, old: Sequence[str], new: Sequence[str]) -> list[str]:
        """What replaces `old`, found at `start`. Lines that the model only quoted stay as the file has them."""
        actual = self.lines[start : start + len(old)]
        if actual == old:
            return list(new)
        reindent = Reindenter(old, actual, new, self.lines[max(start - 200, 0) : start + 200])
        result = list(actual)
        for hunk in reversed(diff_lines(old, new)):
            result[hunk.start : hunk.end] = map(reindent, new[hunk.new_start : hunk.new_end])
        return result


def numbered(lines: Iterable[str], first: int) -> str:
    return "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, first))


def name_lines(starts: Sequence[int]) -> str:
    numbers = dict.fromkeys(str(start + 1) for start in starts[:LINES_NAMED])
    return f"line{'s' * (len(numbers) > 1)} {', '.join(numbers)}{', ...' * (len(starts) > LINES_NAMED)}"
