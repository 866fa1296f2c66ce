"""`run_tests`. It succeeds only if the runner does, and some test has passed."""

import re
import shlex
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from lsp_agent.agent.tool import Arguments, Command, Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.config.settings import Text
from lsp_agent.guard.sandbox.grant import Grant
from lsp_agent.text.document import Document
from lsp_agent.text.markdown import fenced
from lsp_agent.tools.running.capture import with_notes, without_escapes
from lsp_agent.tools.running.carrying import Carrying
from lsp_agent.tools.running.launcher import Ending, Launcher
from lsp_agent.tools.shell import Needs, Reason
from lsp_agent.tools.testing.places import place_of
from lsp_agent.tools.testing.reports import Failure, Report
from lsp_agent.tools.testing.runners import RUNNERS, Kind, Runner, find_runners
from lsp_agent.workspace.annotations import Annotation, Annotations
from lsp_agent.workspace.files import FileError, Workspace

_MAX_BYTES = 64 << 20
_MAX_PLACED = 200
_MAX_DETAILED = 10
_DETAIL_LINES, _MARKED_LINES, _LINE_LENGTH = 25, 6, 300
_TAIL_CHARACTERS = 4000
_KIND_OF_FILE: dict[str, Kind] = {".py": "pytest", ".go": "go", ".rs": "cargo"}
_KIND_OF_FILE |= dict.fromkeys((".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx"), "npm")

Placed = tuple[Failure, tuple[Path, int] | None]


class TestArguments(Arguments, frozen=True):
    filter: Annotated[Text, Meta(description="Only tests whose names match, as the runner's own filter takes it")] = ""
    path: Annotated[Text, Meta(description="A test file or a folder, from the workspace root")] = ""
    runner: Annotated[Kind, Meta(description="If there are several")] | None = None
    timeout: Annotated[float, Meta(gt=0, description="Seconds; 600 by default")] = 600
    needs: Needs | None = None
    reason: Reason = ""

    @property
    def subject(self) -> str:
        return f"{self.path} {self.filter}".strip()


class Tester:
    def __init__(self, launcher: Launcher, carrying: Carrying, workspace: Workspace, annotations: Annotations) -> None:
        self._launcher, self._carrying, self._workspace, self._annotations = launcher, carrying, workspace, annotations

    async def propose(self, arguments: TestArguments, turn: Turn) -> Command:
        folder, runner, others = self._choose(arguments)
        carried, text = self._carrying.of(turn), shlex.join(runner.command)
        course = carried.course(folder)

        async def run(grant: Grant | None) -> str:
            launch = carried.launch(await self._launcher.shell(), runner.script, course, grant)
            self._annotations.publish("tests", ())
            ending = await self._launcher.finish(launch, arguments.timeout, _MAX_BYTES)
            ending = ending._replace(output=without_escapes(ending.output).replace("\r\n", "\n"))
            ending.notes.extend(f'There are {kind} tests too: pass runner="{kind}".' for kind in others)
            if runner.read is None:
                return ending.result(f"{_tail(ending)}\n[`{text}` runs no runner whose results can be counted.]")
            return self._conclude(runner.read(ending.output), ending, folder, text)

        return Command(text, run, arguments.needs, arguments.reason, course)

    def _choose(self, arguments: TestArguments) -> tuple[Path, Runner, list[Kind]]:
        path = self._workspace.resolve(arguments.path)
        if not (path.is_relative_to(self._workspace.root) and path.exists()):
            raise ToolError(f"{arguments.path} is no file or folder of the workspace. A test's name goes in `filter`.")
        folder, kinds = find_runners(path, self._workspace.root, arguments.runner or _KIND_OF_FILE.get(path.suffix))
        if not kinds:
            raise ToolError(
                "No test runner was found: pytest, a `test` script in package.json, go.mod or Cargo.toml. "
                "Give the project's folder as `path`, or use bash."
            )
        target = "" if path == folder else f"./{path.relative_to(folder).as_posix()}"
        runner = RUNNERS[kinds[0]](folder, arguments.filter, target)
        if runner.read is None and (arguments.filter or target):
            raise ToolError(
                "The `test` script runs neither Node's runner, Vitest nor Jest. Choose its tests with bash."
            )
        return folder, runner, kinds[1:]

    def _conclude(self, report: Report, ending: Ending, folder: Path, command: str) -> str:
        failures, root = report.failures, self._workspace.root
        placed = [(failure, place_of(failure, folder, root)) for failure in failures[:_MAX_PLACED]]
        self._annotations.publish("tests", self._marks(placed), self._as_tested)
        counts = {"failed": len(failures), "passed": report.passed, "skipped": report.skipped}
        lines = [", ".join(f"{number} {kind}" for kind, number in counts.items() if number), *self._listing(placed)]
        if ending.stopped or not (failures or (report.passed and not ending.code)):
            why = "No tests ran" if not (report.passed or failures) else "The run failed"
            why = f"It was stopped, as {ending.stopped}" if ending.stopped else why
            lines += [f"{why}. `{command}` ended with code {ending.code}.", _tail(ending)]
        elif not failures:
            return with_notes(lines[0], ending.notes)
        raise ToolError(with_notes("\n".join(lines).strip(), ending.notes))

    def _listing(self, placed: list[Placed]) -> Iterator[str]:
        for number, (failure, place) in enumerate(placed):
            yield f"{self._workspace.name(place[0])}:{place[1]}: {failure.name}" if place else failure.name
            yield textwrap.indent(_clipped(failure.detail, _DETAIL_LINES if number < _MAX_DETAILED else 1), "    ")

    def _marks(self, placed: list[Placed]) -> Iterator[Annotation]:
        for failure, place in placed:
            if place:
                message = f"{failure.name}: {_clipped(failure.detail, _MARKED_LINES)}"
                remedy = f"Find out why this test fails, fix the cause, and run it again.\n{fenced(message)}"
                yield Annotation(place[0], place[1] - 1, message, remedy=remedy)

    def _as_tested(self, path: Path) -> Document:
        """The disk, which the editor may be ahead of."""
        try:
            return self._workspace.read_disk(path) or Document()
        except FileError:
            return Document()


def testing_tools(tester: Tester) -> list[Tool[Any]]:
    description = "Run the project's tests (pytest, npm, go, cargo). Returns a count, and each failure with its place."
    return [Tool("run_tests", description, TestArguments, tester.propose, "command")]


def _clipped(text: str, most: int) -> str:
    lines = [line[:_LINE_LENGTH] for line in text.split("\n") if line.strip()]
    return "\n".join(lines[:most]) + (" ..." if lines[most:] else "")


def _tail(ending: Ending) -> str:
    """The end of the output. If the runner saw nothing wrong, its JSON has been read and is left out."""
    output = ending.output if ending.code else re.sub(r'(?m)^\{".*\n?', "", ending.output)
    return output[-_TAIL_CHARACTERS:].strip()
