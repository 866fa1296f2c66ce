"""Complete a slash command or a mention as it is typed."""

import heapq
import os
import re
from typing import NamedTuple

from lsp_agent.commands.host import Host
from lsp_agent.commands.mentions import DIAGNOSTICS, MENTION
from lsp_agent.commands.places import write_place
from lsp_agent.commands.quoting import Quoter
from lsp_agent.commands.slash import SLASH_COMMANDS
from lsp_agent.language.excerpts import in_time
from lsp_agent.language.outline import WORD
from lsp_agent.workspace.scan import DiskScan

_SHOWN = 30
_SYMBOL_SECONDS = 0.4
_COMMAND = re.compile(r"/([\w-]*)(?: +(\S*))?")
_MENTION = re.compile(rf'{MENTION}(?:"([^"\n]*)|(\S*))\Z')


class Suggestion(NamedTuple):
    label: str
    detail: str


class Completer:
    def __init__(self, host: Host, quoter: Quoter, scan: DiskScan) -> None:
        self._host, self._scan = host, scan
        self._workspace, self._symbols = quoter.workspace, quoter.symbols

    async def complete(self, text: str) -> tuple[int, list[Suggestion]]:
        """`text` ends at the cursor. Returns where the word to replace starts, and what could stand there."""
        if command := _COMMAND.fullmatch(text):
            if command[2] is None:
                names = (name for name in SLASH_COMMANDS if name.startswith(command[1]))
                return 0, [Suggestion(f"/{name}", SLASH_COMMANDS[name].summary) for name in names]
            if known := SLASH_COMMANDS.get(command[1]):
                choices = known.choices(self._host).items()
                if fitting := [Suggestion(*choice) for choice in choices if command[2] in choice[0]]:
                    return command.start(2), fitting
        if mention := _MENTION.search(text, text.rfind("\n") + 1):
            typed = mention[1] or mention[2] or ""
            await self._scan.refresh()
            special = [Suggestion(f"@{DIAGNOSTICS}", "the project's errors and warnings")]
            found = [
                *special * DIAGNOSTICS.startswith(typed),
                *self._files(typed.lower()),
                *await self._declared(typed),
            ]
            return mention.start(), found
        return len(text), []

    def _files(self, typed: str) -> list[Suggestion]:
        """Open files first, then those whose own name matches, then the shortest."""
        inside = os.path.join(self._workspace.root, "")
        opened = {str(path) for path in self._workspace.buffers if str(path).startswith(inside)}
        names = {file[len(inside) :].replace(os.sep, "/"): file in opened for file in (*self._scan.files, *opened)}
        best = heapq.nsmallest(
            _SHOWN,
            (name for name in names if typed in name.lower()),
            key=lambda name: (not names[name], not name.rpartition("/")[2].lower().startswith(typed), len(name), name),
        )
        return [Suggestion(f"@{write_place(name)}", "open file" if names[name] else "file") for name in best]

    async def _declared(self, typed: str) -> list[Suggestion]:
        if len(typed) < 2 or not WORD.fullmatch(typed):
            return []
        found = await in_time(self._symbols.search(typed), [], _SYMBOL_SECONDS)
        places = {
            word: place
            for name, place in found
            for word in WORD.findall(name)[-1:]
            if typed.lower() in word.lower() and not self._workspace.withholds(place.path)
        }
        best = heapq.nsmallest(_SHOWN, places, key=lambda word: (not word.startswith(typed), len(word), word))
        return [Suggestion(f"@{word}", self._workspace.name(places[word].path)) for word in best]
