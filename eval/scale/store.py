"""A store of sessions, written through the product's own classes."""

import contextlib
import os
import random
from pathlib import Path
from unittest import mock

from lsp_agent.agent.session import Session, new_id
from lsp_agent.models.messages import AssistantMessage, ToolCall, ToolResult, UserMessage
from lsp_agent.system.database import open_database

RARE_WORD = "zeppelin"
"""Only in the first session."""
_STEPS_IN_A_TURN = 10
_USUAL_STEPS = 50


def fill_store(state: Path, root: Path, sessions: int) -> None:
    """The latest has as many steps as there are sessions."""
    chance, words = random.Random(0), [f"word{number}" for number in range(5000)]

    def text(length: int) -> str:
        return " ".join(chance.choices(words, k=length))

    with mock.patch.dict(os.environ, LSP_AGENT_HOME=str(state)), contextlib.closing(open_database()) as database:
        for number, steps in enumerate([_USUAL_STEPS] * (sessions - 1) + [sessions]):
            session = Session(database, root)
            for _ in range(steps // _STEPS_IN_A_TURN):
                entries = [UserMessage(text(30) if number else f"{RARE_WORD} {text(30)}")]
                for call in (ToolCall(new_id(), "read", '{"file_path": "a"}') for _ in range(_STEPS_IN_A_TURN - 1)):
                    entries += AssistantMessage(text(10), calls=(call,)), ToolResult(call.id, text(20) * 10)
                session.add(new_id(), *entries, AssistantMessage(text(100)))
