"""An editor on the official SDK's client side."""

import asyncio
import contextlib
from pathlib import Path

import pytest
from acp import PROTOCOL_VERSION, RequestError, schema, spawn_agent_process

FILES = {"fs": {"readTextFile": True, "writeTextFile": True}}


class Client:
    """Like Zed, it shows text with LF endings and no BOM, and saves a file that it is told to write."""

    def __init__(self, project):
        self.project = project
        self.wire, self.asked, self.written = [], [], []
        self.buffers = {}
        self.answers = []
        """Each an option's id, a form's content, or a function that returns one."""
        self.saves, self.formats = True, lambda text: text
        self._heard = asyncio.Event()

    async def open(self, cwd=None, **more):
        return (
            await self.agent.new_session(cwd=str(cwd or self.project.root), **{"mcp_servers": [], **more})
        ).session_id

    async def say(self, session, *parts):
        blocks = [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts or ["Go."]]
        request = schema.PromptRequest.model_validate({"sessionId": session, "prompt": blocks})
        return (await self.agent.prompt(session_id=session, prompt=request.prompt)).stop_reason

    def updates(self, *kinds, session=None):
        """As they were on the wire."""
        sent = (message["params"] for message in self.wire if message.get("method") == "session/update")
        ours = (each["update"] for each in sent if session in (None, each["sessionId"]))
        return [update for update in ours if not kinds or update["sessionUpdate"] in kinds]

    def text(self, kind="agent_message_chunk", session=None):
        return "".join(update["content"]["text"] for update in self.updates(kind, session=session))

    async def until(self, happened):
        while not happened():
            self._heard.clear()
            await self._heard.wait()

    def observe(self, event):
        if event.direction == "incoming":
            self.wire.append(event.message)
            self._heard.set()

    async def session_update(self, **_):
        pass

    async def request_permission(self, tool_call, options, **_):
        self.asked.append((tool_call, {option.option_id: option.kind for option in options}))
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=await self._answer()))

    async def create_elicitation(self, message, mode, **_):
        self.asked.append((message, mode.requested_schema))
        return schema.AcceptElicitationResponse(content=await self._answer())

    async def read_text_file(self, path, **_):
        try:
            text = self.buffers[path] if path in self.buffers else Path(path).read_text("utf-8-sig", "replace")
        except OSError:
            raise RequestError.resource_not_found(path) from None
        return schema.ReadTextFileResponse(content=text)

    async def write_text_file(self, path, content, **_):
        self.written.append(Path(path).name)
        self.buffers[path] = self.formats(content)
        if self.saves:
            Path(path).write_text(self.buffers[path])
        await self.before_confirming()

    async def before_confirming(self):
        pass

    async def _answer(self):
        self._heard.set()
        answer = self.answers.pop(0)
        answer = answer() if callable(answer) else answer
        return await answer if asyncio.iscoroutine(answer) else answer


@pytest.fixture
async def connect(project):
    async with contextlib.AsyncExitStack() as stack:
        errors = stack.enter_context((project.home / "stderr").open("w+"))

        async def start(capabilities=FILES):
            client = Client(project)
            client.agent, client.process = await stack.enter_async_context(
                spawn_agent_process(
                    client,
                    project.program,
                    "acp",
                    env=project.environment,
                    cwd=project.home,
                    transport_kwargs={"stderr": errors.fileno(), "shutdown_timeout": 30},
                    observers=[client.observe],
                    use_unstable_protocol=True,
                )
            )
            client.greeting = await client.agent.initialize(
                protocol_version=PROTOCOL_VERSION,
                client_capabilities=schema.ClientCapabilities.model_validate(capabilities),
            )
            return client

        yield start
    assert (project.home / "stderr").read_text() == ""
