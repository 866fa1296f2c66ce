"""The one HTTP client."""

import ssl
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property

import httpx

from lsp_agent import __version__


class Http:
    def __init__(self) -> None:
        # Reading the certificates takes 25 ms outside the interpreter's lock, so it overlaps the rest of the start.
        loader = ThreadPoolExecutor(1)
        self._tls: Future[ssl.SSLContext] = loader.submit(httpx.create_ssl_context)
        loader.shutdown(wait=False)

    @cached_property
    def client(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(
            verify=self._tls.result(),
            headers={"user-agent": f"lsp-agent/{__version__}"},
            # Callers time their own reads: a socket timeout is reset by keep-alives.
            timeout=httpx.Timeout(None, connect=15),
            limits=httpx.Limits(keepalive_expiry=60),
        )

    async def close(self) -> None:
        if "client" in vars(self):
            await self.client.aclose()
