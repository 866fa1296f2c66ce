"""Count an edit's lines from its arguments while they stream. The exact counts follow when it is applied."""

from collections import Counter
from collections.abc import Mapping

from lsp_agent.text.partial_json import StringFields
from lsp_agent.text.patch_parser import PatchParser


class FieldPreview:
    """For a tool that names one file, and has a field for the text that it adds and maybe one that it removes."""

    def __init__(self, added: str, removed: str = "") -> None:
        self._added, self._removed = added, removed
        self._fields = StringFields()
        self._name: list[str] = []
        self._named = False
        self._newlines: Counter[str] = Counter()
        self._mid_line: dict[str, bool] = {}

    def feed(self, arguments: str) -> Mapping[str, tuple[int, int]]:
        for field, text, last in self._fields.feed(arguments):
            if field == "file_path" and not self._named:
                self._name.append(text)
                self._named = last
            elif text:
                self._newlines[field] += text.count("\n")
                self._mid_line[field] = not text.endswith("\n")
        return {"".join(self._name): (self._lines(self._added), self._lines(self._removed))} if self._named else {}

    def _lines(self, field: str) -> int:
        return self._newlines[field] + self._mid_line.get(field, False)


class PatchPreview:
    def __init__(self) -> None:
        self._fields = StringFields()
        self._parser = PatchParser()

    def feed(self, arguments: str) -> Mapping[str, tuple[int, int]]:
        first = max(len(self._parser.files) - 1, 0)
        for field, text, _ in self._fields.feed(arguments):
            if field == "patch":
                self._parser.feed(text)
        return {file.path: (file.added, file.removed) for file in self._parser.files[first:]}
