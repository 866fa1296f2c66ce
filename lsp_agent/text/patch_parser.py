"""An incremental parser for Codex's patch format and for unified diffs.

It takes text in any pieces and looks at each line once, so the same parser counts a patch while it streams
and reads it when it is whole. Line counts in `@@` headers are ignored, because models get them wrong.
"""

import re
from typing import Literal

from msgspec import Struct

from lsp_agent.text.restyle import EditError

_MARKER = re.compile(r"\s*\*\*\*\s*(Add File|Delete File|Update File|Move to)\s*:(.*)")
_BARE_MARKER = re.compile(r"\s*\*\*\*\s*(Begin Patch|End Patch|End of File)\s*(\*\*\*)?\s*")
_NUMBERED_HEADER = re.compile(r"@@+ -(\d{1,12})(?:,(\d+))? \+\d+(?:,\d+)? @@")
_GIT_HEADER = re.compile(r'diff --git ("?a/.+?"?) ("?b/.+"?)')
_WRAPPING = re.compile(r"(```+\w*|EOF|PATCH)\s*")

Kind = Literal["add", "delete", "update"]
_KINDS: dict[str, Kind] = {"Add File": "add", "Delete File": "delete", "Update File": "update"}


class PatchHunk(Struct):
    old: list[str] = []
    new: list[str] = []
    anchors: list[str] = []
    """Lines that come before the hunk, outermost first."""
    near: int | None = None
    """Where a unified diff says that `old` starts."""
    at_end: bool = False
    unterminated: set[str] = set()
    """The marks of the lines that the diff says have no newline."""


class FilePatch(Struct):
    path: str
    kind: Kind = "update"
    move_to: str | None = None
    hunks: list[PatchHunk] = []
    added: int = 0
    removed: int = 0


def parse_patch(text: str) -> list[FilePatch]:
    parser = PatchParser()
    parser.feed(text)
    return parser.close()


class PatchParser:
    def __init__(self) -> None:
        self.files: list[FilePatch] = []
        self._partial: list[str] = []
        self._number = 0
        self._error: str | None = None
        self._codex = False
        self._markers_indented = False
        self._file: FilePatch | None = None
        self._hunk: PatchHunk | None = None
        self._last_mark = " "
        self._blanks = 0
        self._held: list[str] = []
        self._git_header_open = False

    def feed(self, text: str) -> None:
        """Never raises. The first fault is kept for `close`."""
        *ended, rest = text.split("\n")
        for piece in ended:
            line = "".join([*self._partial, piece]) if self._partial else piece
            self._partial.clear()
            self._number += 1
            self._take(line.removesuffix("\r"))
        if rest:
            self._partial.append(rest)

    def close(self) -> list[FilePatch]:
        if self._partial:
            self.feed("\n")
        self._release()
        if self._error:
            raise EditError(self._error)
        if not self.files:
            raise EditError(
                "The patch names no file. Start with `*** Begin Patch` and `*** Update File: PATH`, "
                "or send a unified diff with `--- a/PATH` and `+++ b/PATH` headers."
            )
        return self.files

    def _take(self, line: str) -> None:
        # `--- x` and `+++ x` may be a removed and an added line. Only a hunk header after them settles it.
        if self._held:
            if len(self._held) == 1 and line.startswith("+++ "):
                self._held.append(line)
                return
            if len(self._held) == 2 and line.startswith("@@"):
                self._open_unified(*self._held)
                self._held.clear()
            self._release()
        if not self._codex and line.startswith("--- "):
            self._held.append(line)
        elif not ("***" in line and self._take_marker(line)) and not self._take_git_header(line):
            self._take_body(line)

    def _release(self) -> None:
        held, self._held = self._held, []
        if len(held) == 2 and self._hunk is None:
            self._open_unified(*held)
        else:
            for line in held:
                self._take_body(line)

    def _take_marker(self, line: str) -> bool:
        if self._hunk is not None and not self._codex:
            return False
        indented = line[0].isspace()
        self._markers_indented |= indented and self._file is None
        if bare := _BARE_MARKER.fullmatch(line):
            if bare[1] != "End of File":
                self._file = self._hunk = None
            elif self._hunk is not None:
                self._hunk.at_end = True
            return True
        # Unless the patch indents its markers, this is a context line from a text about patches.
        if not (marker := _MARKER.fullmatch(line)) or (indented and not self._markers_indented):
            return False
        path = marker[2].strip()
        if not path:
            self._fail(f"`{line.strip()}` names no file")
        elif marker[1] != "Move to":
            self._codex = True
            self._open(FilePatch(path, _KINDS[marker[1]]))
        elif self._file is not None and self._file.kind == "update":
            self._file.move_to = path
        else:
            self._fail("`*** Move to` must follow `*** Update File`")
        return True

    def _take_git_header(self, line: str) -> bool:
        """Git's own lines are all that there is of a rename, or of adding or deleting an empty file."""
        if self._codex:
            return False
        if line.startswith("diff "):
            self._file = self._hunk = None
            if header := _GIT_HEADER.fullmatch(line):
                self._open(FilePatch(_header_path(header[1])[2:]))
                self._git_header_open = True
            return True
        if not self._git_header_open or self._file is None or line.startswith("@@"):
            return False
        if line.startswith("rename to "):
            self._file.move_to = _header_path(line.removeprefix("rename to "))
        elif line.startswith(("new file mode", "deleted file mode")):
            self._file.kind = "add" if line.startswith("new") else "delete"
        elif line.startswith(("GIT binary patch", "Binary files", "copy from", "old mode")):
            self._fail(f"`{line}` is not supported; use bash for that")
        return True

    def _open_unified(self, old_header: str, new_header: str) -> None:
        old, new = _header_path(old_header[4:]), _header_path(new_header[4:])
        if old.startswith(("a/", "/dev/null")) and new.startswith(("b/", "/dev/null")):
            old, new = old.removeprefix("a/"), new.removeprefix("b/")
        if self._git_header_open:
            self.files.pop()
        if old == "/dev/null":
            self._open(FilePatch(new, "add"))
        elif new == "/dev/null":
            self._open(FilePatch(old, "delete"))
        elif old in (new, f"{new}.orig", f"{new}.old", f"{new}~"):
            self._open(FilePatch(new))
        else:
            self._open(FilePatch(old, move_to=new))

    def _open(self, file: FilePatch) -> None:
        self.files.append(file)
        self._file, self._hunk, self._blanks, self._git_header_open = file, None, 0, False

    def _take_body(self, line: str) -> None:
        mark = line[:1]
        if self._file is None:
            if mark in ("+", "-", "@") and line.strip("-") and (self.files or mark != "-"):
                self._fail("it is outside any file's section")
        elif line.startswith("@@"):
            self._open_hunk(self._file, line)
        elif not line:
            self._blanks += 1  # Context that lost its space, unless the hunk ends here.
        elif mark in " +-":
            self._add_line(self._file, mark, line[1:])
        elif mark == "\\" and self._hunk is not None:
            self._hunk.unterminated.add(self._last_mark)
        elif not self._codex and _WRAPPING.fullmatch(line):
            self._file = self._hunk = None
        else:
            self._fail(f"`{line[:80]}` must start with a space, `+`, `-` or `@@`")

    def _open_hunk(self, file: FilePatch, header: str) -> None:
        self._git_header_open, self._blanks = False, 0
        if self._hunk is None or self._hunk.old or self._hunk.new:
            self._hunk = PatchHunk()
            file.hunks.append(self._hunk)
        if numbers := _NUMBERED_HEADER.match(header):
            # A hunk that removes nothing is numbered by the line before it.
            self._hunk.near = max(int(numbers[1]) - (numbers[2] != "0"), 0)
        elif anchor := header[2:].strip().removesuffix("@@").strip(" ."):
            self._hunk.anchors.append(anchor)

    def _add_line(self, file: FilePatch, mark: str, text: str) -> None:
        if file.kind == "add" and mark != "+":
            self._fail("every line of a new file must start with `+`")
        if self._hunk is None:
            self._hunk, self._blanks = PatchHunk(), 0
            file.hunks.append(self._hunk)
        blanks, self._blanks = [""] * self._blanks, 0
        if file.kind == "add":
            file.added += len(blanks)  # A new file has no context, so they have lost their `+`.
        else:
            self._hunk.old += blanks if mark == "+" else [*blanks, text]
        self._hunk.new += blanks if mark == "-" else [*blanks, text]
        self._last_mark = mark
        file.added += mark == "+"
        file.removed += mark == "-"

    def _fail(self, reason: str) -> None:
        self._error = self._error or f"Line {self._number} of the patch: {reason}."


def _header_path(text: str) -> str:
    """The path in a diff header, less its timestamp and git's quoting of unusual names."""
    path = text.split("\t")[0].strip()
    if len(path) > 1 and path[0] == path[-1] == '"':
        escaped = path[1:-1].encode(errors="replace").decode("unicode_escape", "replace")
        return escaped.encode("latin-1", "replace").decode(errors="replace")
    return path
