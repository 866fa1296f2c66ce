"""Translate the model's indentation into the file's, learning from the lines that it quoted."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from lsp_agent.text.restyle import EditError

_LINES_QUOTED = 40


class Reindenter:
    """`old` is the model's quotation of the lines `actual`, and `new` what it wants in their place."""

    def __init__(self, old: Sequence[str], actual: Sequence[str], new: Sequence[str], nearby: Sequence[str]) -> None:
        pairs = {(_indent(a), _indent(b)) for a, b in zip(old, actual, strict=True) if a.strip()}
        self._known = sorted(pairs, key=lambda pair: _width(pair[0]))
        steps = [(_width(a) - _width(c), _width(b) - _width(d)) for (c, d), (a, b) in pairwise(self._known)]
        if any(quoted <= 0 or real <= 0 for quoted, real in steps):
            raise EditError(
                "The text is there, but its lines are nested differently from yours. It reads:\n"
                + "\n".join(actual[:_LINES_QUOTED])
            )
        self._unit = _unit(nearby) or _unit(new) or "    "
        self._model_step = _width(_unit(new) or _unit(old) or self._guess_model_unit())

    def _guess_model_unit(self) -> str:
        """With one level to go by, take it to be as many steps deep for the model as it is in the file."""
        quoted, real = self._known[0] if self._known else ("", "")
        levels = _width(real) // _width(self._unit)
        return " " * (_width(quoted) // levels) if levels and _width(quoted) >= levels else "    "

    def __call__(self, line: str) -> str:
        if not line.strip() or all(quoted == real for quoted, real in self._known):
            return line
        width = depth_of(line)
        shallower = [pair for pair in self._known if _width(pair[0]) <= width]
        quoted, real = shallower[-1] if shallower else self._known[0]
        steps, spaces = divmod(width - _width(quoted), self._model_step)
        if steps < 0:
            real = real[: max(len(real) + steps * len(self._unit), 0)]
        return real + self._unit * steps + " " * spaces + line.lstrip(" \t")


def depth_of(line: str) -> int:
    """In columns, with a tab as four."""
    return _width(_indent(line))


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _width(indent: str) -> int:
    return len(indent.expandtabs(4))


def _unit(lines: Iterable[str]) -> str:
    """The usual step from one level of indentation to the next; empty if the lines show none."""
    indents = [_indent(line) for line in lines if line.strip()]
    steps = Counter(
        deep[len(shallow) :]
        for pair in pairwise(indents)
        for shallow, deep in [sorted(pair, key=len)]
        if deep != shallow and deep.startswith(shallow)
    )
    del steps[" "]  # A single space aligns a comment.
    # On a tie, the longer step is several levels at once.
    return max(steps, key=lambda step: (steps[step], -len(step)), default="")
