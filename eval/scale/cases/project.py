"""A project of many files."""

import json
from functools import partial

from eval.scale.editor import Lsp
from eval.scale.inputs import Inputs
from eval.scale.run import Case, Run, Step, expect
from eval.speed.trial import TrialFailed
from eval.speed.workload import WORKLOADS
from tests.rig.scripted_model import call

_SIZES = (1000, 10_000, 100_000)
_THINKING_SECONDS = 3
_SEEK_PARTS = 6


def _many_files(run: Run) -> None:
    work, last = WORKLOADS["wide"], run.size - 1
    edit = call("edit", file_path=str(work.edited_file), old_string=work.signature(0), new_string=work.signature(1))
    undo = call("edit", file_path=str(work.edited_file), old_string=work.signature(1), new_string=work.signature(0))
    run.turn(
        [
            Step("The first command", call("bash", command="ls rich"), work.caller),
            Step("The first that may write", call("bash", command="touch -c absent; echo done"), "done"),
            Step("A later one", call("bash", command="touch -c absent; echo again"), "again"),
            Step("One that creates a file", call("bash", command="echo hay | tee rich/made.txt"), "hay"),
            Step("One that creates a folder", call("bash", command="mkdir new; echo pin | tee new/a.txt"), "pin"),
            Step("`write` a new file", call("write", file_path="rich/written.txt", content="text\n"), "Created"),
            Step("`edit`, checked", edit, work.caller),
            Step("", undo, "Updated"),
            Step("`grep`", call("grep", pattern=work.function), work.caller),
            Step("`grep` that matches every file", call("grep", pattern="^padding$"), "/0.txt:1:padding"),
            Step("`glob`", call("glob", pattern=f"**/{last}.txt"), f"/{last}.txt"),
            Step("`lsp` references", call("lsp", operation="references", symbol=work.function), work.caller),
            Step("`project_map`", call("project_map"), "class Console"),
            Step("`git` status", call("git", operation="status"), "rich/made.txt"),
        ]
    )
    if isinstance(editor := run.front_end, Lsp):
        for feature, typed, label in (
            ("The first completion of `@`", "@rich/mea", "@rich/measure.py"),
            ("Completing a file", f"@{last}.t", f"/{last}.txt"),
            ("Completing a name", "@measure_r", f"@{work.function}"),
        ):
            run.check(feature, partial(editor.ask, "agent/complete", {"text": typed}), label)
    run.say("`/undo`", "/undo", "Undid")
    if left := list(run.root.glob("rich/*.txt")):
        raise TrialFailed(f"`/undo` left {left}")
    parts = json.dumps({"parts": [{"question": f"Part {number}?"} for number in range(_SEEK_PARTS)]})
    run.say("`/seek`, in six parts", "/seek Where?", "Summed up.", parts, *["A report."] * _SEEK_PARTS, "Summed up.")
    expect("`/seek`", "A report.", run.model.requests[-1].news)


def _after_thinking(run: Run) -> None:
    step = Step(
        f"The first command, which writes, after {_THINKING_SECONDS} s of thinking",
        call("bash", command="echo hay | tee rich/made.txt"),
        "hay",
    )
    run.turn([step], thinking_seconds=_THINKING_SECONDS)


CASES = {
    "files": Case("Files", "files", _SIZES, _many_files, Inputs.padded),
    "thinking": Case("Files", "files", _SIZES, _after_thinking, Inputs.padded),
}
