"""Show a turn in the editor: notifications for one that knows the extension, plain LSP for any."""

import asyncio

import msgspec

from lsp_agent.agent import events
from lsp_agent.agent.events import Emitted, Notice
from lsp_agent.lsp.editor import EditorLink
from lsp_agent.protocol.events import EventEncoder, as_notification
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
        if editor.extended and event != events.Reasoning(""):
            editor.connection.notify(*as_notification(self._encoder.encode(emitted)))
        if isinstance(event, events.TurnStarted) and editor.can("window.workDoneProgress"):
            self._bars[emitted.turn_id] = _ProgressBar(editor, emitted.turn_id)
        elif isinstance(event, events.TurnEnded) and emitted.turn_id in self._bars:
            self._bars.pop(emitted.turn_id).end(event.status)
        elif bar := self._bars.get(emitted.turn_id):
            bar.report(
                activity_of(event, editor.workspace),
                hurried=isinstance(event, events.PatchProgress) and event.state == "streaming",
            )
        # Last, as Helix shows progress and messages in one place.
        if not editor.extended:
            self._tell(emitted.turn_id, event)

    def waiting(self, turn_id: str | None) -> None:
        """Show that this turn waits for an answer. None means that no turn does."""
        for turn, bar in self._bars.items():
            bar.report("waiting for you" if turn == turn_id else "working", hurried=False)

    def _tell(self, turn_id: str, event: events.Event) -> None:
        """One message for the whole turn, notices first, as some editors show only the start of the last message."""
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
        case events.Compacting():
            return "compacting"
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
        self._latest: str | None = None
        self._resting: asyncio.Handle | None = None
        self._connection.request("window/workDoneProgress/create", {"token": token}).add_done_callback(self._agreed)

    def report(self, message: str | None, *, hurried: bool) -> None:
        """Of hurried reports, the first is sent at once, and then the latest after each rest."""
        self._latest = message or self._latest
        if self._latest != self._shown and not (hurried and self._resting):
            self._shown = self._latest
            self._send({"kind": "report", "message": self._shown})
            if hurried:
                self._resting = asyncio.get_running_loop().call_later(_STREAMING_REPORT_SECONDS, self._rested)

    def end(self, status: str) -> None:
        self._latest = self._shown
        self._send({"kind": "end", "message": status})

    def _rested(self) -> None:
        self._resting = None
        self.report(None, hurried=True)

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
