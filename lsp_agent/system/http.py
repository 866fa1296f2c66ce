"""The one HTTP client. It is built on first use, because an editor session may never call a model."""

from functools import cached_property
from typing import TYPE_CHECKING

from lsp_agent import __version__

if TYPE_CHECKING:
    import httpx


class Http:
    @cached_property
    def client(self) -> "httpx.AsyncClient":
        import httpx

        return httpx.AsyncClient(
            headers={"user-agent": f"lsp-agent/{__version__}"},
            # Callers time their own reads: a socket timeout is reset by keep-alives.
            timeout=httpx.Timeout(None, connect=15),
            limits=httpx.Limits(keepalive_expiry=60),
        )

    async def close(self) -> None:
        if "client" in vars(self):
            await self.client.aclose()
