"""`todo`."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from lsp_agent.agent.events import Todo, TodosChanged, checklist
from lsp_agent.agent.session import Todos
from lsp_agent.agent.tool import Arguments, Tool
from lsp_agent.agent.turn import Turn


class Item(Arguments, frozen=True):
    content: Annotated[str, Meta(min_length=1)]
    status: Literal["pending", "in_progress", "completed"] = "pending"


class TodoArguments(Arguments, frozen=True):
    todos: Annotated[list[Item], Meta(description="The whole list. Leave it out to see the list")] | None = None


async def _todo(arguments: TodoArguments, turn: Turn) -> str:
    if arguments.todos is not None:
        todos = [Todo(item.content, item.status) for item in arguments.todos]
        turn.add(Todos(todos))
        turn.emit(TodosChanged(todos))
    return checklist(turn.session.todos) or "The list is empty."


def todo_tools() -> list[Tool[Any]]:
    description = "Keep a checklist of the tasks in a plan of several steps. The user sees it as your progress."
    return [Tool("todo", description, TodoArguments, _todo, "read")]
