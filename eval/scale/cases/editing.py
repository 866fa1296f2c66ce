"""Large edits: to a long file, and by a long patch."""

from functools import partial
from pathlib import Path

from eval.scale.inputs import Inputs
from eval.scale.run import Case, Run, Step, expect
from tests.rig.scripted_model import call

_LINES_IN_A_FUNCTION = 5
_PATCH_BYTES_IN_A_FILE = 25_000


def _functions(count: int, factor: int = 2) -> str:
    return "".join(
        f"def scale_{n}(value: int) -> int:\n    result = value * {factor} + {n}\n    return result\n\n\n"
        for n in range(count)
    )


def _long_project(inputs: Inputs, lines: int) -> Path:
    return inputs.written(f"lines-{lines}", {"long.py": _functions(lines // _LINES_IN_A_FUNCTION)})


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


CASES = {
    "lines": Case("A long file", "lines", (500, 5000, 50_000), _long_file, _long_project),
    "patch": Case("A patch", "KB", (5, 50, 5000), _large_patch, _patched_project),
}
