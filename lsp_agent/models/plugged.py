"""What plugins add to talking with a model. Like their modules, it holds for the whole process."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from msgspec import Struct

from lsp_agent.models.keys import Key
from lsp_agent.models.messages import Failure, Response
from lsp_agent.models.table import Provider
from lsp_agent.system.errors import ExplainedError

if TYPE_CHECKING:
    from lsp_agent.models.providers import Endpoint

Send = Callable[["Endpoint", bytes], Awaitable[Response | Failure]]


class Plugged(Struct):
    providers: dict[str, Provider] = {}
    keys: dict[str, Key] = {}
    before_request: list[Callable[["Endpoint", bytes], Awaitable[tuple["Endpoint", bytes]]]] = []
    after_response: list[Callable[["Endpoint", Response], Awaitable[None]]] = []
    broken: list[str] = []
    """Why each plugin that is not loaded is not. What it would have added is unknown."""

    def become(self, parts: list["Plugged"], broken: list[str]) -> None:
        """Of two with one name, the first counts."""
        self.broken = broken
        self.providers = {name: row for part in reversed(parts) for name, row in part.providers.items()}
        self.keys = {name: key for part in reversed(parts) for name, key in part.keys.items()}
        self.before_request = [step for part in parts for step in part.before_request]
        self.after_response = [step for part in parts for step in part.after_response]

    async def around(self, send: Send, endpoint: "Endpoint", body: bytes) -> Response | Failure:
        try:
            for before in self.before_request:
                endpoint, body = await before(endpoint, body)
        except ExplainedError as refusal:
            return Failure("refused", str(refusal))
        if isinstance(outcome := await send(endpoint, body), Response):
            try:
                for after in self.after_response:
                    await after(endpoint, outcome)
            except ExplainedError as refusal:
                return Failure("refused", str(refusal), usage=outcome.message.usage)
        return outcome


PLUGGED = Plugged()
