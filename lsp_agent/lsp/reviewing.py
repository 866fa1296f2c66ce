"""Hunk review in the editor: as notifications for a plugin, and as diagnostics and code actions for any other."""

import asyncio
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from lsp_agent.commands.host import Reply
from lsp_agent.commands.places import write_place
from lsp_agent.commands.reviewing import TURN, accept_hunks, comment_context, hunks_at, reject_hunks, require, size_of
from lsp_agent.lsp.chat import Chat
from lsp_agent.lsp.editor import INFORMATION, EditorLink, file_of
from lsp_agent.lsp.offers import Spot, offer
from lsp_agent.lsp.publishing import Publisher
from lsp_agent.protocol import commands, messages, methods
from lsp_agent.protocol.messages import HunkChoice, Text
from lsp_agent.runtime.sessions import Sessions
from lsp_agent.system.wire import Json
from lsp_agent.workspace.review import Pending

# Editors move their own marks as the user types, so ours need not follow each key.
_TYPING_SECONDS = 0.1
_LINES_SHOWN = 8
_LINE_SHOWN = 200
_MARKS_SHOWN = 200


class Reviewing:
    def __init__(self, editor: EditorLink, sessions: Sessions, chat: Chat, publisher: Publisher) -> None:
        self._editor, self._sessions, self._chat, self._publisher = editor, sessions, chat, publisher
        self._review = sessions.services.review
        self._due: dict[Path, asyncio.Handle] = {}
        self._review.listeners.append(self._changed)
        if not editor.extended:
            publisher.markers.append(self._marks)

    async def files(self, params: messages.NoParams) -> messages.ReviewList:
        by_file = groupby(self._review.hunks(), key=lambda hunk: hunk.path)
        return messages.ReviewList(files=[self._file(path, list(hunks)) for path, hunks in by_file])

    async def accept(self, params: HunkChoice) -> Text:
        return self.told(accept_hunks(self._sessions, self._chosen(params)))

    async def reject(self, params: HunkChoice) -> Text:
        return self.told(await reject_hunks(self._sessions, self._chosen(params)))

    async def comment(self, params: messages.CommentParams) -> messages.TurnReference:
        hunks = require(self._chosen(params))
        agent = await self._chat.agent(hunks[-1].mark.label.author.session)
        turn_id = self._sessions.ask(agent, params.text, [comment_context(self._sessions, hunks)])
        return self._chat.answering(agent, turn_id)

    async def original(self, params: messages.DocumentIdentifier) -> Text:
        return Text(text=self._review.original(file_of(params.uri)).text)

    def told(self, reply: Reply) -> Text:
        return Text(text="\n".join([reply.text, *self._sessions.services.advice(reply.changed)]))

    def offers(self, spot: Spot) -> list[Json]:
        """A wider choice is left out where it would be the same hunks."""
        if (self._editor.extended and not spot.invoked) or not (in_file := self._review.hunks(spot.path)):
            return []
        here = hunks_at(in_file, spot.selection.lines)[:1]
        turn = (here or in_file)[-1].mark.label.author.turn
        name, scopes = self._editor.workspace.name(spot.path), []
        if here:
            line = range(here[0].mark.start, here[0].mark.start + 1)
            scopes.append(("this hunk", here, HunkChoice(hunk_id=here[0].mark.label.id), write_place(name, line)))
        if in_file != here:
            scopes.append(
                ("this file's hunks", in_file, HunkChoice(uri=self._editor.uri_of(spot.path)), write_place(name))
            )
        if (in_turn := self._review.hunks(turn=turn)) not in (here, in_file):
            scopes.append(("the turn's hunks", in_turn, HunkChoice(turn_id=turn), f"{TURN}{turn}"))
        offers = []
        for what, hunks, choice, place in scopes:
            what += f" ({len(hunks)})" if hunks is not here else ""
            offers.append(
                offer(f"Accept {what}", commands.REQUEST, methods.ACCEPT.name, choice.wire(), kind="quickfix")
            )
            if not all(hunk.mark.touched for hunk in hunks):
                reject = (methods.REJECT.name, choice.wire())
                offers.append(offer(f"Reject {what}", commands.REQUEST, *reject, kind="quickfix"))
            if not self._editor.extended:
                offers.append(offer(f"Comment on {what}", commands.OPEN, f"/comment {place} ", kind="quickfix"))
        return offers

    def _chosen(self, choice: HunkChoice) -> list[Pending]:
        hunks = self._review.hunks(None if choice.uri is None else file_of(choice.uri), turn=choice.turn_id)
        return [hunk for hunk in hunks if choice.hunk_id in (None, hunk.mark.label.id)]

    def _changed(self, path: Path, at_once: bool) -> None:
        if at_once:
            self._send(path)
        elif path not in self._due:
            self._due[path] = asyncio.get_running_loop().call_later(_TYPING_SECONDS, self._send, path)

    def _send(self, path: Path) -> None:
        if due := self._due.pop(path, None):
            due.cancel()
        if self._editor.extended:
            file = self._file(path, self._review.hunks(path))
            self._editor.connection.notify(methods.REVIEW_CHANGED.name, file)
        else:
            self._publisher.refresh(path)

    def _file(self, path: Path, hunks: Sequence[Pending]) -> Json:
        """A `ReviewFile` as it is sent. To make a model of each of thousands of hunks would hold up the editor."""
        buffer = self._editor.workspace.buffers.get(path)
        return {
            "uri": self._editor.uri_of(path),
            "version": buffer.version if buffer else None,
            "state": self._review.state(path),
            "hunks": [
                {
                    "id": mark.label.id,
                    "turnId": mark.label.author.turn,
                    "line": mark.start,
                    "count": mark.end - mark.start,
                    "removed": mark.removed.plain_lines,
                    "touched": mark.touched,
                }
                for _, mark in hunks
            ],
        }

    def _marks(self, path: Path) -> list[Json]:
        if not (hunks := self._review.hunks(path)[:_MARKS_SHOWN]):
            return []
        text, state = self._editor.workspace.read_or_empty(path), self._review.state(path)
        return [
            self._editor.mark(text, range(hunk.mark.start, hunk.mark.end), INFORMATION, _told_of(hunk, state))
            for hunk in hunks
        ]


def _told_of(hunk: Pending, state: str) -> str:
    removed = hunk.mark.removed.plain_lines
    was = [f"- {line[:_LINE_SHOWN]}" for line in removed[:_LINES_SHOWN]]
    return "\n".join([f"The agent {state} this {size_of(hunk)}", *was, *["..."] * (len(removed) > len(was))])
