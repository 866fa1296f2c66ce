"""Show annotations as diagnostics, and offer to have the agent act on each."""

import re
from pathlib import Path

from lsp_agent.commands.mentions import MENTION
from lsp_agent.lsp.editor import EditorLink
from lsp_agent.lsp.offers import Spot, offer
from lsp_agent.lsp.publishing import Publisher
from lsp_agent.protocol import commands
from lsp_agent.system.wire import Json
from lsp_agent.workspace.annotations import Annotation, Annotations

_SEVERITIES = {"error": 1, "warning": 2, "information": 3}
_TITLE_LENGTH = 60


class Annotating:
    def __init__(self, editor: EditorLink, annotations: Annotations, publisher: Publisher) -> None:
        self._editor, self._annotations = editor, annotations
        annotations.listeners.append(publisher.refresh)
        publisher.markers.append(self._marks)

    def offers(self, spot: Spot) -> list[Json]:
        return [
            self._offer(source, annotation)
            for source, annotation in self._annotations.on(spot.path)
            if annotation.remedy and annotation.line in spot.selection.lines
        ]

    def _offer(self, source: str, annotation: Annotation) -> Json:
        mark, document = self._mark(source, annotation), {"uri": self._editor.uri_of(annotation.path)}
        # These are not the user's words, so they must not mention a file into the conversation.
        instruction = re.sub(MENTION, r"\\@", annotation.remedy)
        request = {"textDocument": document, "range": mark["range"], "instruction": instruction}
        title = "Fix: " + annotation.message.partition("\n")[0][:_TITLE_LENGTH]
        return offer(title, commands.REQUEST, "agent/codeAction", request, kind="quickfix") | {"diagnostics": [mark]}

    def _marks(self, path: Path) -> list[Json]:
        return [self._mark(*each) for each in self._annotations.on(path)]

    def _mark(self, source: str, annotation: Annotation) -> Json:
        text, line = self._editor.workspace.read_or_empty(annotation.path), annotation.line
        mark = self._editor.mark(text, range(line, line + 1), _SEVERITIES[annotation.severity], annotation.message)
        return mark | {"code": source}
