"""OAuth. Tokens are refreshed as needed, but only `/mcp login` ever opens a browser."""

import subprocess
import sys
from collections.abc import Callable

from mcp.client.oauth import (
    Challenge,
    FileOAuthStore,
    OAuthApp,
    OAuthError,
    RegisteredClient,
    ServerSettings,
    StoredTokens,
    StoreKey,
    UserAuth,
    authorize_in_browser,
)

from lsp_agent.extensions.mcp import Entry
from lsp_agent.models.keys import keep_secret, key_file
from lsp_agent.tools.mcp.explaining import explanation
from lsp_agent.tools.mcp.launch import Launch


class _Store(FileOAuthStore):
    """It lies with the providers' keys, and a token that passes through it is kept out of text as they are."""

    def __init__(self) -> None:
        super().__init__(key_file("any").parent, encryption_key=None)

    async def get(self, key: StoreKey) -> str | None:
        return _noted(key, await super().get(key))

    async def compare_and_set(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None) -> bool:
        return await super().compare_and_set(key, expected, _noted(key, value), ttl)


def _noted(key: StoreKey, value: str | None) -> str | None:
    if value and key.kind == "tokens" and (tokens := StoredTokens.model_validate_json(value).tokens):
        keep_secret(tokens.access_token)
        keep_secret(tokens.refresh_token or "")
    return value


async def authorization(entry: Entry) -> UserAuth:
    """Tokens are kept by URL, so a server that takes another's name does not get them."""
    oauth = entry.oauth

    def as_client(client: RegisteredClient | None) -> UserAuth:
        settings = ServerSettings(
            client=client,
            scopes=oauth.scopes.split() or None,
            # This is the address that people have registered for Claude Code.
            redirect_uri=f"http://localhost:{oauth.callback_port}/callback" if oauth.callback_port else None,
            allow_fixed_redirect_uri=bool(oauth.callback_port),
        )
        app = OAuthApp("lsp-agent", store=_Store(), server_settings={entry.url: settings})
        return app.auth(entry.url, user_id="local")

    auth = as_client(None)
    if not oauth.client_id:
        return auth
    issuer = (await auth.discover()).authorization_server.issuer
    return as_client(
        RegisteredClient(issuer=issuer, client_id=oauth.client_id, client_secret=oauth.client_secret or None)
    )


async def log_in(launch: Launch, challenge: Challenge | None, show: Callable[[str], None]) -> None:
    async def open_url(url: str) -> None:
        show(url)
        # Not one of our children, since the user's browser must not end when we do.
        subprocess.Popen(
            [sys.executable, "-I", "-m", "webbrowser", "-t", url],
            env=await launch.processes.environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    try:
        await authorize_in_browser(await authorization(launch.entry), challenge, open_url=open_url)
    except (OAuthError, ValueError) as error:
        raise explanation(error, launch.name) from None


async def log_out(launch: Launch) -> None:
    try:
        await (await authorization(launch.entry)).delete_tokens()
    except (OAuthError, ValueError) as error:
        raise explanation(error, launch.name) from None
