"""Many errors: to report, and to fix."""

from functools import partial
from pathlib import Path

from eval.scale.inputs import Inputs
from eval.scale.run import Case, Run, Step, expect
from tests.rig.scripted_model import Request, call

_ERRORS_IN_A_FILE = 50
_FILES_FOR_ONE_MISSPELLING = 5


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


def _check(run: Run) -> None:
    (run.root / "shared.py").write_text("def total(amount: str) -> None: ...\n", encoding="utf-8")
    run.command("`lsp-agent check`", ["check"], f"{run.size} errors")


def _faulty(inputs: Inputs, files: int) -> Path:
    """Most lack an import, which a server can add. The rest misspell a name, which takes the model."""
    unimported = "def dump_{}(value: object) -> str:\n    return json.dumps(value)\n"
    misspelt = "def shout_{}(text: str) -> str:\n    return text.uper()\n"
    texts = {
        f"part_{n}.py": (unimported if n % _FILES_FOR_ONE_MISSPELLING else misspelt).format(n) for n in range(files)
    }
    return inputs.written(f"fixes-{files}", texts)


def _respell(request: Request) -> str:
    return request.news.partition("The code to correct:\n")[2].replace(".uper(", ".upper(")


def _fix_in_a_turn(run: Run) -> None:
    replies = [_respell] * (run.size // _FILES_FOR_ONE_MISSPELLING)
    run.say("`/fix`", "/fix", f"Fixed {run.size} errors", *replies)
    _expect_fixes(run)


def _fix_by_command(run: Run) -> None:
    replies = [_respell] * (run.size // _FILES_FOR_ONE_MISSPELLING)
    run.command("`lsp-agent fix`", ["fix"], f"Fixed {run.size} errors", *replies)
    _expect_fixes(run)


def _expect_fixes(run: Run) -> None:
    expect("the model's fix", ".upper()", run.front_end.text_of("part_0.py"))
    expect("the server's fix", "import json", run.front_end.text_of(f"part_{run.size - 1}.py"))


CASES = {
    "diagnostics": Case("Diagnostics", "errors", (10, 100, 10_000), _many_diagnostics, _callers, commands=_check),
    "fixes": Case("Fixes", "files", (5, 50, 200), _fix_in_a_turn, _faulty, commands=_fix_by_command),
}
