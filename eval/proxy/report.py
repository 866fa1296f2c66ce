"""Samples judged against their targets, as a table."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

from eval.speed.report import table, verdict

Statistic = Callable[[Sequence[float]], float]


@dataclass(frozen=True)
class Line:
    title: str
    baseline: str = ""
    ours: str = ""
    difference: str = ""
    samples: str = ""
    target: str = ""
    met: bool | None = None


def p99(samples: Sequence[float]) -> float:
    return sorted(samples)[math.ceil(len(samples) * 0.99) - 1]


def added(title: str, direct: list[float], ours: list[float], at_most: float, statistic: Statistic = median) -> Line:
    baseline, figure = statistic(direct), statistic(ours)
    extra = figure - baseline
    return Line(
        title, _ms(baseline), _ms(figure), f"{extra:+,.2f} ms", str(len(ours)), f"+{at_most:g} ms", extra <= at_most
    )


def ratio(title: str, direct: list[float], ours: list[float], at_most: float) -> Line:
    baseline, figure = median(direct), median(ours)
    times = figure / baseline
    return Line(title, _ms(baseline), _ms(figure), f"{times:.2f}x", str(len(ours)), f"{at_most:g}x", times <= at_most)


def absolute(title: str, ours: list[float], at_most: float) -> Line:
    shown = f"{_ms(median(ours))} (highest {_ms(max(ours))})"
    return Line(title, ours=shown, samples=str(len(ours)), target=f"{at_most:g} ms", met=median(ours) <= at_most)


def markdown(lines: list[Line]) -> str:
    rows = [
        [line.title, line.baseline, line.ours, line.difference, line.samples, line.target, verdict(line.met)]
        for line in lines
    ]
    return table(["Row", "Baseline", "lsp-agent", "Difference", "Samples", "Target, at most", "Met"], rows)


def _ms(value: float) -> str:
    return f"{value:,.2f} ms"
