"""Find files and text with ripgrep, which knows the ignore files, and see unsaved buffers too."""

import os
import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Set
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from lsp_agent.system.aside import aside_if_many
from lsp_agent.system.processes import Finished, Processes
from lsp_agent.workspace.files import FileError, Workspace

MAX_OUTPUT_BYTES = 16 << 20
# Skipped even where no ignore file says so, unless the search starts inside one.
NEVER_SOURCE = (".git", ".hg", ".jj", "__pycache__", ".venv", "node_modules")
_WALK = ("--hidden", "--no-require-git", "--no-messages", *(f"--glob=!{name}" for name in NEVER_SOURCE))
_MATCH = ("--line-number", "--crlf", "--max-columns=500", "--max-columns-preview")
_UNPLAIN = re.compile(r"[^\w/-]+")


class Listing(NamedTuple):
    files: list[str]
    """Absolute. Strings, because a large project has too many for Path objects."""
    complete: bool


class Matches(NamedTuple):
    lines: dict[str, list[str]]
    """By absolute file name, each as `NUMBER:TEXT`."""
    complete: bool


class Search:
    def __init__(self, workspace: Workspace, processes: Processes) -> None:
        self._workspace, self._processes = workspace, processes

    async def files_on_disk(self, folder: Path, *options: str, stdin: bytes | None = None) -> Listing:
        found = await self._ripgrep("--files", *_WALK, *options, "--", folder, stdin=stdin)
        return Listing(os.fsdecode(found.stdout).split("\0")[:-1], not found.cut_short)

    async def files_at(self, places: Set[str]) -> Listing:
        """The part of the project's listing that is at or under these paths. Not for Windows.

        The walk starts at the root, so that ignore files mean what they always do. One more of them, which is the
        weakest, turns it back everywhere else.
        """
        root = self._workspace.root
        # A star stands for whatever a pattern would have to escape. It can only let in too much.
        ways = [_UNPLAIN.sub("*", os.path.relpath(place, root)).split(os.sep) for place in places]
        rules = {f"!{name}" for way in ways for name in way} | {f"!**/{way[-1]}/**" for way in ways}
        listing = await self.files_on_disk(root, "--ignore-file=/dev/stdin", stdin="\n".join(["*", *rules]).encode())
        return listing._replace(files=within(listing.files, places))

    async def glob(self, folder: Path, pattern: str | None = None) -> Listing:
        listing = await self.files_on_disk(folder, *_name_filter(pattern))
        new = [path for path in self._workspace.buffers if path.is_relative_to(folder) and not path.exists()]
        files = filter(_glob_filter(self._workspace.root, folder, pattern), [*listing.files, *map(str, new)])
        return Listing(await aside_if_many(len(listing.files), sorted, files), listing.complete)

    async def grep(self, pattern: str, target: Path, glob: str | None = None) -> Matches:
        wanted = _glob_filter(self._workspace.root, target if target.is_dir() else target.parent, glob)
        found = Finished(1, b"", b"", False)
        if target.is_dir() or target.is_file():
            where: tuple[str | Path, ...] = ("--with-filename", *_WALK, *_name_filter(glob), "--", target)
            found = await self._ripgrep(*_MATCH, f"--regexp={pattern}", *where)
        unsaved = await self._grep_buffers(pattern, target)

        def by_file() -> dict[str, list[str]]:
            lines: dict[str, list[str]] = {}
            for row in found.stdout.split(b"\n")[:-1]:
                file, _, line = row.partition(b"\0")
                lines.setdefault(os.fsdecode(file), []).append(line.decode(errors="replace").removesuffix("\r"))
            lines |= unsaved
            return {file: lines[file] for file in sorted(lines) if lines[file] and wanted(file)}

        return Matches(await aside_if_many(found.stdout.count(b"\n"), by_file), not found.cut_short)

    async def mentions(
        self, words: Collection[str], folder: Path, suffixes: Collection[str], *, ignored_too: bool = False
    ) -> dict[str, set[str]]:
        """For each file that holds any of the words, which. If there are too many to list, it is given all of them.

        An ignored folder is never entered.
        """
        pattern = [f"--regexp={word}" for word in words]
        kinds = [f"--type-add=wanted:*{suffix}" for suffix in suffixes]
        kinds += [f"--glob=*{suffix}" for suffix in suffixes] if ignored_too else ()
        options = ("--word-regexp", "--fixed-strings", "--type=wanted", *kinds, *_WALK, *pattern, "--", str(folder))
        found = await self._ripgrep("--only-matching", "--with-filename", *options)
        mentioned: dict[str, set[str]] = {}
        if found.cut_short:
            holders = await self._ripgrep("--files-with-matches", *options)
            mentioned = {file: set(words) for file in os.fsdecode(holders.stdout).split("\0")[:-1]}
        for row in () if found.cut_short else set(os.fsdecode(found.stdout).split("\n")[:-1]):
            file, _, word = row.partition("\0")
            mentioned.setdefault(file, set()).add(word)
        for path, buffer in self._workspace.buffers.items():
            if path.suffix in suffixes and path.is_relative_to(folder):
                mentioned[str(path)] = {word for word in words if word in buffer.document.text}
        return {file: words for file, words in mentioned.items() if words}

    async def _grep_buffers(self, pattern: str, target: Path) -> dict[str, list[str]]:
        """Every buffer that differs from its file, searched as one text so that the pattern means the same."""
        buffers = [
            buffer
            for path, buffer in self._workspace.buffers.items()
            if path.is_relative_to(target) and (buffer.unsaved or self._workspace.is_behind_disk(buffer))
        ]
        if buffers and target.is_dir():
            listed = set((await self.glob(target)).files)
            buffers = [buffer for buffer in buffers if str(buffer.path) in listed]
        if not buffers:
            return {}
        texts = [buffer.document.plain_lines for buffer in buffers]
        starts = [0, *accumulate(map(len, texts))]
        joined = "".join(f"{line}\n" for text in texts for line in text).encode()
        found = await self._ripgrep(*_MATCH, "--text", f"--regexp={pattern}", "-", stdin=joined)
        lines: dict[str, list[str]] = {str(buffer.path): [] for buffer in buffers}
        for row in found.stdout.decode(errors="replace").split("\n")[:-1]:
            number, _, text = row.removesuffix("\r").partition(":")
            owner = bisect_right(starts, int(number) - 1) - 1
            lines[str(buffers[owner].path)].append(f"{int(number) - starts[owner]}:{text}")
        return lines

    async def _ripgrep(self, *arguments: str | Path, stdin: bytes | None = None) -> Finished:
        program = await self._processes.find("rg")
        if program is None:
            raise FileError("ripgrep is missing. Reinstall lsp-agent, or put rg on PATH.")
        if any("\0" in str(argument) for argument in arguments):
            raise FileError("A pattern cannot hold a NUL character.")
        command = [program, "--no-config", "--null", *arguments]
        found = await self._processes.run(command, self._workspace.root, stdin=stdin, limit=MAX_OUTPUT_BYTES)
        if found.code == 2 and found.stderr and not found.stdout:
            raise FileError(found.stderr.decode(errors="replace").strip())
        return found


def within(paths: Iterable[str], places: Set[str]) -> list[str]:
    """Those that are one of the places, or under one."""

    @cache
    def is_inside(folder: str) -> bool:
        return folder in places or (bool(folder) and is_inside(folder.rpartition(os.sep)[0]))

    return [path for path in paths if path in places or is_inside(path.rpartition(os.sep)[0])] if places else []


def _name_filter(glob: str | None) -> tuple[str, ...]:
    """Spares ripgrep most files that the glob rules out. Its own --glob would override the ignore files."""
    name = (glob or "").rpartition("/")[2]
    usable = name and not (glob or "").startswith("!") and name.replace("*", "").replace(".", "").isalnum()
    return (f"--type-add=wanted:{name.replace('**', '*')}", "--type=wanted") if usable else ()


def _glob_filter(root: Path, folder: Path, pattern: str | None) -> Callable[[str], bool]:
    """From the folder or from the root. A pattern without a slash matches names at any depth, as in an ignore file."""
    if not pattern:
        return lambda file: True
    from wcmatch import glob
    from wcmatch._wcparse import PatternLimitException

    prefixes = dict.fromkeys(os.path.join(base, "") for base in (folder, root))
    pattern = pattern.removeprefix(os.path.join(root, "")).removeprefix(os.path.join(folder, "")).removeprefix("./")
    # Web frameworks name folders like `[id]`, which is also a character class.
    readings = {pattern, pattern.replace("[", "[[]")}
    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.MATCHBASE | glob.NEGATE | glob.NEGATEALL
    try:
        matcher = glob.compile(sorted(readings), flags=flags)
    except PatternLimitException:
        raise FileError("The braces in that pattern stand for over 1,000 patterns. Use a wildcard.") from None
    return lambda file: any(matcher.match(file.removeprefix(prefix)) for prefix in prefixes)
