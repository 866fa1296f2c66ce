"""Hold the replays to their pinned figures."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from eval.suite.arms import ARMS, Arm
from eval.suite.runs import Row
from eval.suite.task import Task

BASELINE = Path(__file__).with_name("baseline.json")
# For the wording of a language server's messages, which we do not pin.
_SPARE_TOKENS_A_REQUEST = 8
# The cache counts in blocks, so a few bytes move a short run's share by some points.
_SPARE_CACHED_SHARE = 0.05
# Every arm is replayed, but gopls and tsc would take more time than all the rest.
_ARM_OF = {"python": "checks", "python/who-deletes": "fan-out", "python/rename-method": "checker"}


class Pinned(NamedTuple):
    requests: int
    input: int
    cached: int
    restarts: int

    @classmethod
    def of(cls, row: Row) -> "Pinned":
        return cls(row.steps, row.input, row.cached, row.restarts or 0)


def gated_arm(task: Task) -> Arm:
    return ARMS[_ARM_OF.get(task.name) or _ARM_OF.get(task.language.name, "no-checks")]


def read_baseline() -> dict[str, Pinned]:
    return {label: Pinned(**figures) for label, figures in json.loads(BASELINE.read_text()).items()}


def pin(rows: Sequence[Row]) -> None:
    lines = [f"  {json.dumps(row.label)}: {json.dumps(Pinned.of(row)._asdict())}" for row in rows]
    BASELINE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def regressions(row: Row, baseline: Mapping[str, Pinned]) -> Iterator[str]:
    now, pinned = Pinned.of(row), baseline.get(row.label)
    if row.outcome != "passed" or row.ending != "finished":
        yield f"the replay did not pass ({row.ending}): {row.fault}"
    elif pinned is None:
        yield "it is not pinned"
    else:
        if now.requests > pinned.requests:
            yield f"requests rose from {pinned.requests} to {now.requests}"
        if now.input > pinned.input + _SPARE_TOKENS_A_REQUEST * pinned.requests:
            yield f"input tokens rose from {pinned.input:,} to {now.input:,}"
        if now.restarts > pinned.restarts:
            yield f"requests that break the prefix rose from {pinned.restarts} to {now.restarts}"
        before, after = pinned.cached / pinned.input, now.cached / now.input
        # Sub-agents race each other for the cache.
        if after < before - _SPARE_CACHED_SHARE and not ARMS[row.arm].fan_out:
            yield f"the cached share fell from {before:.0%} to {after:.0%}"
