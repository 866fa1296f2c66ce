"""Tell markup that a model quotes from markup that it means."""

import re

# At the start of a line, list item or quotation; or after a colon, where models also put one.
_FENCE = re.compile(r"(?:^[\s>]*(?:[-*+] +|\d+[.)] +)?|: *)(?P<mark>`{3,}|~{3,})(?P<info>[^`]*)$")


class Quoting:
    """Whether Markdown, read so far, is inside code or inside a model's `<think>` block."""

    def __init__(self) -> None:
        self._line: list[str] = []
        self._fences: list[tuple[str, int]] = []
        """The marks and columns of those that are open. Models nest fences of one length, against the rules."""
        self._thinking = False

    @property
    def active(self) -> bool:
        line = "".join(self._line)
        indented = re.match(r" {4,}(<|$)", line.expandtabs(4))
        return bool(self._fences or indented or _opens_span(line) or self._thinks_after(line))

    def read(self, text: str) -> None:
        *ended, rest = text.split("\n")
        for piece in ended:
            self._take("".join([*self._line, piece]))
            self._line.clear()
        self._line.append(rest)

    def _take(self, line: str) -> None:
        self._thinking = self._thinks_after(line)
        if not (fence := _FENCE.search(line)):
            return
        mark, column, bare = fence["mark"], fence.start("mark"), not fence["info"].strip()
        if not self._fences or (mark == self._fences[-1][0] and not bare):
            self._fences.append((mark, column))
        elif bare and mark.startswith(self._fences[-1][0]) and column <= self._fences[-1][1] + 3:
            self._fences.pop()

    def _thinks_after(self, line: str) -> bool:
        opened, closed = line.rfind("<think>"), line.rfind("</think>")
        return self._thinking if opened == closed else opened > closed and not line[:opened].strip()


def _opens_span(line: str) -> bool:
    opener = ""
    for run in re.findall("`+", line):
        opener = run if not opener else "" if run == opener else opener
    return bool(opener)
