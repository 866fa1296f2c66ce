"""The ways in which a server fails, as against one of its tools."""

from typing import TYPE_CHECKING

from lsp_agent.agent.tool import ToolError

if TYPE_CHECKING:
    from mcp.client.oauth import Challenge


class ServerError(ToolError):
    """It cannot be started, reached or understood."""


class RefusedError(ServerError):
    """It is there, and answered with an error."""


class ForgottenError(ServerError):
    """It turned a request away unread, so that one can be sent again."""


class LoginNeededError(ServerError):
    def __init__(self, server: str, challenge: "Challenge | None") -> None:
        super().__init__(f"It needs the user to log in, with /mcp login {server}")
        self.challenge = challenge
