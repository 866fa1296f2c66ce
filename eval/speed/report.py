"""Trials summed up as a table."""

import os
import platform
from dataclasses import dataclass, field
from statistics import median

from eval.speed.agents import LspAgent, Setup
from eval.speed.rows import Row, figure
from eval.speed.trial import Trial


@dataclass
class Series:
    """One agent's runs in one setup."""

    agent: str
    setup: Setup
    trials: list[Trial] = field(default_factory=list)
    problem: str | None = None


@dataclass(frozen=True)
class Cell:
    median: float | None = None
    low: float | None = None
    high: float | None = None
    uncounted: int = 0
    """Samples whose request lacked the seeded error."""
    problem: str | None = None


@dataclass(frozen=True)
class Line:
    title: str
    unit: str
    cells: dict[str, Cell]
    peer: str
    times_better: float | None
    target: str | None
    met: bool | None


def summarise(row: Row, all_series: list[Series]) -> Line:
    cells = {series.agent: _cell(row, series) for series in all_series if series.setup == row.setup}
    peers = {name: cell.median for name, cell in cells.items() if name != LspAgent.name and cell.median}
    peer = row.peer or min(peers, key=peers.__getitem__, default="")
    ours, theirs = cells.get(LspAgent.name, Cell()), cells.get(peer, Cell())
    ratio = theirs.median / ours.median if ours.median and theirs.median else None
    target, met = None, None
    if row.at_most is not None:
        target = f"at most {row.at_most:g} {row.unit}"
        met = None if ours.median is None else ours.median <= row.at_most
    elif row.times_better is not None:
        target = f"{row.times_better}x"
        met = None if ratio is None else ratio >= row.times_better
    if ours.uncounted:
        # The checks that miss are the slow ones, so the median of the rest would flatter us.
        met = False
    return Line(row.title, row.unit, cells, peer, ratio, target, met)


def markdown(lines: list[Line], agents: list[str]) -> str:
    rows = []
    for line in lines:
        cells = [_show(line.cells[agent], line.unit) if agent in line.cells else "" for agent in agents]
        ratio = "" if line.times_better is None else f"{line.times_better:.2f}x ({line.peer})"
        rows.append([line.title, *cells, ratio, line.target or "", verdict(line.met) if line.target else ""])
    return table(["Row", *agents, "Peer / ours", "Target", "Met"], rows)


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *rows])


def verdict(met: bool | None) -> str:
    return {True: "yes", False: "no", None: "unknown"}[met]


def describe_machine() -> str:
    return f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"


def _cell(row: Row, series: Series) -> Cell:
    if series.problem:
        return Cell(problem=series.problem)
    samples = [row.samples(trial) for trial in series.trials]
    uncounted = sum(each.count(None) for each in samples)
    figures = [value for value in map(figure, samples) if value is not None]
    if not figures:
        return Cell(uncounted=uncounted, problem="no check held the seeded error" if row.setup.checks else "unknown")
    return Cell(median(figures), min(figures), max(figures), uncounted)


def _show(cell: Cell, unit: str) -> str:
    if cell.median is None:
        return cell.problem or ""
    style = ",.0f" if cell.median >= 100 else ".2f" if unit == "x" else ".1f"
    spread = "" if cell.low == cell.high else f" ({cell.low:{style}}-{cell.high:{style}})"
    uncounted = f"; {cell.uncounted} lacked the seeded error" if cell.uncounted else ""
    return f"{cell.median:{style}} {unit}{spread}{uncounted}"
