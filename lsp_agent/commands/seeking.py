"""`/seek`: split a question before anything has been read, explore the parts side by side, and sum the reports up."""

import os
from collections import Counter
from functools import partial

from msgspec import Struct

from lsp_agent.agent.agent import Agent
from lsp_agent.agent.dialogue import Dialogue
from lsp_agent.agent.events import Notice
from lsp_agent.agent.forms import FormError, fill_in
from lsp_agent.agent.subagents import Assignment
from lsp_agent.agent.turn import Turn, inert, note
from lsp_agent.commands.host import CommandError, Host, Reply
from lsp_agent.models.messages import UserMessage
from lsp_agent.text.document import displayable

_MOST_PARTS = 6
_FOLDERS_NAMED = 60
_PLANNING = """\
Decide whether the user's last question splits into 2 to {most} parts, each of which someone who sees nothing else \
could investigate alone, in different files. It does not if one search would answer it, or if each step depends on \
the last. Answer only with JSON: {{"parts": [{{"title": "...", "question": "complete in itself"}}]}}, or \
{{"parts": [], "reason": "why it does not split"}}.
The project's folders, with their numbers of files: {folders}"""
_SYNTHESIS = """\
<context>Answer the user's question from those reports, in one account. Keep their path:line references. Say where \
they disagree or left something open, and look yourself only to settle that.</context>"""


class _Part(Struct):
    question: str
    title: str = ""


class _Split(Struct):
    parts: list[_Part]
    reason: str = ""


async def seek(host: Host, agent: Agent, argument: str) -> Reply:
    if not argument:
        raise CommandError("/seek takes a question, such as /seek Where is input validated, and where is it not?")
    return Reply("", chore=partial(_seek, host, displayable(argument)))


async def _seek(host: Host, question: str, turn: Turn, dialogue: Dialogue) -> None:
    turn.inbox.appendleft(UserMessage(question, own_length=len(question)))
    await turn.hear()
    try:
        request = _PLANNING.format(most=_MOST_PARTS, folders=inert(await _folders(host)))
        split = await fill_in(_Split, request, turn, dialogue)
    except FormError as error:
        split = _Split([], str(error))
    if len(parts := split.parts[:_MOST_PARTS]) < 2:
        turn.emit(Notice(f"That does not split, so it is answered in the usual way. {displayable(split.reason)}"))
        return
    turn.emit(Notice(f"Seeking in {len(parts)} parts. This buys thoroughness and spares the context; it is no faster."))
    crew = host.services.crew(turn)
    whole = f"It is one part of this question, and others have the rest: {question}"
    jobs = [crew.spawn(Assignment(f"{part.question}\n\n{whole}", "explore", part.title)) for part in parts]
    await crew.wait(jobs)
    turn.add(note(crew.as_note(jobs)), note(_SYNTHESIS))


async def _folders(host: Host) -> str:
    root = host.services.workspace.root
    listing, start = await host.services.search.files_on_disk(root), len(os.path.join(root, ""))
    folders = Counter("/".join(file[start:].split(os.sep)[:-1][:2]) or "." for file in listing.files)
    return ", ".join(f"{folder} ({files})" for folder, files in sorted(folders.most_common(_FOLDERS_NAMED)))
