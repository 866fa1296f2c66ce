"""The table of cases: what is done, in which project, at which sizes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from eval.scale.editor import Lsp
from eval.scale.front_ends import CommandLine, Headless
from eval.scale.inputs import Inputs
from eval.scale.run import Run, Step, expect
from eval.scale.store import RARE_WORD
from eval.speed.trial import TrialFailed
from eval.speed.workload import WORKLOADS
from tests.rig.scripted_model import call

_THINKING_SECONDS = 3
_LINES_IN_A_FUNCTION = 5
_PATCH_BYTES_IN_A_FILE = 25_000
_ERRORS_IN_A_FILE = 50
_OUTPUT_LINE = "0123456789" * 4 + "abcdefghi"


@dataclass(frozen=True)
class Case:
    unit: str
    sizes: tuple[int, int, int]
    """The usual, ten times that, and the large."""
    project: Callable[[Inputs, int], Path]
    play: Callable[[Run], None]
    state: Callable[[Inputs, Path, int], Path] | None = None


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
            Step("`project_map`", call("use_tool", name="project_map", arguments={}), "class Console"),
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
    if left := list(run.front_end.place.root.glob("rich/*.txt")):
        raise TrialFailed(f"`/undo` left {left}")


def _after_thinking(run: Run) -> None:
    step = Step("The first command, which writes", call("bash", command="echo hay | tee rich/made.txt"), "hay")
    run.turn([step], thinking_seconds=_THINKING_SECONDS)


def _functions(count: int, factor: int = 2) -> str:
    return "".join(
        f"def scale_{n}(value: int) -> int:\n    result = value * {factor} + {n}\n    return result\n\n\n"
        for n in range(count)
    )


def _long_file(run: Run) -> None:
    count, front_end = run.size // _LINES_IN_A_FUNCTION, run.front_end
    last, edit = count - 1, partial(call, "edit", file_path="long.py")
    front_end.open("long.py")
    run.turn(
        [
            Step("`read`", call("read", file_path="long.py"), "def scale_0("),
            Step("`read` its end", call("read", file_path="long.py", offset=run.size - 9), f"def scale_{last}("),
            Step("`edit`, checked", edit(old_string=f"+ {last}\n", new_string="+ absent\n"), "`absent`"),
            Step("", edit(old_string="+ absent\n", new_string=f"+ {last}\n"), "Updated"),
            Step("`edit` that misses", edit(old_string=f"def scale_{last}(valve):\n", new_string=""), f"scale_{last}"),
            Step("`edit` every fifth line", edit(old_string="* 2", new_string="* 3", replace_all=True), f"+{count} "),
            Step("`lsp` definition", call("lsp", operation="definition", symbol=f"scale_{last}"), f"3 + {last}"),
            Step("`lsp` outline", call("lsp", operation="document_symbols", file_path="long.py"), f"scale_{last}("),
        ]
    )
    expect("the edits", _functions(count, 3), front_end.text_of("long.py"))
    run.say("`/undo`", "/undo", "Undid")
    expect("`/undo`", _functions(count), front_end.text_of("long.py"))


def _notes(kilobytes: int, word: str) -> dict[str, list[str]]:
    """As many lines as make a patch of that size, if every other one is replaced."""
    files = max(kilobytes * 1000 // _PATCH_BYTES_IN_A_FILE, 1)
    lines = kilobytes * 1000 // files // 66
    return {
        f"notes/{file}.txt": [
            f"Line {n:05} of note {file:04} is {word if n % 2 else 'kept'} here ....." for n in range(lines)
        ]
        for file in range(files)
    }


def _patched_project(inputs: Inputs, kilobytes: int) -> Path:
    texts = {name: "".join(f"{line}\n" for line in lines) for name, lines in _notes(kilobytes, "old").items()}
    return inputs.written(f"patch-{kilobytes}", texts)


def _large_patch(run: Run) -> None:
    before, after, rows = _notes(run.size, "old"), _notes(run.size, "new"), ["*** Begin Patch"]
    for name in before:
        rows += f"*** Update File: {name}", "@@"
        for old, new in zip(before[name], after[name], strict=True):
            rows += [f" {old}"] if old == new else [f"-{old}", f"+{new}"]
    patch, last = "\n".join([*rows, "*** End Patch"]), list(before)[-1]
    run.turn([Step("`apply_patch`", call("apply_patch", patch=patch), f"Updated {last}")])
    expect("the patch", "\n".join(after[last]), run.front_end.text_of(last))
    run.say("`/undo`", "/undo", "Undid")
    expect("`/undo`", "\n".join(before[last]), run.front_end.text_of(last))


def _callers(inputs: Inputs, errors: int) -> Path:
    each = min(errors, _ERRORS_IN_A_FILE)
    caller = "from shared import total\n\n" + "".join(f"total({n})\n" for n in range(each))
    files = {f"caller_{n}.py": caller for n in range(errors // each)}
    return inputs.written(f"diagnostics-{errors}", files | {"shared.py": "def total(amount: int) -> None: ...\n"})


def _many_diagnostics(run: Run) -> None:
    edit = partial(call, "edit", file_path="shared.py")
    run.turn(
        [
            Step("An edit that causes them", edit(old_string="t: int", new_string="t: str"), f"{run.size} new"),
            Step("`lsp` diagnostics", call("lsp", operation="diagnostics"), "caller_0.py:3"),
            Step("An edit among them", edit(old_string="...", new_string="pass"), "<check"),
            Step("An edit that fixes them", edit(old_string="t: str", new_string="t: int"), f"{run.size} errors fixed"),
        ]
    )
    if isinstance(commands := run.front_end, Headless):
        (commands.place.root / "shared.py").write_text("def total(amount: str) -> None: ...\n", encoding="utf-8")
        run.check("`lsp-agent check`", partial(commands.run, "check"), f"{run.size} errors")


def _many_sessions(run: Run) -> None:
    run.say("The first search, which indexes them", f"/sessions {RARE_WORD}", f"{RARE_WORD} word")
    if isinstance(commands := run.front_end, CommandLine):
        run.check("`lsp-agent sessions`", partial(commands.run, "sessions"), "word")
        run.check("`lsp-agent sessions search`", partial(commands.run, "sessions", "search", RARE_WORD), RARE_WORD)
    else:
        run.say("`/resume` the long one", "/resume", "Resumed")
    run.model.script("Still here.")
    run.say("A turn in the long one", "Go on.", "Still here.")
    if len(run.model.requests[-1].messages) <= run.size:
        raise TrialFailed("the long session was not resumed whole")


def _much_output(run: Run) -> None:
    size = run.size * 1000
    command = f"yes {_OUTPUT_LINE} | head -c {size}; echo the end"
    whole = "the end" if size < 30_000 else f"of {size + len('the end') + 1:,} bytes"
    run.turn(
        [Step("", call("bash", command="touch -c absent"), ""), Step("`bash`", call("bash", command=command), whole)]
    )


def _empty(inputs: Inputs, size: int) -> Path:
    return inputs.written("empty", {"README.md": "Nothing yet.\n"})


def _long_project(inputs: Inputs, lines: int) -> Path:
    return inputs.written(f"lines-{lines}", {"long.py": _functions(lines // _LINES_IN_A_FUNCTION)})


CASES = {
    "files": Case("files", (1000, 10_000, 100_000), Inputs.padded, _many_files),
    "thinking": Case("files", (1000, 10_000, 100_000), Inputs.padded, _after_thinking),
    "lines": Case("lines", (500, 5000, 50_000), _long_project, _long_file),
    "patch": Case("KB", (5, 50, 5000), _patched_project, _large_patch),
    "diagnostics": Case("errors", (10, 100, 10_000), _callers, _many_diagnostics),
    "sessions": Case("sessions", (10, 100, 1000), _empty, _many_sessions, Inputs.store),
    "output": Case("KB", (10, 100, 100_000), _empty, _much_output),
}
