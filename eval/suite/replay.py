"""Play a task's reference solution through the scripted model. This measures the harness: no model solves anything."""

import json
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby

from msgspec.structs import replace

from eval.speed.agents import Agent
from eval.suite.arms import Arm
from eval.suite.provider import USUAL_WINDOW, Provider, endpoint_of
from eval.suite.task import Task
from lsp_agent.models.keys import Key
from tests.rig.chat_messages import text_of, tools_of
from tests.rig.scripted_model import Call, Request, ScriptedModel

_PART = "Report on this file: "
_MOST_PARTS = 3
_MOST_REQUESTS = 1000


@contextmanager
def replaying(task: Task, agent: Agent, arm: Arm, name: str) -> Iterator[tuple[Provider, ScriptedModel]]:
    """It stands in for the model of that name: it is spoken to in that one's format, and priced as that."""
    with agent.model() as model:
        model.script(*[_Player(task, agent, arm).answer] * _MOST_REQUESTS)
        endpoint = replace(endpoint_of(name, model.base_url, None, agent.format), key=Key("the script", model.key))
        yield Provider(endpoint, endpoint.traits.context_window or USUAL_WINDOW), model


def count_restarts(requests: list[Request]) -> int:
    """Requests that do not extend the one that their last reply answered, in whatever order sub-agents asked."""
    seen, restarts = set(), 0
    for request in requests:
        tools, messages = tools_of(request.body), request.messages
        replied = max((index for index, message in enumerate(messages) if message["role"] == "assistant"), default=0)
        restarts += json.dumps([tools, messages[:replied]]) not in seen
        seen.add(json.dumps([tools, messages]))
    return restarts


class _Player:
    def __init__(self, task: Task, agent: Agent, arm: Arm) -> None:
        self._agent = agent
        sources = [name for name, text in task.fixture.items() if task.language.is_source(name) and task.search in text]
        self._steps: deque[Call | list[Call] | str] = deque()
        if arm.seeks(task):
            self._steps.append(json.dumps({"parts": [{"question": _PART + name} for name in sources[:_MOST_PARTS]]}))
        elif task.search:
            self._steps.append(agent.grep(task.search))
            self._steps += [list(map(agent.read, sources))] if task.answer else []
        for name, edits in groupby(task.solution, lambda edit: edit.file):
            self._steps += [agent.read(name)] if name in task.fixture else []
            self._steps += [
                agent.write(name, edit.new) if edit.old is None else agent.edit(name, edit.old, edit.new)
                for edit in edits
            ]
            self._steps += [agent.bash(task.language.checker)] if arm.checker else []
        self._steps.append(agent.bash("git status --short"))

    def answer(self, request: Request) -> Call | list[Call] | str:
        if self._agent.compaction_words.encode() in request.raw:
            return "The files so far are done. The rest come next, in the same way."
        if not tools_of(request.body):
            return "A title"
        for text in (text_of(message) for message in request.messages if message["role"] == "user"):
            if text.startswith(_PART):
                return "I have read it." if request.results else self._agent.read(text.removeprefix(_PART).split()[0])
        return self._steps.popleft() if self._steps else "Done."
