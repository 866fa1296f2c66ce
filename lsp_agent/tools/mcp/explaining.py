"""Say in plain words what the SDK, or a library under it, has raised."""

import httpx2
from mcp.client.oauth import AuthorizationRequiredError, PreRegistrationRequiredError
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from pydantic import ValidationError

from lsp_agent.models.keys import without_keys
from lsp_agent.tools.mcp.failures import LoginNeededError, RefusedError, ServerError


def explanation(error: BaseException, server: str, clue: str = "") -> ServerError:
    if isinstance(error, BaseExceptionGroup):
        return explanation(error.exceptions[0], server, clue)
    if isinstance(error, MCPError) and error.__cause__:
        return explanation(error.__cause__, server, clue)
    if isinstance(error, AuthorizationRequiredError):
        return LoginNeededError(server, error.challenge)
    kind = RefusedError if type(error) in (MCPError, httpx2.HTTPStatusError) else ServerError
    return kind(without_keys(f"{_reason(error)} {clue.strip()}".strip()))


def _reason(error: BaseException) -> str:
    match error:
        case ConnectionClosedError():
            return "The connection ended."
        case httpx2.HTTPStatusError():
            return "The request was refused."
        case httpx2.LocalProtocolError() | UnicodeEncodeError():
            return "Its `headers` or `url` hold characters that cannot be sent."
        case httpx2.SSEError():
            return f"It does not speak MCP there: {error}"
        case httpx2.RequestError():
            return f"It cannot be reached: {str(error).rstrip('.') or type(error).__name__}."
        case PreRegistrationRequiredError():
            return "It takes only clients that are registered beforehand. Set `oauth.clientId` in its entry."
        case ValidationError():
            fault = error.errors()[0]
            return f"Its answer is not valid MCP, at {'.'.join(map(str, fault['loc']))}: {fault['msg']}."
    return f"{str(error).rstrip('.') or type(error).__name__}."
