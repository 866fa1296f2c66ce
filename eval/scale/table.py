"""The figures of a case, as a table of docs/scale.md."""

from collections import defaultdict
from collections.abc import Sequence

from eval.scale.run import Case, Figure
from eval.speed.report import table

EDITOR, COMMANDS = "lsp", "commands"
_OTHERS = {"headless": "`-p`", "chat": "Chat", "acp": "ACP"}
_LONGEST_STALL_SECONDS = 0.1

Figures = dict[tuple[str, int], Figure]
"""Those of one feature, by front end and size."""


class Table:
    def __init__(self, case: Case, sizes: Sequence[int]) -> None:
        self._case, self._sizes = case, sizes
        self._rows = defaultdict[str, Figures](dict)

    def add(self, front_end: str, size: int, figure: Figure) -> None:
        self._rows[figure.feature][front_end, size] = figure

    def __str__(self) -> str:
        sizes = [f"{size:,} {self._case.unit}" for size in self._sizes]
        header = ["Feature", *sizes, "CPU", "Stall", "With ty", *_OTHERS.values()]
        rows = [[feature, *self._cells(figures)] for feature, figures in self._rows.items()]
        return f"### {self._case.title}\n\n{table(header, rows)}\n"

    def _cells(self, figures: Figures) -> list[str]:
        def walls(front_end: str) -> list[str]:
            return [_ms(figures[front_end, size].wall) if (front_end, size) in figures else "" for size in self._sizes]

        main = COMMANDS if any(front_end == COMMANDS for front_end, _ in figures) else EDITOR
        largest, details = figures.get((main, self._sizes[-1])), ["", "", ""]
        if largest:
            details[0] = _ms(largest.cpu)
        if largest and largest.hovers:
            stall, with_ty = largest.hovers
            details[1:] = f"**{_ms(stall)}**" if stall > _LONGEST_STALL_SECONDS else _ms(stall), _ms(with_ty)
        return [*walls(main), *details, *(" / ".join(filter(None, walls(other))) for other in _OTHERS)]


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:,.0f}"
