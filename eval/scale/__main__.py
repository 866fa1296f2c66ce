"""Time the features through each front end, at the usual size, at ten times that, and on large inputs."""

import argparse
import os
import shutil
import sys
import tempfile
from collections import defaultdict
from itertools import product
from pathlib import Path

from eval.scale.cases import CASES, Case
from eval.scale.editor import Lsp
from eval.scale.front_ends import Acp, Chat, FrontEnd, Headless, Place
from eval.scale.inputs import Inputs
from eval.scale.run import Figure, Run
from eval.speed.report import describe_machine, table
from eval.speed.trial import TrialFailed
from tests.rig.project import Project
from tests.rig.scripted_model import ScriptedModel

_FRONT_ENDS: dict[str, type[FrontEnd]] = {"headless": Headless, "chat": Chat, "lsp": Lsp, "acp": Acp}
_SIZES = ("usual", "tenfold", "large")
# So that no request is for a summary, which the script does not expect.
_SETTINGS = 'mode = "auto"\nmemory = "off"\ncontext_budget = 10_000_000\ncontext_window = 10_000_000\n'


def main() -> int:
    arguments, failed = _parse_arguments(), False
    inputs = Inputs(arguments.inputs.resolve())
    for name in arguments.cases:
        case, rows = CASES[name], defaultdict[tuple[str, str], dict[int, Figure]](dict)
        sizes = [case.sizes[_SIZES.index(size)] for size in arguments.sizes]
        for size, front_end in product(sizes, arguments.front_ends):
            try:
                for figure in _play(case, size, _FRONT_ENDS[front_end], inputs, arguments.program):
                    rows[figure.feature, front_end][size] = figure
            except TrialFailed as failure:
                failed = True
                print(f"{name}, {size:,} {case.unit}, {front_end}: {failure}", file=sys.stderr)
        features = list(dict.fromkeys(feature for feature, _ in rows))
        ordered = sorted(rows, key=lambda key: features.index(key[0]))
        cells = [[*key, *(_cell(rows[key].get(size)) for size in sizes)] for key in ordered]
        print(table([name, "Front end", *(f"{size:,} {case.unit}" for size in sizes)], cells), end="\n\n", flush=True)
    print("Milliseconds: wall / lsp-agent's own CPU / the longest hover that it answers / the longest that ty answers.")
    print(f"One run; {describe_machine()}.")
    return int(failed)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m eval.scale", description=__doc__)
    for option, choices in (("--cases", CASES), ("--front-ends", _FRONT_ENDS), ("--sizes", _SIZES)):
        parser.add_argument(option, nargs="+", choices=list(choices), default=list(choices))
    kept = Path(tempfile.gettempdir(), "lsp-agent-scale")
    parser.add_argument("--inputs", type=Path, default=kept, help="where generated inputs are kept between runs")
    ours = Path(sys.executable).with_name("lsp-agent")
    parser.add_argument("--program", type=os.path.abspath, default=str(ours), help="the lsp-agent to time")
    return parser.parse_args()


def _play(case: Case, size: int, kind: type[FrontEnd], inputs: Inputs, program: str) -> list[Figure]:
    root = case.project(inputs, size)
    with tempfile.TemporaryDirectory(prefix="scale-") as folder, ScriptedModel() as model:
        user = Project(Path(folder).resolve(), model)
        if case.state:
            shutil.copytree(case.state(inputs, root, size), user.environment["LSP_AGENT_HOME"])
        user.configure(_SETTINGS)
        front_end = kind(Place(program, root, user.environment | {"TMPDIR": folder}))
        with front_end.running():
            case.play(run := Run(front_end, model, size))
        return run.figures


def _cell(figure: Figure | None) -> str:
    times = (figure.wall, figure.cpu, *figure.hovers) if figure else ()
    return " / ".join(f"{seconds * 1000:,.0f}" for seconds in times) or "failed"


if __name__ == "__main__":
    sys.exit(main())
