"""A session's line to its model, in one role."""

from collections.abc import Callable, Sequence

import msgspec

from lsp_agent.agent.role import Role
from lsp_agent.agent.session import Epoch, Session
from lsp_agent.agent.view import View
from lsp_agent.config.settings import Settings
from lsp_agent.models.conversation import Conversation
from lsp_agent.models.messages import Delta, Failure, Message, Response
from lsp_agent.models.providers import Endpoint, choose_endpoint
from lsp_agent.system.http import Http

# The session can do without the answer to a question on the side.
_RETRIES_ASIDE = 2


class Dialogue:
    def __init__(self, session: Session, http: Http, role: Role) -> None:
        self._session, self.http, self.role = session, http, role
        self.settings, self.tools = role.settings, role.tools
        self.endpoint = choose_endpoint(self.settings)
        self._schemas = [tool.schema for tool in self.tools.prompted]
        schemas = msgspec.json.encode(self._schemas).decode()
        self.epoch = Epoch(self.endpoint.name, self.settings.effort, role.prompt, schemas)
        self._open: tuple[View, Conversation] | None = None

    async def respond(self, show: Callable[[Delta], None]) -> Response | Failure:
        if self._open is None or self._open[0] is not self._session.view:
            self._open = self._session.view, self._conversation(self.endpoint, self.settings)
        view, conversation = self._open
        for message in view.messages[conversation.length :]:
            conversation.append(message)
        return await conversation.respond(show)

    async def aside(self, endpoint: Endpoint, messages: Sequence[Message], max_output: int) -> Response | Failure:
        """A request that is no part of the session, but has its prompt and tools, and so can use its cache."""
        retries = min(self.settings.max_retries, _RETRIES_ASIDE)
        conversation = self._conversation(endpoint, msgspec.structs.replace(self.settings, max_retries=retries))
        for message in messages:
            conversation.append(message)
        return await conversation.respond(lambda delta: None, max_output=max_output)

    def _conversation(self, endpoint: Endpoint, settings: Settings) -> Conversation:
        return Conversation(self.http, endpoint, settings, self.role.prompt, self._schemas)
