"""Rows summed up as Markdown. Runs that passed and runs that failed are never in one figure."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import median

import msgspec

from eval.speed.report import table
from eval.suite.runs import SCRIPTED, Row
from lsp_agent.system.errors import ExplainedError

REPLAY_NOTICE = (
    "Scripted replays of the reference solutions. These figures measure the harness; they are not solve rates."
)
_FIGURES: dict[str, tuple[Callable[[Row], float | None], str]] = {
    "Steps": (lambda row: row.steps, "{:g}"),
    "Tokens in": (lambda row: row.input, "{:,.0f}"),
    "Tokens out": (lambda row: row.output, "{:,.0f}"),
    "Cached": (lambda row: row.cached / row.input if row.input else None, "{:.0%}"),
    "Cost": (lambda row: row.cost_usd, "${:.4f}"),
    "Seconds": (lambda row: row.seconds, "{:.1f}"),
}


def read_rows(path: Path) -> list[Row]:
    try:
        return msgspec.json.Decoder(Row).decode_lines(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ExplainedError(f"{path} holds no rows: {error}") from None


def report(rows: Sequence[Row]) -> str:
    if not rows:
        raise ExplainedError("There are no rows to sum up.")
    models = dict.fromkeys(row.model for row in rows)
    return "\n\n".join(_section(model, [row for row in rows if row.model == model]) for model in models)


def _section(model: str, rows: list[Row]) -> str:
    series: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        series[f"{row.agent}, {row.arm}"] += [] if row.outcome == "void" else [row]
    passed = {name: [row for row in runs if row.outcome == "passed"] for name, runs in series.items()}
    failed = {name: [row for row in runs if row.outcome == "failed"] for name, runs in series.items()}
    common = set.intersection(*({row.task for row in runs} for runs in passed.values()))
    kinds = list(dict.fromkeys(row.kind for row in rows))
    success = [
        [name, _share(runs), *(_share([row for row in runs if row.kind == kind]) for kind in kinds)]
        for name, runs in series.items()
    ]
    parts = [f"## {model}", *([REPLAY_NOTICE] if model == SCRIPTED else [])]
    parts.append(table(["Agent and arm", "Replayed" if model == SCRIPTED else "Solved", *kinds], success))
    parts += _figures("Runs that passed", passed) + _figures("Runs that failed", failed)
    # An agent that solves only the short tasks would otherwise look cheap.
    if any(row.task not in common for runs in passed.values() for row in runs):
        alike = {name: [row for row in runs if row.task in common] for name, runs in passed.items()}
        parts += _figures("Runs that passed, of the tasks that all passed", alike)
    for outcome, title in (("failed", "Failed"), ("void", "Void, and in no figure")):
        counts = Counter(f"{row.label} ({row.ending})" for row in rows if row.outcome == outcome)
        lines = [f"- {run}{f', {times} times' if times > 1 else ''}" for run, times in counts.items()]
        parts += [f"{title}:", "\n".join(lines)] if lines else []
    return "\n\n".join(parts)


def _share(runs: list[Row]) -> str:
    return f"{sum(row.outcome == 'passed' for row in runs)} of {len(runs)}"


def _figures(title: str, series: dict[str, list[Row]]) -> list[str]:
    lines = [
        [name, str(len(runs)), *(_spread(map(value, runs), form) for value, form in _FIGURES.values())]
        for name, runs in series.items()
        if runs
    ]
    return (
        [f"{title}, as median (lowest-highest):", table(["Agent and arm", "Runs", *_FIGURES], lines)] if lines else []
    )


def _spread(values: Iterable[float | None], form: str) -> str:
    known = [value for value in values if value is not None]
    if not known:
        return "unknown"
    middle, low, high = map(form.format, (median(known), min(known), max(known)))
    return middle if low == high else f"{middle} ({low}-{high})"
