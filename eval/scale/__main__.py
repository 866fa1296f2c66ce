"""Time the features through each front end, at the usual size, at ten times that, and on large inputs."""

import argparse
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import groupby
from pathlib import Path

from eval.scale.cases import bulk, commands, editing, errors, extensions, history, project
from eval.scale.editor import Lsp
from eval.scale.front_ends import Acp, Chat, FrontEnd, Headless, Place
from eval.scale.inputs import Inputs
from eval.scale.run import Case, Figure, Run
from eval.scale.table import COMMANDS, EDITOR, Table
from eval.speed.report import describe_machine
from eval.speed.trial import TrialFailed
from eval.suite.task import write_files
from lsp_agent.system.locks import try_lock
from tests.rig.project import Project
from tests.rig.scripted_model import ScriptedModel

_CASES = {
    name: case
    for module in (project, editing, errors, history, commands, bulk, extensions)
    for name, case in module.CASES.items()
}
_FRONT_ENDS: dict[str, type[FrontEnd]] = {
    EDITOR: Lsp,
    "headless": Headless,
    "chat": Chat,
    "acp": Acp,
    COMMANDS: Headless,
}
_SIZES = ("usual", "tenfold", "large")
# No request is for memories or for a summary, unless the script asks for one.
_SETTINGS = """\
mode = "auto"
subagents = true
memory = "manual"
context_budget = 10_000_000
context_window = 10_000_000
"""
_GIT_SETTINGS = "[user]\nname = benchmark\nemail = benchmark@example.invalid\n"


def main(arguments: Sequence[str] | None = None) -> int:
    options, started, failed = _parser().parse_args(arguments), time.monotonic(), False
    inputs = Inputs(options.inputs.resolve())
    if not (lock := try_lock(inputs.folder / "lock")):
        sys.exit(f"Another run is using {inputs.folder}. Wait for it, or name another folder with --inputs.")
    with closing(lock):
        for _, group in groupby(map(_CASES.__getitem__, options.cases), lambda case: case.title):
            cases = list(group)
            table = Table(cases[0], [cases[0].sizes[_SIZES.index(size)] for size in options.sizes])
            for case, front_end, size in _plays(cases, options):
                try:
                    for figure in _play(case, front_end, size, inputs, options.program):
                        table.add(front_end, size, figure)
                except TrialFailed as failure:
                    failed = True
                    print(f"{case.title}, {size:,} {case.unit}, {front_end}: {failure}", file=sys.stderr)
            print(table, flush=True)
    print(f"Milliseconds, from one run of {time.monotonic() - started:.0f} s on {describe_machine()}.")
    return int(failed)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m eval.scale", description=__doc__)
    for option, choices in (("--cases", _CASES), ("--front-ends", _FRONT_ENDS), ("--sizes", _SIZES)):
        parser.add_argument(option, nargs="+", choices=list(choices), default=list(choices))
    kept = Path(tempfile.gettempdir(), "lsp-agent-scale")
    parser.add_argument("--inputs", type=Path, default=kept, help="where generated inputs are kept between runs")
    ours = Path(sys.executable).with_name("lsp-agent")
    parser.add_argument("--program", type=os.path.abspath, default=str(ours), help="the lsp-agent to time")
    return parser


def _plays(cases: list[Case], options: argparse.Namespace) -> Iterator[tuple[Case, str, int]]:
    """The editor and the subcommands show how a time grows. The other front ends run at the two ends."""
    for case in cases:
        for front_end in (each for each in options.front_ends if each != COMMANDS or case.commands):
            sizes = (size for size in options.sizes if size != "tenfold" or front_end in (EDITOR, COMMANDS))
            yield from ((case, front_end, case.sizes[_SIZES.index(size)]) for size in sizes)


def _play(case: Case, front_end: str, size: int, inputs: Inputs, program: str) -> list[Figure]:
    root = case.project(inputs, size)
    with tempfile.TemporaryDirectory(prefix="scale-") as folder, ScriptedModel() as model:
        user = Project(Path(folder).resolve(), model)
        state, files = Path(user.environment["LSP_AGENT_HOME"]), case.user_files(size)
        if case.store:
            shutil.copytree(inputs.stored(case.store, root, size), state)
        write_files(state, files | {"config.toml": _SETTINGS + files.get("config.toml", "")})
        write_files(user.home, {".gitconfig": _GIT_SETTINGS})
        run = Run(_FRONT_ENDS[front_end](Place(program, root, user.environment | {"TMPDIR": folder})), model, size)
        with run.front_end.running():
            (case.commands if front_end == COMMANDS else case.play)(run)
        return run.figures


if __name__ == "__main__":
    sys.exit(main())
