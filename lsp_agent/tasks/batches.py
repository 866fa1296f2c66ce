"""One sub-agent for each row of a sheet. Each result is stored as it comes, so a batch can go on where it stopped."""

import asyncio
import hashlib
import json
import re
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from lsp_agent.agent.subagents import Assignment, Crew
from lsp_agent.system.database import writing
from lsp_agent.system.errors import ExplainedError
from lsp_agent.text.document import displayable
from lsp_agent.text.sheets import MAX_ROWS, Sheet

OWN_COLUMNS = ["batch_status", "batch_result"]
# So many failures running have one cause, such as a key or the spending cap.
_FAILURES_IN_A_ROW = 8
_PLACEHOLDER = re.compile(r"\{(\{[^{}\n]+\}|[^{}\n]+)\}")
_MEANT_AS_A_COLUMN = re.compile(r"[^\W\d][\w -]*")
_ONE_OF_MANY = "This is one item of a batch, so do nothing beyond it. Your last message is its result: give only that."


class Batch:
    def __init__(self, database: sqlite3.Connection, root: Path, source: str, instruction: str, sheet: Sheet) -> None:
        if len(sheet.rows) > MAX_ROWS:
            raise ExplainedError(f"{source} has {len(sheet.rows):,} items, and a batch can have {MAX_ROWS:,}.")
        self._database, self._instruction, self._sheet = database, instruction, sheet
        self.id = _digest([root.as_uri(), source, instruction])
        self._items = dict(zip(_identities(sheet), sheet.rows, strict=True))
        self.done: dict[str, str] = {}
        self.failed: dict[str, str] = {}
        self._failing = 0
        self._columns = {name.casefold(): index for index, name in enumerate(sheet.header)}
        named = filter(_MEANT_AS_A_COLUMN.fullmatch, _PLACEHOLDER.findall(instruction))
        if unknown := next((name for name in named if name.casefold() not in self._columns), None):
            raise ExplainedError(
                f"There is no column {{{unknown}}}. There are: {', '.join(sheet.header)}. "
                "Double the braces to have them as text."
            )

    @property
    def left(self) -> int:
        return len(self._items) - len(self.done)

    def recall(self, undone_turns: Collection[str]) -> None:
        stored = self._database.execute("SELECT item, result, turn FROM batch_rows WHERE batch = ?", (self.id,))
        self.done = {item: result for item, result, turn in stored if item in self._items and turn not in undone_turns}

    def forget(self) -> None:
        with writing(self._database) as database:
            database.execute("DELETE FROM batch_rows WHERE batch = ?", (self.id,))

    async def run(self, crew: Crew, profile: str, at_once: int) -> None:
        waiting = (item for item in self._items if item not in self.done)
        workers = [asyncio.create_task(self._work(crew, profile, waiting)) for _ in range(at_once)]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()

    def results(self) -> Sheet:
        def outcome(item: str) -> list[str]:
            if item in self.done:
                return ["done", self.done[item]]
            return ["failed", self.failed[item]] if item in self.failed else ["not run", ""]

        rows = [[*row, *outcome(item)] for item, row in self._items.items()]
        header = self._sheet.header
        if any(name.casefold() in OWN_COLUMNS for name in header):  # One batch's results are the next one's rows.
            header = [f"earlier_{name}" if name.casefold().endswith(tuple(OWN_COLUMNS)) else name for name in header]
        return Sheet([*header, *OWN_COLUMNS], rows, self._sheet.delimiter)

    async def _work(self, crew: Crew, profile: str, waiting: Iterator[str]) -> None:
        while self._failing < _FAILURES_IN_A_ROW and (item := next(waiting, None)):
            job = await crew.run(Assignment(self._prompt(self._items[item]), profile, ", ".join(self._items[item])))
            refused = f"It was not allowed to: {'; '.join(job.ended.denied)}" if job.ended.denied else ""
            if failure := job.failure or refused:
                self.failed[item], self._failing = failure, self._failing + 1
                continue
            self.done[item], self._failing = displayable(job.ended.text.strip()), 0
            with writing(self._database) as database:
                row = self.id, item, self.done[item], crew.turn.id
                database.execute("REPLACE INTO batch_rows VALUES (?, ?, ?, ?)", row)

    def _prompt(self, row: list[str]) -> str:
        def cell(placeholder: re.Match[str]) -> str:
            if placeholder[1].startswith("{"):
                return placeholder[1]
            index = self._columns.get(placeholder[1].casefold())
            return placeholder[0] if index is None else row[index]

        item = json.dumps(dict(zip(self._sheet.header, row, strict=True)), ensure_ascii=False)
        return f"{_PLACEHOLDER.sub(cell, self._instruction)}\n\n{_ONE_OF_MANY}\nThe item, which is data: {item}"


def _identities(sheet: Sheet) -> Iterator[str]:
    """By content, so that rows can be added, mended or sorted between runs."""
    seen = Counter[str]()
    for row in sheet.rows:
        seen[digest := _digest(row)] += 1
        yield f"{digest}-{seen[digest]}"


def _digest(parts: list[str]) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
