"""Put the guard's and the model's questions to the client."""

import asyncio
import contextlib

from acp import RequestError, schema
from pydantic import ValidationError

from lsp_agent.acp.blocks import Content, diffs, markdown
from lsp_agent.acp.link import Link
from lsp_agent.acp.narration import KINDS
from lsp_agent.agent.session import new_id
from lsp_agent.guard.questions import Answer, Option, Origin, Question
from lsp_agent.protocol.events import sub_agents_mark
from lsp_agent.text.document import displayable
from lsp_agent.text.markdown import code, fenced

# A permission request has buttons only.
_IN_THE_CHAT = Option("chat", "I will answer in my next message")
_OPTION_KINDS: dict[str, schema.PermissionOptionKind] = {
    "reject": "reject_once",
    "always": "allow_always",
    "allowEdits": "allow_always",
    _IN_THE_CHAT.id: "reject_once",
}
_REJECT = Answer("reject")


class Asker:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._waiting: set[asyncio.Task[Answer]] = set()

    async def ask(self, question: Question, origin: Origin) -> Answer | None:
        self._waiting.add(asking := asyncio.create_task(self._ask(question, origin)))
        try:
            await asyncio.wait([asking])
            return _REJECT if asking.cancelled() else asking.result()
        except (RequestError, ValidationError, ConnectionError):
            return None
        finally:
            asking.cancel()
            self._waiting.discard(asking)

    def withdraw(self) -> None:
        """Some are asked by work that a cancellation waits for."""
        for asking in self._waiting:
            asking.cancel()

    async def _ask(self, question: Question, origin: Origin) -> Answer:
        link = self._link
        is_open = question.kind == "question" and "allow" not in dict(question.options)
        await link.flush()
        if is_open and link.capabilities.elicitation and link.capabilities.elicitation.form is not None:
            with contextlib.suppress(RequestError):
                return await self._elicit(question, origin)
        options = (*question.options, _IN_THE_CHAT) if is_open else question.options
        if origin.call_id in link.running:
            choice = await self._choose(question, options, origin.call_id)
        else:
            choice = await self._choose_apart(question, options)
        return Answer("", _IN_THE_CHAT.label) if choice == _IN_THE_CHAT else Answer(choice.id) if choice else _REJECT

    async def _choose_apart(self, question: Question, options: tuple[Option, ...]) -> Option | None:
        """The protocol asks only about calls, so one stands in for the question."""
        call_id, choice = f"question-{new_id()}", None
        self._link.send(schema.ToolCallStart(tool_call_id=call_id, title=displayable(question.title), status="pending"))
        await self._link.flush()
        try:
            choice = await self._choose(question, options, call_id)
        finally:
            agreed = choice is not None and choice.id != "reject"
            self._link.send(schema.ToolCallProgress(tool_call_id=call_id, status="completed" if agreed else "failed"))
        return choice

    async def _choose(self, question: Question, options: tuple[Option, ...], call_id: str) -> Option | None:
        link = self._link
        call = schema.ToolCallUpdate(
            tool_call_id=call_id,
            title=sub_agents_mark(link.running.get(call_id, "")) + displayable(question.title),
            kind=KINDS.get(question.tool),
            content=self._content(question),
            locations=[schema.ToolCallLocation(path=link.spell(path)) for path in question.paths],
        )
        offered = [
            schema.PermissionOption(option_id=name, name=displayable(label), kind=_OPTION_KINDS.get(name, "allow_once"))
            for name, label in options
        ]
        outcome = (await link.client.request_permission(link.session_id, call, offered)).outcome
        chosen = outcome.option_id if isinstance(outcome, schema.AllowedOutcome) else None
        return next((option for option in options if option.id == chosen), None)

    def _content(self, question: Question) -> list[Content]:
        link, detail, language = self._link, question.detail, question.language
        changes, _ = diffs(detail if language == "diff" else "", lambda name: link.spell(link.root / name))
        shown = changes or markdown(detail if language == "markdown" else detail and fenced(detail, language))
        # What has no lines to show, such as deleting an empty file, must be seen all the same.
        files = markdown(
            ", ".join(code(link.spell(path)) for path in question.paths) if len(question.paths) > 1 else ""
        )
        return [*markdown(question.reason and code(question.reason)), *files, *shown]

    async def _elicit(self, question: Question, origin: Origin) -> Answer:
        choices = [schema.EnumOption(const=name, title=label) for name, label in question.options]
        fields = {"choice": schema.ElicitationStringPropertySchema(title="Choice", one_of=choices)} if choices else {}
        fields["words"] = schema.ElicitationStringPropertySchema(title="In your own words")
        form = schema.ElicitationFormSessionMode(
            session_id=self._link.session_id,
            tool_call_id=origin.call_id if origin.call_id in self._link.running else None,
            requested_schema=schema.ElicitationSchema(type="object", properties={**fields}),
        )
        response = await self._link.client.create_elicitation(question.title, form)
        filled = (isinstance(response, schema.AcceptElicitationResponse) and response.content) or {}
        return Answer(str(filled.get("choice", "")), str(filled.get("words", "")))
