"""Show a turn in the editor: notifications for one that knows the extension, plain LSP for any."""

import asyncio
import time

import msgspec

from lsp_agent.agent import events
from lsp_agent.agent.events import Emitted, Notice
from lsp_agent.lsp.editor import EditorLink
from lsp_agent.protocol import methods
from lsp_agent.protocol.events import EventEncoder
from lsp_agent.system.wire import Json
from lsp_agent.workspace.files import Workspace

_STREAMING_REPORT_SECONDS = 0.1


class Reporter:
    def __init__(self, editor: EditorLink) -> None:
        self._editor = editor
        self._encoder = EventEncoder(editor.uri_of)
        self._bars: dict[str, _ProgressBar] = {}
        self._notices: dict[str, list[str]] = {}

    def __call__(self, emitted: Emitted) -> None:
        editor, event = self._editor, emitted.event
        if editor.extended:
            params = self._encoder.encode(emitted)
            if isinstance(event, events.PatchProgress):
                del params["type"]
            editor.connection.notify((methods.EVENT if "type" in params else methods.PATCH_PROGRESS).name, params)
        else:
            self._tell(emitted.turn_id, event)
        if isinstance(event, events.TurnStarted) and editor.can("window.workDoneProgress"):
            self._bars[emitted.turn_id] = _ProgressBar(editor, emitted.turn_id)
        elif isinstance(event, events.TurnEnded) and emitted.turn_id in self._bars:
            self._bars.pop(emitted.turn_id).end(event.status)
        elif bar := self._bars.get(emitted.turn_id):
            bar.report(
                activity_of(event, editor.workspace),
                hurried=isinstance(event, events.PatchProgress) and event.state == "streaming",
            )

    def waiting(self, turn_id: str | None) -> None:
        """With None, the question has been answered."""
        for turn, bar in self._bars.items():
            bar.report("waiting for you" if turn == turn_id else "working", hurried=False)

    def _tell(self, turn_id: str, event: events.Event) -> None:
        """One message for the whole turn, with what to do first: some editors show only the start of the last."""
        if isinstance(event, Notice):
            self._notices.setdefault(turn_id, []).append(event.text)
        elif isinstance(event, events.TurnEnded):
            said = "Cancelled." if event.status == "cancelled" else event.error or event.text
            message = "\n".join(filter(None, [*self._notices.pop(turn_id, ()), said.strip()]))
            self._editor.show("error" if event.error else "info", message or "Done.")


def activity_of(event: events.Event, workspace: Workspace) -> str | None:
    match event:
        case events.ToolStarted():
            return event.title
        case events.PatchProgress():
            return f"{workspace.name(event.path)} +{event.added} -{event.removed}"
        case events.Checked():
            return f"check: {event.status}"
        case events.HookStarted():
            return event.text
        case events.Retrying():
            return f"retrying: {event.reason}"
        case events.Reasoning():
            return "thinking"
        case events.Text():
            return "answering"
    return None


class _ProgressBar:
    """A token may be used only once the editor has agreed to it, so reports wait for that."""

    def __init__(self, editor: EditorLink, token: str) -> None:
        self._connection, self._token = editor.connection, token
        self._held: list[Json] | None = [{"kind": "begin", "title": "lsp-agent", "cancellable": True}]
        self._shown: str | None = None
        self._shown_at = 0.0
        self._connection.request("window/workDoneProgress/create", {"token": token}).add_done_callback(self._agreed)

    def report(self, message: str | None, *, hurried: bool) -> None:
        now = time.monotonic()
        if message not in (None, self._shown) and not (hurried and now < self._shown_at + _STREAMING_REPORT_SECONDS):
            self._shown, self._shown_at = message, now if hurried else 0.0
            self._send({"kind": "report", "message": message})

    def end(self, status: str) -> None:
        self._send({"kind": "end", "message": status})

    def _agreed(self, answer: "asyncio.Future[msgspec.Raw]") -> None:
        if not answer.cancelled() and not answer.exception():
            held, self._held = self._held or [], None
            for value in held:
                self._send(value)

    def _send(self, value: Json) -> None:
        if self._held is None:
            self._connection.notify("$/progress", {"token": self._token, "value": value})
        else:
            self._held.append(value)
