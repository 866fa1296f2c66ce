"""One case at one size, through one front end: it scripts the model, checks each result and notes the times."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from eval.scale.front_ends import FrontEnd
from eval.scale.inputs import Fill, Inputs
from eval.speed.trial import TrialFailed
from tests.rig.scripted_model import Call, Reply, Request, ScriptedModel
from tests.rig.scripted_model import Step as Scripted
from tests.rig.scripted_replies import as_response

_CHARACTERS_IN_A_DELTA = 256


@dataclass(frozen=True)
class Case:
    title: str
    """Cases with the same title share a table."""
    unit: str
    sizes: tuple[int, int, int]
    """The usual, ten times that, and the large."""
    play: Callable[["Run"], None]
    project: Callable[[Inputs, int], Path] = Inputs.empty
    store: Fill | None = None
    user_files: Callable[[int], dict[str, str]] = lambda size: {}
    """What lies beside the user's `config.toml`, or is added to it."""
    commands: Callable[["Run"], None] | None = None
    """What is done with subcommands, apart from the chat."""


class Step(NamedTuple):
    feature: str
    """Empty for a step that only prepares."""
    call: Call | list[Call]
    evidence: str
    """Text that the model is given next only if the work was done. A tool that fails is fast."""
    meanwhile: Sequence[Scripted] = ()
    """The answers to the requests that the call itself makes."""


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

    @property
    def root(self) -> Path:
        return self.front_end.place.root

    def check(self, feature: str, act: Callable[[], object], evidence: str, *replies: Scripted) -> None:
        """The act must ask the model for exactly those replies."""
        self.model.script(*replies)
        start, result = self._now(), act()
        self._laps.append((feature, start, self._now()))
        expect(feature, evidence, str(result))
        if self.model.remaining or self.model.refusals:
            raise TrialFailed(f"{feature}: {self.model.remaining} replies are left; refused: {self.model.refusals}")

    def say(self, feature: str, text: str, evidence: str, *replies: Scripted) -> None:
        self.check(feature, partial(self.front_end.say, text, evidence), evidence, *replies)

    def command(self, feature: str, arguments: Sequence[str], evidence: str, *replies: Scripted) -> None:
        self.check(feature, partial(self.front_end.run, *arguments), evidence, *replies)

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

        script: list[Scripted] = []
        for step in steps:
            reply = replace(as_response(step.call), chunk=_CHARACTERS_IN_A_DELTA)
            if thinking_seconds:
                reply = replace(reply, text="Let me see.", hold_at="Let me see.")
            script += partial(answer, reply), *step.meanwhile
        self.say("", "Go on.", ending, *script, partial(answer, Reply(ending)))
        for step, start, end, given in zip(steps, starts[:-1], ends[1:], news[1:], strict=True):
            expect(step.feature, step.evidence, given)
            self._laps.append((step.feature, start, end))

    def _now(self) -> _Moment:
        return _Moment(time.perf_counter(), self.front_end.cpu_seconds())


def expect(feature: str, evidence: str, result: str) -> None:
    if evidence not in result:
        raise TrialFailed(f"{feature}: {evidence[:200]!r} is not in {result[:600]!r}...{result[600:][-400:]!r}")
