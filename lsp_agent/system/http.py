"""The one HTTP client."""

import contextlib
import ssl
import urllib.request
from collections.abc import AsyncIterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, cached_property

import httpcore2
import httpx2

from lsp_agent import __version__

_HEADERS = {"user-agent": f"lsp-agent/{__version__}"}
_SECONDS_FOR_EACH_ADDRESS = 5


@cache
def read_certificates() -> Future[ssl.SSLContext]:
    """That takes 30 ms outside the interpreter's lock, so whoever calls this early has it overlap their start."""
    loader = ThreadPoolExecutor(1)
    context = loader.submit(httpcore2.default_ssl_context)
    loader.shutdown(wait=False)
    return context


class Http:
    def __init__(self) -> None:
        self._tls = read_certificates()

    @cached_property
    def client(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            verify=self._tls.result(),
            headers=_HEADERS,
            # Callers time their own reads: a socket timeout is reset by keep-alives.
            timeout=httpx2.Timeout(None, connect=15),
            limits=httpx2.Limits(keepalive_expiry=60),
        )

    @contextlib.asynccontextmanager
    async def get_at(
        self, url: httpx2.URL, addresses: Sequence[str], proxy: str | None, headers: Mapping[str, str]
    ) -> AsyncIterator[httpx2.Response]:
        """From the first of these addresses that answers, whatever the host's name stands for by now.

        A proxy is given the name instead. The shared client is no use here: it would take two hosts at one address for
        the same, and give one the other's cookies and verified connection.
        """
        host = {"host": url.netloc.decode()}
        named = {} if proxy else {"sni_hostname": url.raw_host.decode()}
        *earlier, last = [url] if proxy else [url.copy_with(host=address) for address in addresses]
        async with httpx2.AsyncHTTPTransport(self._tls.result(), proxy=proxy) as transport:

            async def get(target: httpx2.URL, patience: float | None) -> httpx2.Response:
                extensions = {**named, "timeout": {"connect": patience}}
                request = httpx2.Request("GET", target, headers={**_HEADERS, **headers, **host}, extensions=extensions)
                return await transport.handle_async_request(request)

            for target in earlier:
                with contextlib.suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                    response = await get(target, _SECONDS_FOR_EACH_ADDRESS)
                    break
            else:
                response = await get(last, None)
            async with contextlib.aclosing(response):
                yield response

    async def close(self) -> None:
        if "client" in vars(self):
            await self.client.aclose()


def proxy_for(url: httpx2.URL) -> str | None:
    """The one that the environment or the system names."""
    proxies = urllib.request.getproxies()
    if not (proxy := proxies.get(url.scheme) or proxies.get("all")) or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
