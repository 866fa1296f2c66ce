"""Complete a slash command or a mention as it is typed."""

import heapq
import os
import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from lsp_agent.commands.host import Host
from lsp_agent.commands.mentions import DIAGNOSTICS, MENTION
from lsp_agent.commands.places import write_place
from lsp_agent.commands.quoting import Quoter
from lsp_agent.language.excerpts import in_time
from lsp_agent.language.outline import WORD
from lsp_agent.system.aside import aside_if_many
from lsp_agent.workspace.scan import DiskScan

_SHOWN = 30
_SYMBOL_SECONDS = 0.4
_COMMAND = re.compile(r"/([\w:-]*)(?: +(\S*))?")
_MENTION = re.compile(rf'{MENTION}(?:"([^"\n]*)|(\S*))\Z')


class Suggestion(NamedTuple):
    label: str
    detail: str


_DIAGNOSTICS = Suggestion(f"@{DIAGNOSTICS}", "the project's errors and warnings")


class Completer:
    def __init__(self, host: Host, quoter: Quoter, scan: DiskScan) -> None:
        self._host, self._scan = host, scan
        self._workspace, self._symbols = quoter.workspace, quoter.symbols
        self._listed: set[str] = set()
        self._sorted: list[tuple[str, str]] = []
        """The names of the listed files. They are sorted once, and not for each key."""

    async def complete(self, text: str) -> tuple[int, list[Suggestion]]:
        """`text` ends at the cursor. Returns where the word to replace starts, and what could stand there."""
        if command := _COMMAND.fullmatch(text):
            commands = self._host.services.commands
            if command[2] is None:
                names = (name for name in commands if f":{command[1]}" in f":{name}")
                return 0, [Suggestion(f"/{name}", commands[name].summary) for name in names]
            if known := commands.get(command[1]):
                choices = known.choices(self._host).items()
                if fitting := [Suggestion(*choice) for choice in choices if command[2] in choice[0]]:
                    return command.start(2), fitting
        if mention := _MENTION.search(text, text.rfind("\n") + 1):
            typed = mention[1] or mention[2] or ""
            # Where folders cannot be watched a refresh reads them all, which is too much for each key.
            if self._scan.is_watching or not (typed and self._scan.files):
                await self._scan.refresh()
            await self._sort_files()
            special = [_DIAGNOSTICS] if DIAGNOSTICS.startswith(typed) else []
            return mention.start(), [*special, *self._files(typed.lower()), *await self._declared(typed)]
        return len(text), []

    async def _sort_files(self) -> None:
        if self._listed != self._scan.files.keys():
            listed = set(self._scan.files)
            self._listed, self._sorted = listed, await aside_if_many(len(listed), self._names, listed)

    def _files(self, typed: str) -> list[Suggestion]:
        """Open files first, then those whose own name matches, then the shortest."""
        opened = _fitting(self._names(map(str, self._workspace.buffers)), typed)
        best = list(dict.fromkeys([*opened, *_fitting(self._sorted, typed)]))[:_SHOWN]
        return [Suggestion(f"@{write_place(name)}", "open file" if name in opened else "file") for name in best]

    def _names(self, files: Iterable[str]) -> list[tuple[str, str]]:
        """The shortest first, each in lower case and as it is."""
        inside = os.path.join(self._workspace.root, "")
        names = sorted(file[len(inside) :].replace(os.sep, "/") for file in files if file.startswith(inside))
        return [(name.lower(), name) for name in sorted(names, key=len)]

    async def _declared(self, typed: str) -> list[Suggestion]:
        if len(typed) < 2 or not WORD.fullmatch(typed):
            return []
        found = await in_time(self._symbols.names(typed), [], _SYMBOL_SECONDS)
        withholds = cache(self._workspace.withholds)
        files = {
            word: file
            for name, file in found
            for word in WORD.findall(name)[-1:]
            if typed.lower() in word.lower() and not withholds(file)
        }
        best = heapq.nsmallest(_SHOWN, files, key=lambda word: (not word.startswith(typed), len(word), word))
        return [Suggestion(f"@{word}", self._workspace.name(files[word])) for word in best]


def _fitting(names: Sequence[tuple[str, str]], typed: str) -> list[str]:
    found = [pair for pair in names if typed in pair[0]]
    own = (pair for pair in found if pair[0].startswith(typed, pair[0].rfind("/") + 1))
    return [name for _, name in (*islice(own, _SHOWN), *found[:_SHOWN])]
