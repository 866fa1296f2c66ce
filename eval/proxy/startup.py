"""From starting a process to its reply to `initialize`."""

from collections.abc import Iterator

from eval.proxy.comparison import alternate
from eval.proxy.report import Line, ratio
from eval.proxy.stage import Server, Stage

_STARTS_PER_RUN = 3


def initialize(stage: Stage) -> Iterator[Line]:
    place = stage.bench.lay_out("startup")

    def measure(server: Server) -> float:
        with stage.start(server, *place) as editor:
            return editor.start_ms

    times = alternate((stage.empty, stage.ours), measure, stage.runs * _STARTS_PER_RUN)
    yield ratio("`initialize` reply, against an empty pygls server", *times, at_most=1.25)
