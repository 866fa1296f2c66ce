"""Take the same measurement directly and through lsp-agent, turn and turn about."""

from collections.abc import Callable
from typing import TypeVar

from eval.proxy.client import Timed
from eval.proxy.editor import Editor
from eval.proxy.stage import Pair
from eval.speed.rounds import interleaved
from eval.speed.trial import TrialFailed

Side = TypeVar("Side")
Sample = TypeVar("Sample")


def alternate(
    sides: tuple[Side, Side], measure: Callable[[Side], Sample], count: int
) -> tuple[list[Sample], list[Sample]]:
    samples: tuple[list[Sample], list[Sample]] = [], []
    for round_number, side in interleaved((0, 1), count):
        sample = measure(sides[side])
        if round_number:
            samples[side].append(sample)
    return samples


def compare(
    pair: Pair, ask: Callable[[Editor], Timed], essence: Callable[[Timed], object], count: int, pause: float
) -> tuple[list[float], list[float]]:
    """Every answer's `essence` must be the same and not empty, because a server that fails is fast."""
    expected = essence(ask(pair.direct))

    def measure(editor: Editor) -> float:
        # Both sides start from rest, as they do for a user, and lsp-agent's events are read meanwhile.
        pair.proxied.client.listen(pause)
        answer = ask(editor)
        if not expected or essence(answer) != expected:
            raise TrialFailed(f"an answer was empty or unlike the first: {answer.result!r:.300}; {expected!r:.300}")
        return answer.ms

    return alternate(pair, measure, count)
