"""Time lsp-agent in an editor, against the real servers used directly. Runs on Linux and macOS.

The rows with pyright need Node on PATH, and pyright installed outside the project:

    npm install --ignore-scripts pyright

Exits 1 if a measurement failed.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from eval.proxy import checks, features, fixes, startup, turns
from eval.proxy.report import Line, markdown
from eval.proxy.stage import PYRIGHT_PROGRAM, Stage
from eval.speed import provision
from eval.speed.agents import LspAgent
from eval.speed.arguments import shared_parser
from eval.speed.report import describe_machine
from eval.speed.trial import Bench, TrialFailed
from eval.speed.workload import WORKLOADS
from tests.rig.scripted_model import ScriptedModel

_FAILED = "failed"


class Group(NamedTuple):
    measure: Callable[[Stage], Iterator[Line]]
    needs_pyright: bool = False


_GROUPS = {
    "lookups": Group(features.lookups),
    "completions": Group(features.completions, needs_pyright=True),
    "keystroke": Group(features.keystrokes),
    "initialize": Group(startup.initialize),
    "turns": Group(turns.latencies),
    "save": Group(fixes.save_to_fix),
    "check-pyright": Group(checks.warm_check, needs_pyright=True),
}


def main() -> int:
    options = _parse_arguments()
    lines: list[Line] = []
    with tempfile.TemporaryDirectory(prefix="proxy-") as folder:
        scratch = Path(folder).resolve()
        agent = LspAgent((options.executable or provision.install_checkout(scratch / "venv")).absolute())
        pyright = {PYRIGHT_PROGRAM: options.pyright} if options.pyright else {}
        bench = Bench.provide(scratch, WORKLOADS[options.project], pyright)
        project = bench.describe()
        for name in options.rows:
            if _GROUPS[name].needs_pyright and not (pyright and shutil.which("node")):
                lines.append(Line(name, ours="not run: it needs --pyright, and node on PATH"))
            else:
                lines += _measure(name, bench, agent, options.runs)
    print(markdown(lines))
    print(f"\nMedians unless a row says otherwise, the two sides interleaved, on {project}; {describe_machine()}.")
    return int(any(line.ours == _FAILED for line in lines))


def _parse_arguments() -> argparse.Namespace:
    parser = shared_parser("python -m eval.proxy", __doc__)
    parser.add_argument(
        "--pyright", type=Path, default=shutil.which(PYRIGHT_PROGRAM), help=f"{PYRIGHT_PROGRAM} (default: from PATH)"
    )
    parser.add_argument("--rows", nargs="+", choices=_GROUPS, default=list(_GROUPS))
    options = parser.parse_args()
    for program in (options.executable, options.pyright):
        if program and not program.is_file():
            parser.error(f"{program} is not a file; give the program itself")
    return options


def _measure(name: str, bench: Bench, agent: LspAgent, runs: int) -> Iterator[Line]:
    print(f"Measuring {name}", file=sys.stderr)
    try:
        # A model for each group, so that a failed one leaves no steps behind.
        with ScriptedModel() as model:
            yield from _GROUPS[name].measure(Stage(bench, agent, model, runs))
    except TrialFailed as failure:
        print(f"{name} failed: {failure}", file=sys.stderr)
        yield Line(name, ours=_FAILED, met=False)


if __name__ == "__main__":
    sys.exit(main())
