"""Standing instructions: AGENTS.md, CLAUDE.md, and what they import."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lsp_agent.config.files import claudes_folder, codexs_folder, opencodes_folder, project_folders
from lsp_agent.extensions.more_instructions import Source
from lsp_agent.extensions.reader import Fault, Reader
from lsp_agent.system.paths import canonical, settings_folder
from lsp_agent.text.shares import fair_shares
from lsp_agent.workspace.files import FileError

MAX_BYTES = 32 << 10
_MAX_HOPS = 4
_MAX_IMPORTS = 100

_AGENTS = ("AGENTS.md", "AGENTS.override.md")
_CLAUDES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
# Code comes first, so that an @ in it is passed over. Two slashes would have Windows look for another machine.
_CODE_OR_IMPORT = (
    r"(?m)^[ \t]*(`{3,}+|~{3,}+)[^`\n]*$(?s:.*?)(?:^[ \t]*\1|\Z)|(`++)[^\n]*?\2"
    r"|(?<![^\s(*])@(?![/\\]{2})((?:\\ |[^\s\0])+)"
)


class Part(NamedTuple):
    path: Path
    text: str


class Instructions:
    """One reading of them, in which no file or text is loaded twice."""

    def __init__(self, reader: Reader, room: int) -> None:
        """`room` is in bytes, for the usual files together and again for the others."""
        self._reader, self._room, self._name = reader, room, reader.workspace.name
        self._folders = project_folders(reader.workspace.root)
        self._seen: set[Path | str] = set()
        self._imports = 0
        self.faults: list[Fault] = []

    def usual(self, more: Sequence[Source]) -> dict[Path, str]:
        """The user's own, then the project's from the outermost in. Each text holds what it imports."""
        own = [claudes_folder() / "CLAUDE.md"]
        own += map(self._agents_file, (codexs_folder(), opencodes_folder(), settings_folder()))
        own += (source.path for source in more if source.inside is None)
        found = {path: self._load(path, None) for path in dict.fromkeys(own)}
        for folder, inside in reversed(self._folders.items()):
            paths = dict.fromkeys([*self._files_in(folder), *(each.path for each in more if each.folder == folder)])
            found |= {path: self._load(path, inside) for path in paths if path not in found}
        return self._fitted(found)

    def of_some_files(self, folders: Iterable[Path], more: Iterable[Source]) -> dict[Path, str]:
        """Those of these subfolders, and those that are about certain paths."""
        inside = self._folders[self._reader.workspace.root]
        paths: dict[Path, Path | None] = {path: inside for folder in sorted(folders) for path in self._files_in(folder)}
        paths |= {source.path: source.inside for source in more}
        return self._fitted({path: self._load(path, inside) for path, inside in paths.items()})

    def _files_in(self, folder: Path) -> list[Path]:
        return [self._agents_file(folder), *(folder / name for name in _CLAUDES)]

    def _agents_file(self, folder: Path) -> Path:
        usual, override = (folder / name for name in _AGENTS)
        if not (self._reader.exists(override) and self._reader.workspace.read_or_empty(override).plain.strip()):
            return usual
        # Or else a CLAUDE.md that links to it would bring it back.
        self._seen |= {canonical(usual)} - {canonical(override)}
        return override

    def _load(
        self, path: Path, inside: Path | None, hops: int = 0, importer: tuple[Path, int] | None = None
    ) -> list[Part]:
        if not self._reader.exists(path) or (real := canonical(path)) in self._seen:
            return []
        try:
            text = self._reader.read(real, inside).rstrip()
        except FileError as error:
            self.faults.append(Fault(*(importer or (path, 1)), str(error)))
            return []
        is_copy = text in self._seen
        self._seen |= {real, text}
        parts = [Part(real, text)] if text and not is_copy else []
        for name, line in _imports_in(text[: self._room]) if hops < _MAX_HOPS else ():
            if self._reader.exists(imported := real.parent / os.path.expanduser(name)):
                self._imports += 1
                if self._imports > _MAX_IMPORTS:
                    self.faults.append(Fault(real, line, f"At most {_MAX_IMPORTS} imports are loaded."))
                    break
                parts += self._load(imported, inside, hops + 1, (real, line))
        return parts

    def _fitted(self, found: dict[Path, list[Part]]) -> dict[Path, str]:
        parts = [part for parts in found.values() for part in parts]
        shares = fair_shares([len(part.text.encode()) for part in parts], self._room)
        shown = {part: self._cut(part, share) for part, share in zip(parts, shares, strict=True)}

        def headed(part: Part, importer: Path) -> str:
            is_own = part.path == canonical(importer)
            return shown[part] if is_own else f"Imported from {self._name(part.path)}:\n{shown[part]}"

        return {path: "\n\n".join(headed(part, path) for part in parts) for path, parts in found.items() if parts}

    def _cut(self, part: Part, room: int) -> str:
        if len(data := part.text.encode()) <= room:
            return part.text
        start = data[:room].decode(errors="ignore")
        start = start.rpartition("\n")[0] or start
        line = start.count("\n") + 1 + part.text.startswith("\n", len(start))
        message = f"Instructions have room for {self._room:,} bytes in all, so the model is not told what follows."
        self.faults.append(Fault(part.path, line, message))
        return f"{start}\n[Cut for room. The rest is in {self._name(part.path)}, from line {line}.]"


def has_instructions(reader: Reader, folder: Path) -> bool:
    return any(reader.exists(folder / name) for name in (*_AGENTS, *_CLAUDES))


def _imports_in(text: str) -> Iterator[tuple[str, int]]:
    """Each word that may name a file, with its line."""
    for match in re.finditer(_CODE_OR_IMPORT, text) if "@" in text else ():
        if match[3]:
            name = match[3].replace("\\ ", " ").partition("#")[0].rstrip(".,;:!?)*'\"")
            yield name, text.count("\n", 0, match.start()) + 1
