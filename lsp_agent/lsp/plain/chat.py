"""Chat for an editor without a plugin: keep its Markdown buffer current, and act on what is written there."""

import contextlib

from lsp_agent.agent import events
from lsp_agent.agent.events import Emitted
from lsp_agent.commands.actions import ACTIONS
from lsp_agent.commands.host import CommandError
from lsp_agent.commands.slash import is_slash_command
from lsp_agent.lsp.asking import Asker
from lsp_agent.lsp.chat import Chat
from lsp_agent.lsp.editor import EditorLink
from lsp_agent.lsp.offers import offer
from lsp_agent.lsp.plain.buffer import ChatBuffer
from lsp_agent.lsp.plain.page import ChatPage
from lsp_agent.lsp.reporting import activity_of
from lsp_agent.protocol import commands
from lsp_agent.protocol.messages import ChatParams, CodeActionParams, TurnReference
from lsp_agent.protocol.status import status_of
from lsp_agent.runtime.sessions import Sessions
from lsp_agent.system.wire import Json
from lsp_agent.text.document import Position
from lsp_agent.text.markdown import quoted
from lsp_agent.text.phrases import one_line

_WELCOME = (
    "Write above, and choose **Send** from the code actions.\n"
    "`/` lists the commands, and `@` mentions a file, a symbol or the diagnostics."
)


class PlainChat:
    def __init__(self, editor: EditorLink, sessions: Sessions, chat: Chat, asker: Asker) -> None:
        self._editor, self._sessions, self._chat, self._asker = editor, sessions, chat, asker
        self._page = ChatPage(editor.workspace.name)
        self._session: str | None = None
        self._activity = ""
        self._thought: list[str] = []
        sessions.services.reasoning.shown = editor.extended
        self.buffer = ChatBuffer(editor, self._markdown)
        asker.listeners.append(self.buffer.refresh)

    def take(self, emitted: Emitted) -> None:
        """The page shows one session: the last in which a turn began or a command was answered."""
        session, event = emitted.session_id, emitted.event
        begins = isinstance(event, events.TurnStarted) or (isinstance(event, events.TurnEnded) and not event.steps)
        if isinstance(event, events.Rewound) or (begins and session != self._session):
            self._session = session
            self._page.clear()
            for earlier in self._sessions.replay(self._sessions.agent(session)):
                self._write(earlier.turn_id, earlier.event)
        if session == self._session and not isinstance(event, events.Rewound):
            self._write(emitted.turn_id, event)
            self._activity = "" if begins else activity_of(event, self._editor.workspace) or self._activity
            self.buffer.refresh()

    async def send(self) -> None:
        """While a question waits, the message is its answer."""
        if not (text := self.buffer.draft).strip():
            raise CommandError("Write a message at the top of the chat first.")
        with self.buffer.sending(text):
            if self._asker.waiting and not is_slash_command(text):
                self._asker.answer_in_words(text)
            else:
                turn = await self._chat.chat(ChatParams(text=text, session_id=self._chat.current_id))
                self._page.said(turn.turn_id, text)
                self.buffer.refresh()

    async def code_action(self, params: CodeActionParams) -> TurnReference:
        """An action whose whole result is an answer opens the chat, first, so that no window comes as a surprise."""
        action = ACTIONS.get(params.action or "")
        if action and not action.edits and not (self._editor.extended or self.buffer.buffer):
            with contextlib.suppress(CommandError):  # The answer is a message too.
                await self.buffer.show(take_focus=False)
        return await self._chat.code_action(params)

    async def complete(self, params: Json) -> Json:
        document, encoding = self._editor.chats.read_or_empty(self._editor.chat_file), self._editor.encoding
        cursor = document.from_lsp(params["position"], encoding)
        start, found = await self._chat.completer.complete(typed := self.buffer.typed_before(cursor))
        span = document.lsp_range(Position(cursor.line, cursor.column - len(typed[start:])), cursor, encoding)
        items = [
            {"label": label, "detail": detail, "sortText": f"{place:03}", "textEdit": {"range": span, "newText": label}}
            for place, (label, detail) in enumerate(found)
        ]
        return {"isIncomplete": True, "items": items} if items else None

    def offers(self) -> list[Json]:
        """In the chat itself."""
        send = [offer("Send", commands.SEND, kind="quickfix")] if self.buffer.draft.strip() else []
        return send if self._sessions.working else [*send, offer("New session", commands.CHAT, "/clear")]

    def _write(self, turn_id: str, event: events.Event) -> None:
        """Reasoning that the user has asked to see is quoted once it is complete."""
        if isinstance(event, events.Reasoning):
            self._thought.append(event.text)
            return
        if thought := "".join(self._thought).strip():
            self._page.take(turn_id, events.Notice(thought))
        self._thought.clear()
        self._page.take(turn_id, event)

    def _markdown(self) -> str:
        agent, waiting = self._chat.current, self._asker.waiting
        status = status_of(self._sessions.services, agent)
        state = "waiting for you" if waiting else f"{one_line(self._activity) or 'working'}…" if status.turn_id else ""
        cost = "" if status.usage.cost_usd is None else f" · ${status.usage.cost_usd:.4f}"
        spent = f"{status.context_tokens:,} tokens{cost}" if status.context_tokens else ""
        summary = " · ".join(filter(None, [status.model.partition("/")[2], f"{status.mode} mode", state or spent]))
        problem = status.problem and quoted(status.problem)
        return "\n\n".join(
            filter(None, [summary, problem, self._page.markdown(waiting and waiting.question) or _WELCOME])
        )
