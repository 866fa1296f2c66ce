"""What our own sources, such as a test run or a review, have to say about lines of the project."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from lsp_agent.text.diff import diff_lines
from lsp_agent.text.document import Document
from lsp_agent.workspace.files import Workspace

Severity = Literal["error", "warning", "information"]


class Annotation(NamedTuple):
    path: Path
    line: int
    """From 0."""
    message: str
    severity: Severity = "error"
    remedy: str = ""
    """What to tell the model if the user wants it fixed. Without one, there is no code action."""


class Annotations:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._sources: dict[str, dict[Path, tuple[Document, list[Annotation]]]] = {}
        self.listeners: list[Callable[[Path], None]] = []

    def publish(
        self, source: str, annotations: Iterable[Annotation], read: Callable[[Path], Document] | None = None
    ) -> None:
        """These replace all that the source said before. `read` gives the text that they refer to, if not today's."""
        files: dict[Path, tuple[Document, list[Annotation]]] = {}
        for annotation in annotations:
            if annotation.path not in files:
                files[annotation.path] = (read or self._workspace.read_or_empty)(annotation.path), []
            files[annotation.path][1].append(annotation)
        before, self._sources[source] = self._sources.get(source, {}), files
        for path in before | files:
            for listener in self.listeners:
                listener(path)

    def on(self, path: Path) -> list[tuple[str, Annotation]]:
        """Each with its source, and at the line to which its own has moved since."""
        found: list[tuple[str, Annotation]] = []
        for source, files in self._sources.items():
            if path in files:
                then, annotations = files[path]
                hunks = diff_lines(then.plain_lines, self._workspace.read_or_empty(path).plain_lines)
                for annotation in annotations:
                    line = annotation.line
                    if last := next((hunk for hunk in reversed(hunks) if hunk.start <= line), None):
                        line = last.new_start if line < last.end else line + last.new_end - last.end
                    found.append((source, annotation._replace(line=line)))
        return found
