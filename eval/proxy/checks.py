"""The warm check of `eval.speed` with pyright as the project's server, against pyright's own pull."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from eval.proxy.comparison import alternate
from eval.proxy.report import Line, added
from eval.proxy.stage import Stage
from eval.speed.rows import check_times
from eval.speed.trial import Bench, TrialFailed
from eval.speed.workload import CYCLES, Reach

_PULL = "textDocument/diagnostic"


def warm_check(stage: Stage) -> Iterator[Line]:
    bench = stage.bench_with(stage.pyright.chosen_by)
    direct, ours = alternate((_pull_times, _step_times), lambda measure: measure(stage, bench), stage.runs)
    yield added("Warm check with pyright, against its own pull", [*chain(*direct)], [*chain(*ours)], at_most=10)


def _step_times(stage: Stage, bench: Bench) -> list[float]:
    times = check_times(bench.run(stage.agent, checks=True), cold=False)
    if None in times:
        raise TrialFailed(f"{times.count(None)} of lsp-agent's {len(times)} warm checks lacked the seeded error")
    return [ms for ms in times if ms is not None]


def _pull_times(stage: Stage, bench: Bench) -> list[float]:
    workload, times = bench.workload, []
    paths = _files_naming(workload.function, bench.sources)
    with stage.start(stage.pyright, *bench.lay_out("pyright")) as editor:
        for path in paths:
            editor.open(path)
        documents = list(map(editor.document, paths))
        editor.client.exchange([], _PULL, documents)
        for cycle in range(1, CYCLES + 1):
            change = editor.replace(workload.edited_file, workload.signature(cycle - 1), workload.signature(cycle))
            pulled = editor.client.exchange([change], _PULL, documents)
            found = "\n".join(
                f"{path}: {item['message']}"
                for path, report in zip(paths, pulled.results, strict=True)
                for item in report["items"]
                if f"required{cycle}" in item["message"]
            )
            if not workload.holds_seeded_error(found, cycle, Reach.DEPENDENTS):
                raise TrialFailed(f"pyright's own pull lacked the seeded error of cycle {cycle}")
            times.append(pulled.ms)
    # The first edit is the cold one.
    return times[1:]


def _files_naming(function: str, sources: Path) -> list[Path]:
    """The edited file, and what lsp-agent takes for its likely dependents."""
    word = re.compile(rf"\b{function}\b".encode())
    return sorted(path.relative_to(sources) for path in sources.rglob("*.py") if word.search(path.read_bytes()))
