"""What the database of a long-time user holds, written through the product's own classes."""

import random
import sqlite3
from pathlib import Path

from lsp_agent.agent.memory.store import Memories
from lsp_agent.agent.session import Session, new_id
from lsp_agent.models.messages import AssistantMessage, ToolCall, ToolResult, UserMessage
from lsp_agent.tasks.store import Tasks
from lsp_agent.tasks.task import Brief
from lsp_agent.tasks.timeline import Ended

RARE_WORD = "zeppelin"
"""Only in the oldest session, and the oldest memory."""
_WORDS = [f"word{number}" for number in range(5000)]
_STEPS_IN_A_TURN = 10
_USUAL_STEPS = 50


def fill_with_sessions(database: sqlite3.Connection, root: Path, sessions: int) -> None:
    """The latest has as many steps as there are sessions."""
    chance = random.Random(0)

    def text(length: int) -> str:
        return " ".join(chance.choices(_WORDS, k=length))

    for number, steps in enumerate([_USUAL_STEPS] * (sessions - 1) + [sessions]):
        session = Session(database, root)
        for _ in range(steps // _STEPS_IN_A_TURN):
            entries = [UserMessage(text(30) if number else f"{RARE_WORD} {text(30)}")]
            for call in (ToolCall(new_id(), "read", '{"file_path": "a"}') for _ in range(_STEPS_IN_A_TURN - 1)):
                entries += AssistantMessage(text(10), calls=(call,)), ToolResult(call.id, text(20) * 10)
            session.add(new_id(), *entries, AssistantMessage(text(100)))


def fill_with_memories(database: sqlite3.Connection, root: Path, count: int) -> None:
    memories = Memories(database, root)
    for name in [RARE_WORD, *_WORDS[: count - 1]]:
        memories.add(f"The {name} is kept in a module of its own.", "convention")


def fill_with_tasks(database: sqlite3.Connection, root: Path, count: int) -> None:
    tasks = Tasks(database)
    for number in range(count):
        tasks.record(tasks.add(root, Brief(f"Goal {number}", "true"), None, 0), Ended("done", "The gate passed."))
