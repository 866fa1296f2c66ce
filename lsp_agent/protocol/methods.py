"""The one table of the extension's methods."""

from typing import Literal, NamedTuple

from lsp_agent.protocol import events, messages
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
COMPLETE = Method("agent/complete", "request", messages.Text, messages.CompleteResult)
SESSIONS = Method("agent/session/list", "request", messages.NoParams, messages.SessionList)
HISTORY = Method("agent/session/history", "request", messages.SessionParams, messages.History)
HUNKS = Method("agent/review/list", "request", messages.NoParams, messages.ReviewList)
ACCEPT = Method("agent/review/accept", "request", messages.HunkChoice, messages.Text)
REJECT = Method("agent/review/reject", "request", messages.HunkChoice, messages.Text)
COMMENT = Method("agent/review/comment", "request", messages.CommentParams, messages.TurnReference)
ORIGINAL = Method("agent/review/original", "request", messages.DocumentIdentifier, messages.Text)
EVENT = Method(events.EVENT, "notification", messages.EventParams)
PATCH_PROGRESS = Method(events.PATCH_PROGRESS, "notification", messages.PatchProgressParams)
REVIEW_CHANGED = Method("agent/review/changed", "notification", messages.ReviewFile)
FOLLOWED = Method("agent/session/followed", "notification", messages.Followed)
ASK = Method("agent/ask", "request to the editor", messages.AskParams, messages.AskResult)
SAVE = Method("agent/save", "request to the editor", messages.SaveParams, messages.SaveResult)

METHODS = (
    *(CHAT, CODE_ACTION, CANCEL, UNDO, STATUS, COMPLETE, SESSIONS, HISTORY),
    *(HUNKS, ACCEPT, REJECT, COMMENT, ORIGINAL),
    *(EVENT, PATCH_PROGRESS, REVIEW_CHANGED, FOLLOWED, ASK, SAVE),
)
