"""`/batch [--out FILE] [--agent PROFILE] [--again] SOURCE INSTRUCTION`. Options can also follow the source."""

import asyncio
import contextlib
import re
from collections.abc import Awaitable
from functools import partial
from pathlib import Path

from msgspec import Struct

from lsp_agent.agent.agent import Agent
from lsp_agent.agent.dialogue import Dialogue
from lsp_agent.agent.events import Notice
from lsp_agent.agent.session import Aside
from lsp_agent.agent.turn import Turn, inert, note
from lsp_agent.commands.host import CommandError, Host, Reply
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.locks import try_lock
from lsp_agent.system.paths import state_folder
from lsp_agent.tasks.batches import OWN_COLUMNS, Batch
from lsp_agent.text.document import Document, displayable
from lsp_agent.text.phrases import count
from lsp_agent.text.sheets import Sheet, SheetError, read_sheet, write_sheet
from lsp_agent.tools.whole_files import WholeFiles

_USAGE = "/batch takes a CSV file or a glob, and what to do for each row or file: /batch bugs.csv Reproduce {title}"
_WORD = r'("[^"\n]+"|\S+)'
_OPTION = re.compile(rf"--(?:(again)|(out|agent)[ =]+{_WORD})\s+")
_SOURCE = re.compile(rf"(?!--)@?{_WORD}\s+")
_SHEETS = (".csv", ".tsv")
_SECONDS_TO_WRITE = 5


class _Order(Struct):
    source: str
    instruction: str
    out: str = ""
    agent: str = "general"
    again: str = ""

    @property
    def title(self) -> str:
        return f"/batch {self.source} {self.instruction}"

    @property
    def is_sheet(self) -> bool:
        return self.source.lower().endswith(_SHEETS) and "*" not in self.source

    @property
    def results(self) -> str:
        """It keeps the source's suffix, as a spreadsheet looks for tabs only in a .tsv file."""
        return self.out or (f"{self.source[:-4]}.results{self.source[-4:]}" if self.is_sheet else "batch.results.csv")


async def batch(host: Host, agent: Agent, argument: str) -> Reply:
    before, rest = _take_options(displayable(argument))
    source = _SOURCE.match(rest)
    after, instruction = _take_options(rest[source.end() :] if source else "")
    if not source or not instruction or instruction.startswith("--"):
        raise CommandError(_USAGE)
    return Reply("", chore=partial(_run, host, _Order(source[1].strip('"'), instruction, **before | after)))


def _take_options(text: str) -> tuple[dict[str, str], str]:
    options = {}
    while option := _OPTION.match(text):
        options[option[1] or option[2]], text = (option[3] or "yes").strip('"'), text[option.end() :]
    return options, text


async def _run(host: Host, order: _Order, turn: Turn, dialogue: Dialogue) -> str:
    services, workspace = host.services, host.services.workspace
    if turn.mode == "plan":
        raise CommandError("Plan mode writes no results. Switch with /mode; --agent explore keeps a batch to reading.")
    await turn.screen(order.instruction)
    files, out = WholeFiles(services.effects(turn)), workspace.resolve(order.results)
    _refuse_to_overwrite(workspace.read(out), order.results)
    sheet = await (_sheet(files, order.source) if order.is_sheet else _files(host, order.source, out))
    if not sheet.rows:
        empty = "has no rows" if order.is_sheet else "matches no file"
        raise CommandError(f"There is nothing to do: {order.source} {empty}.")
    work = Batch(services.database, workspace.root, order.source, order.instruction, sheet)
    if (lock := try_lock(state_folder() / "locks" / work.id)) is None:
        raise CommandError("This batch is running elsewhere.")

    async def write_results() -> str:
        _refuse_to_overwrite(workspace.read(out), order.results)
        await files.write(order.results, _as_csv(work))
        told = f"{len(work.done)} of {count(len(sheet.rows), 'item')} done. The results are in {order.results}."
        turn.add(Aside(order.title, told + earlier))
        turn.add(note(f"<context>The user ran /batch on {inert(order.source)}. {inert(told)}</context>"))
        return told + earlier

    with contextlib.closing(lock):
        if not order.again:
            work.recall({author.turn for author in services.undo.journal.authors(None, undoing=True)})
        turn.add(Aside(order.title, ""))
        earlier = f" {len(work.done)} had been done before; --again starts afresh." if work.done else ""
        if to_do := work.left:
            await files.permit_writing(order.results, _as_csv(work))
            if order.again:
                work.forget()
            turn.emit(Notice(f"{count(to_do, 'item')} to do. If it stops, the same command goes on.{earlier}"))
            try:
                await work.run(services.crew(turn), order.agent, dialogue.settings.max_subagents)
            except asyncio.CancelledError:
                if work.left < to_do:
                    turn.emit(Notice(await _despite_cancellation(write_results())))
                raise
        told = await write_results()
    if work.left:
        failure = [*work.failed.values()][-1]
        raise CommandError(f"{told} The same command tries the rest again. One failed so: {failure}")
    return told


async def _despite_cancellation(writing: Awaitable[str]) -> str:
    """A hook can make the write ask again, and a cancellation must not wait for an answer."""
    try:
        return await asyncio.wait_for(writing, _SECONDS_TO_WRITE)
    except (ExplainedError, TimeoutError) as error:
        return f"The results so far are stored, but were not written. {error}".strip()


def _as_csv(work: Batch) -> bytes:
    return write_sheet(work.results()).encode(errors="replace")


async def _sheet(files: WholeFiles, name: str) -> Sheet:
    try:
        return read_sheet(await files.read_text(name))
    except UnicodeDecodeError:
        raise CommandError(f'{name} is not UTF-8. Save it as "CSV UTF-8".') from None
    except SheetError as error:
        raise CommandError(f"{name}: {error}") from None


async def _files(host: Host, pattern: str, out: Path) -> Sheet:
    workspace = host.services.workspace
    found = map(Path, (await host.services.search.glob(workspace.root, pattern)).files)
    return Sheet(["file"], [[workspace.name(path)] for path in found if path != out and not workspace.withholds(path)])


def _refuse_to_overwrite(existing: Document | None, name: str) -> None:
    """Only earlier results are overwritten, and not once the user has added a column after ours."""
    heading = existing.plain_lines[0] if existing and existing.plain.strip() else OWN_COLUMNS[-1]
    if not heading.rstrip('"').endswith(OWN_COLUMNS[-1]):
        raise CommandError(f"{name} holds something other than a batch's results. Name another file with --out.")
