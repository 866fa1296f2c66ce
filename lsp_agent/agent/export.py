"""A whole session, compacted parts included, as Markdown for people or JSON for programs."""

from collections.abc import Iterator

import msgspec

from lsp_agent.agent.session import Answered, Aside, Session
from lsp_agent.agent.view import Compacted
from lsp_agent.models.keys import without_keys
from lsp_agent.models.messages import AssistantMessage, ToolCall, ToolResult, UserMessage, describe_usage
from lsp_agent.text.markdown import closed, code, fenced, quoted


def as_json(session: Session) -> str:
    whole = {
        "session_id": session.id,
        "title": session.title,
        "goal": session.goal,
        "usage": session.usage,
        "entries": [{"turn": turn, **msgspec.to_builtins(entry)} for turn, entry in session.history],
    }
    return without_keys(msgspec.json.encode(whole).decode())


def as_markdown(session: Session) -> str:
    about = f"Session {session.id}: {describe_usage(session.usage)}"
    blocks = [f"# {session.title}", about, session.goal and closed(f"Goal: {session.goal}"), *_blocks(session)]
    return without_keys("\n\n".join(filter(None, blocks)))


def _blocks(session: Session) -> Iterator[str]:
    calls: dict[str, ToolCall] = {}
    for _, entry in session.history:
        match entry:
            case UserMessage(note=False, own_words=said) | Answered(text=said):
                yield from ("## You", closed(said), "## Agent")
            case Aside(reply=str() as reply) if reply:
                yield from ("## You", closed(entry.title), "## Agent", closed(reply))
            case UserMessage() if entry.text.startswith("<check"):
                yield fenced(entry.text)
            case AssistantMessage():
                calls = {call.id: call for call in entry.calls}
                yield closed(entry.text.strip())
            case ToolResult() if call := calls.get(entry.call_id):
                yield from (code(call.name), fenced(call.arguments, "json"), fenced(entry.text))
            case Compacted() if entry.cause != "trimmed":
                yield quoted(f"The conversation was compacted here.\n\n{entry.summary}".strip())
