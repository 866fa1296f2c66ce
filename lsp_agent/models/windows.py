"""How many tokens a model can hold. A local server is asked, as it often gives a model far less than it could take."""

import asyncio
import contextlib
import math
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import httpx2

from lsp_agent.config.settings import Settings
from lsp_agent.models.keys import NoKeyError
from lsp_agent.models.prices import listed_window
from lsp_agent.models.providers import Endpoint
from lsp_agent.models.signing import headers_for
from lsp_agent.models.table import LocalServer
from lsp_agent.system.http import Http
from lsp_agent.system.wire import Json, dig, parse

Ask = Callable[[str, Json], Awaitable[Json]]
"""Takes a path, and a body to post or None."""

# A server can be restarted with another window, which is what our errors tell the user to do.
_FRESH_SECONDS = 5

_found: dict[tuple[str, str], int | None] = {}
_asked: dict[tuple[str, str], float] = {}


async def context_window(http: Http, endpoint: Endpoint, settings: Settings) -> int | None:
    """None if nobody says."""
    identity = _identity(endpoint)
    if endpoint.local and time.monotonic() - _asked.get(identity, -math.inf) >= _FRESH_SECONDS:
        window = await _probe(http, endpoint, SERVERS[endpoint.local], settings.stall_timeout)
        _found[identity], _asked[identity] = window or _found.get(identity), time.monotonic()
    elif endpoint.row.catalogue and not endpoint.traits.context_window and identity not in _found:
        await asyncio.to_thread(look_up, endpoint)
    return known_window(endpoint)


def look_up(endpoint: Endpoint) -> None:
    """The first call imports the catalogue."""
    if _identity(endpoint) not in _found:
        _found[_identity(endpoint)] = listed_window(endpoint)


def known_window(endpoint: Endpoint) -> int | None:
    """For a caller that cannot wait. A setting cannot make a local server's window larger than it is."""
    found, stated = _found.get(_identity(endpoint)), endpoint.traits.context_window
    return min(found, stated) if found and stated and endpoint.local else stated or found


def _identity(endpoint: Endpoint) -> tuple[str, str]:
    return endpoint.base_url, endpoint.name


async def _probe(http: Http, endpoint: Endpoint, server: "Server", seconds: float) -> int | None:
    """A server that cannot be asked will fail the request itself, with a better message."""

    async def ask(path: str, body: Json) -> Json:
        url = endpoint.url(path)
        headers = await headers_for(endpoint, url, b"")
        response = await http.client.request(
            "POST" if body else "GET", url, json=body, headers=headers, timeout=seconds
        )
        return parse(response.raise_for_status().content)

    with contextlib.suppress(httpx2.HTTPError, httpx2.InvalidURL, NoKeyError, ValueError, LookupError, TypeError):
        return int(await server.window(ask, endpoint.model))
    return None


async def _ollama(ask: Ask, model: str) -> Json:
    """Only a model that is loaded has a window. A request with no prompt loads it."""
    await ask("/api/generate", {"model": model, "stream": False})
    loaded = {each["name"].lower().removesuffix(":latest"): each for each in (await ask("/api/ps", None))["models"]}
    return loaded[model.lower().removesuffix(":latest")]["context_length"]


async def _llamacpp(ask: Ask, model: str) -> Json:
    return dig(await ask("/props", None), "default_generation_settings.n_ctx")


async def _vllm(ask: Ask, model: str) -> Json:
    return {each["id"]: each.get("max_model_len") for each in (await ask("/models", None))["data"]}[model]


class Server(NamedTuple):
    window: Callable[[Ask, str], Awaitable[Json]]
    start: str
    """The command that starts it with a window that is large enough."""
    cuts_silently: bool = False


SERVERS: dict[LocalServer, Server] = {
    "ollama": Server(_ollama, "OLLAMA_CONTEXT_LENGTH=32768 ollama serve", cuts_silently=True),
    "llamacpp": Server(_llamacpp, "llama-server --model FILE --jinja --ctx-size 32768"),
    "vllm": Server(_vllm, "vllm serve MODEL --max-model-len 32768 --enable-auto-tool-choice --tool-call-parser PARSER"),
}
