"""The table's rows: how each reads a figure from a trial, and its target."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import mean, median

from eval.speed.agents import CHECKED, LONG, PLAIN, SANDBOXED, Codex, Opencode, Pi, Setup
from eval.speed.trial import EARLY_STEPS, Step, Trial


@dataclass(frozen=True)
class Row:
    key: str
    title: str
    unit: str
    samples: Callable[[Trial], list[float | None]]
    """A trial's figure is the median of these. None stands for a sample that does not count."""
    peer: str | None
    """None for whichever is best."""
    setup: Setup = PLAIN
    times_better: int | None = None
    """The target, as a ratio to the peer."""
    at_most: float | None = None
    """The target, in the row's unit."""


def _step_times(trial: Trial, tool: str | None = None) -> list[float | None]:
    return [step.ms for step in trial.steps if tool in (None, step.tool)]


def _first_command(trial: Trial) -> list[float | None]:
    """It pays for opening the sandbox."""
    return [next(step.ms for step in trial.steps if step.is_command)]


def _first_touch(trial: Trial) -> list[float | None]:
    """It pays for listing the project, for undo."""
    return _step_times(trial, "touch")[:1]


def check_times(trial: Trial, cold: bool) -> list[float | None]:
    edits = [step for step in trial.steps if step.tool == "edit" and (step.cycle == 1) == cold]
    return [step.ms if step.held_seeded_error else None for step in edits]


def _memory_with_servers(trial: Trial) -> list[float | None]:
    # Without a working check there is no telling that the servers were up.
    return [trial.memory_bytes / 1e6 if check_times(trial, cold=False)[-1] is not None else None]


def _whole_time(trial: Trial) -> list[float | None]:
    return [(trial.start_ms + sum(step.ms for step in trial.steps)) / 1000]


def _slowing(trial: Trial) -> list[float | None]:
    def cycle(steps: list[Step]) -> float:
        return sum(median(step.ms for step in steps if step.tool == tool) for tool in {step.tool for step in steps})

    return [cycle(trial.steps[-EARLY_STEPS:]) / cycle(trial.steps[:EARLY_STEPS])]


def _uncached(trial: Trial) -> list[float | None]:
    sent, cached = map(sum, zip(*trial.tokens[:50], strict=True))
    return [100 * (1 - cached / sent) if sent else None]


def figure(samples: list[float | None]) -> float | None:
    counted = [sample for sample in samples if sample is not None]
    return median(counted) if counted else None


ROWS = [
    Row("start", "Start", "ms", lambda trial: [trial.start_ms], Pi.name, times_better=2),
    Row("step", "Step", "ms", _step_times, Pi.name, times_better=2),
    # A median over four kinds of step hides the slowest kind, and any cost paid once.
    Row("step", "Step: mean", "ms", lambda trial: [mean(step.ms for step in trial.steps)], Pi.name),
    *(
        Row("step", f"Step: {tool}", "ms", partial(_step_times, tool=tool), Pi.name)
        for tool in ("read", "grep", "edit", "true")
    ),
    Row("sandbox", "Sandbox", "ms", partial(_step_times, tool="true"), Codex.name, SANDBOXED, times_better=3),
    Row("sandbox", "Sandbox: first command", "ms", _first_command, Codex.name, SANDBOXED),
    Row("sandbox", "Sandbox: touch", "ms", partial(_step_times, tool="touch"), Codex.name, SANDBOXED),
    Row("sandbox", "Sandbox: first touch", "ms", _first_touch, Codex.name, SANDBOXED),
    Row("long", "Long: 300 steps", "s", _whole_time, Pi.name, LONG, times_better=2),
    Row("long", "Long: last 20 steps to first 20", "x", _slowing, Pi.name, LONG, at_most=1.5),
    Row("long", "Long: memory at 20", "MB", lambda trial: [trial.early_memory_bytes / 1e6], None, LONG, times_better=2),
    Row("long", "Long: memory at 300", "MB", lambda trial: [trial.memory_bytes / 1e6], None, LONG, times_better=2),
    Row("long", "Long: uncached over 50 steps", "%", _uncached, Pi.name, LONG, at_most=5),
    Row("long", "Long: prefix breaks", "", lambda t: [len(t.tokens) - t.extending], Pi.name, LONG, at_most=0),
    Row("prompt", "Prompt", "KB", lambda trial: [trial.prompt_bytes / 1e3], Pi.name, at_most=7),
    *(
        Row(key, title, unit, samples, Opencode.name, CHECKED, times_better=times_better)
        for key, title, unit, samples, times_better in (
            ("check-warm", "Check: warm", "ms", partial(check_times, cold=False), 5),
            ("check-cold", "Check: cold", "ms", partial(check_times, cold=True), 2),
            ("check-memory", "Check: memory", "MB", _memory_with_servers, 3),
        )
    ),
]
