"""Programs that the agent runs: a command with much output, many tests, and git on many changed files."""

import json
import sys
from pathlib import Path

from eval.scale.editor import Lsp
from eval.scale.inputs import HOVERED, Inputs
from eval.scale.run import Case, Run, Step, expect
from tests.rig.scripted_model import call

_OUTPUT_LINE = "0123456789" * 4 + "abcdefghi"
_TESTS_IN_A_FILE = 20
_LINES_IN_A_FILE = 200
_HUNKS_IN_A_FILE = 10


def _much_output(run: Run) -> None:
    size = run.size * 1000
    command = f"yes {_OUTPUT_LINE} | head -c {size}; echo the end"
    whole = "the end" if size < 30_000 else f"of {size + len('the end') + 1:,} bytes"
    run.turn(
        [
            Step("", call("bash", command="touch -c absent"), ""),
            Step("`bash`", call("bash", command=command), whole),
        ]
    )


def _tested(inputs: Inputs, tests: int) -> Path:
    """One test of each file fails."""
    text = "".join(f"def test_{n}():\n    assert {n} > 0\n\n\n" for n in range(_TESTS_IN_A_FILE))
    files = {f"tests/test_{n}.py": text for n in range(tests // _TESTS_IN_A_FILE)}
    return inputs.written(f"tests-{tests}", files | {"pytest.ini": "[pytest]\n"})


def _many_tests(run: Run) -> None:
    failed, ours = run.size // _TESTS_IN_A_FILE, Path(sys.executable).parent
    run.turn(
        [
            Step("", call("bash", command=f"export PATH='{ours}':$PATH PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"), ""),
            Step("`run_tests`, with pytest", call("run_tests"), f"{failed} failed, {run.size - failed} passed"),
        ]
    )


def _committed(inputs: Inputs, files: int) -> Path:
    kept = "A line that stays as it is.\n" * (_LINES_IN_A_FILE // _HUNKS_IN_A_FILE - 1)
    texts = {
        f"notes/{file:03}.txt": "".join(f"Part {n} of {file} is old.\n{kept}" for n in range(_HUNKS_IN_A_FILE))
        for file in range(files)
    }
    return inputs.written(f"changes-{files}", texts | {".gitignore": f"{HOVERED}\n"})


def _many_changes(run: Run) -> None:
    names, last = [f"notes/{n:03}.txt" for n in range(run.size)], f"Part {_HUNKS_IN_A_FILE - 1} of {run.size - 1}"
    run.turn(
        [
            Step("A command that changes them", call("bash", command="sed -i s/old/new/ notes/*; echo sed"), "sed"),
            Step("`git` status", call("git", operation="status"), names[-1]),
            Step("`git` diff", call("git", operation="diff"), f"+{last} is new."),
            Step("`git` blame", call("git", operation="blame", path=names[-1]), f"{last} is new."),
        ]
    )
    run.say("`/diff`", "/diff", f"{last} is new.")
    findings = [{"file": name, "line": 1, "message": f"Wrong in {name}."} for name in names]
    run.say(
        "`/review`, with a finding in each", "/review", f"Wrong in {names[-1]}.", json.dumps({"findings": findings})
    )
    expect("`/review`", "+Part 0 of 0 is new.", run.model.requests[-1].news)
    run.say("`/commit`", "/commit", f"{run.size} files changed", json.dumps({"message": "Renew the notes"}))
    if isinstance(run.front_end, Lsp):  # Only an editor has hunks.
        run.say("`/reject` every hunk", "/reject", f"Rejected {run.size * _HUNKS_IN_A_FILE} hunks")
        expect("`/reject`", f"{last} is old.", run.front_end.text_of(names[-1]))


CASES = {
    "output": Case("A command's output", "KB", (10, 100, 100_000), _much_output),
    "tests": Case("Tests", "tests", (20, 200, 2000), _many_tests, _tested),
    "changes": Case("Changed files", "files", (3, 30, 300), _many_changes, _committed),
}
