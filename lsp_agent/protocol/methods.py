"""The one table of the extension's methods."""

from typing import Literal, NamedTuple

from lsp_agent.protocol import messages
from lsp_agent.protocol.messages import Message


class Method(NamedTuple):
    name: str
    kind: Literal["request", "notification", "request to the editor"]
    params: type[Message]
    result: type[Message] | None = None


CHAT = Method("agent/chat", "request", messages.ChatParams, messages.TurnReference)
CODE_ACTION = Method("agent/codeAction", "request", messages.CodeActionParams, messages.TurnReference)
CANCEL = Method("agent/cancel", "request", messages.SessionParams)
UNDO = Method("agent/undo", "request", messages.UndoParams, messages.UndoResult)
STATUS = Method("agent/status", "request", messages.StatusParams, messages.StatusResult)
EVENT = Method("agent/event", "notification", messages.EventParams)
PATCH_PROGRESS = Method("agent/patchProgress", "notification", messages.PatchProgressParams)
ASK = Method("agent/ask", "request to the editor", messages.AskParams, messages.AskResult)
SAVE = Method("agent/save", "request to the editor", messages.SaveParams, messages.SaveResult)

METHODS = (CHAT, CODE_ACTION, CANCEL, UNDO, STATUS, EVENT, PATCH_PROGRESS, ASK, SAVE)
