"""One case at one size, through one front end: it scripts the model, checks each result and notes the times."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from eval.scale.front_ends import FrontEnd
from eval.speed.trial import TrialFailed
from tests.rig.scripted_model import Call, Reply, Request, ScriptedModel

_CHARACTERS_IN_A_DELTA = 256


class Step(NamedTuple):
    feature: str
    """Empty for a step that only prepares."""
    call: Call
    evidence: str
    """Text that the model is given next only if the work was done. A tool that fails is fast."""


class Figure(NamedTuple):
    feature: str
    wall: float
    cpu: float
    hovers: list[float]


class _Moment(NamedTuple):
    wall: float
    cpu: float


@dataclass
class Run:
    front_end: FrontEnd
    model: ScriptedModel
    size: int
    _laps: list[tuple[str, _Moment, _Moment]] = field(default_factory=list)

    @property
    def figures(self) -> list[Figure]:
        hover = self.front_end.longest_hovers
        return [
            Figure(feature, end.wall - start.wall, end.cpu - start.cpu, hover(start.wall, end.wall))
            for feature, start, end in self._laps
            if feature
        ]

    @contextmanager
    def timing(self, feature: str) -> Iterator[None]:
        start = self._now()
        yield
        self._laps.append((feature, start, self._now()))

    def check(self, feature: str, act: Callable[[], object], evidence: str) -> None:
        with self.timing(feature):
            result = act()
        expect(feature, evidence, str(result))

    def say(self, feature: str, text: str, evidence: str) -> None:
        self.check(feature, partial(self.front_end.say, text, evidence), evidence)

    def turn(self, steps: Sequence[Step], *, thinking_seconds: float = 0) -> None:
        """A step lasts from the start of the model's answer to the next request."""
        starts, ends, news = list[_Moment](), list[_Moment](), list[str]()
        ending = f"Finished after request {len(self.model.requests)}."

        def answer(reply: Reply, request: Request) -> Reply:
            ends.append(self._now()._replace(wall=request.received))
            news.append(request.news)
            if reply.hold_at:
                threading.Timer(thinking_seconds, begin, [reply]).start()
            else:
                begin(reply)
            return reply

        def begin(reply: Reply) -> None:
            starts.append(self._now())
            reply.release.set()

        replies = [Reply(calls=[step.call], chunk=_CHARACTERS_IN_A_DELTA) for step in steps]
        if thinking_seconds:
            replies[0] = Reply("Let me see.", [steps[0].call], hold_at="Let me see.")
        self.model.script(*(partial(answer, reply) for reply in (*replies, Reply(ending))))
        expect("the turn", ending, self.front_end.say("Go on.", ending))
        for step, start, end, given in zip(steps, starts[:-1], ends[1:], news[1:], strict=True):
            expect(step.feature, step.evidence, given)
            self._laps.append((step.feature, start, end))

    def _now(self) -> _Moment:
        return _Moment(time.perf_counter(), self.front_end.cpu_seconds())


def expect(feature: str, evidence: str, result: str) -> None:
    if evidence not in result:
        raise TrialFailed(f"{feature}: {evidence[:200]!r} is not in {result[:600]!r}")
