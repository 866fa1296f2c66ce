"""Stands between an agent and its model. It alone has the key, counts for every agent alike, and holds the limits."""

import asyncio
import json
import math
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Literal

import httpx2
from msgspec.structs import replace

from eval.suite.provider import Provider
from lsp_agent.models.messages import Response, Usage
from lsp_agent.models.signing import headers_for
from lsp_agent.models.wire.formats import classes_of

Limit = Literal["step limit", "cost cap", "provider"]

_TIMEOUT_SECONDS = 900
GRACE_SECONDS = 10
_PASSED_ON = ("anthropic-beta", "anthropic-version")
_NO_FAULT_OF_THE_AGENT = (401, 402, 403, 404, 408, 429)
_NO_USE_TRYING_AGAIN = (401, 402, 403, 404)
# Low, so that the cap errs on the safe side when a response does not say what it took.
_BYTES_PER_TOKEN = 3


@dataclass
class Purse:
    """One for all runs."""

    cap: float
    spent: float = 0.0

    @property
    def empty(self) -> bool:
        return self.spent >= self.cap


class Relay:
    def __init__(self, provider: Provider, purse: Purse, max_steps: int, compaction_words: str) -> None:
        self._provider, self._purse, self._max_steps = provider, purse, max_steps
        self._compaction_words = compaction_words.encode()
        self._counting = threading.Lock()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port: int = free.getsockname()[1]
        self.base_url, self.key = f"http://127.0.0.1:{self.port}/v1", f"sk-relay-{secrets.token_hex(8)}"
        self.usage, self.steps, self.compactions = Usage(), 0, 0
        self.limit: Limit | None = None
        """What the run must end for."""
        self._outage: str | None = None
        self._answered = False
        self._hang_up_at = math.inf

    @property
    def excuse(self) -> str | None:
        """Why the run says nothing of the agent: the cap, or the provider's failure at the last request."""
        return "The cost cap was reached." if self.limit == "cost cap" else self._outage

    @contextmanager
    def serving(self, listener: socket.socket) -> Iterator[None]:
        """On leaving, waits a little for responses that are under way, as their usage comes last."""
        relay = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                relay._handle(self, client)

            def log_message(self, *_: object) -> None:
                pass

        address = httpx2.URL(self._provider.endpoint.base_url)
        # Loading certificates takes longer than a replayed step, and a proxy would not find a local server.
        is_https, is_remote = address.scheme == "https", address.host not in ("127.0.0.1", "localhost")
        with (
            httpx2.Client(timeout=_TIMEOUT_SECONDS, verify=is_https, trust_env=is_remote) as client,
            ThreadingHTTPServer(("", 0), Handler, bind_and_activate=False) as server,
        ):
            server.socket.close()
            server.socket, server.daemon_threads = listener, False
            threading.Thread(target=server.serve_forever, args=(0.02,)).start()
            try:
                yield
            finally:
                self._hang_up_at = time.monotonic() + GRACE_SECONDS
                server.shutdown()

    def _handle(self, agent: BaseHTTPRequestHandler, client: httpx2.Client) -> None:
        endpoint, body = self._provider.endpoint, agent.rfile.read(int(agent.headers.get("content-length", 0)))
        if refusal := self._refusal(agent, body):
            _answer(agent, HTTPStatus.BAD_REQUEST, json.dumps({"error": {"message": refusal}}).encode())
            return
        headers = asyncio.run(headers_for(endpoint, endpoint.url(), body))
        headers |= {name: agent.headers[name] for name in _PASSED_ON if name in agent.headers}
        try:
            with client.stream("POST", endpoint.url(), headers=headers, content=body) as response:
                if response.is_success:
                    self._pass_on(response, agent, body)
                else:
                    self._pass_on_failure(response, agent)
        except httpx2.HTTPError as error:
            self._outage = repr(error)

    def _refusal(self, agent: BaseHTTPRequestHandler, body: bytes) -> str | None:
        endpoint = self._provider.endpoint
        if self.key not in agent.headers.get("authorization", "") + agent.headers.get("x-api-key", ""):
            return "That is not this run's key."
        if agent.path.partition("?")[0] != f"/v1{endpoint.route.path}" or _model_in(body) != endpoint.model:
            return f"Only {endpoint.model} is served, at /v1{endpoint.route.path}."
        with self._counting:
            if self._purse.empty or self.steps >= self._max_steps:
                self.limit = self.limit or ("cost cap" if self._purse.empty else "step limit")
                return f"The run has reached its {self.limit}."
            self.steps += 1
        return None

    def _pass_on(self, response: httpx2.Response, agent: BaseHTTPRequestHandler, asked: bytes) -> None:
        endpoint = self._provider.endpoint
        stream, size = classes_of(endpoint.format)[1](endpoint), len(asked)
        self._outage, self._answered = None, True
        _answer(agent, response.status_code, b"", response.headers.get("content-type", "text/event-stream"))
        try:
            for chunk in response.iter_bytes():
                size += len(chunk)
                stream.feed(chunk)
                with suppress(OSError):
                    agent.wfile.write(chunk)
                if time.monotonic() > self._hang_up_at:
                    break
        finally:
            stream.close()
            outcome = stream.outcome()
            usage = outcome.message.usage if isinstance(outcome, Response) else outcome.usage
            cost = self._provider.cost(usage, stream.cache_written)
            with self._counting:
                self.usage += replace(usage, cost_usd=cost)
                self.compactions += self._compaction_words in asked
                self._purse.spent += cost or self._provider.cost(Usage(size // _BYTES_PER_TOKEN)) or 0

    def _pass_on_failure(self, response: httpx2.Response, agent: BaseHTTPRequestHandler) -> None:
        said, status, key = response.read(), response.status_code, self._provider.endpoint.key.text
        said = said.replace(key.encode(), b"[key]") if key else said
        if response.is_server_error or status in _NO_FAULT_OF_THE_AGENT or not self._answered:
            self._outage = f"HTTP {status}: {said[:300].decode(errors='replace')}"
        if status in _NO_USE_TRYING_AGAIN:
            self.limit = "provider"
        _answer(agent, status, said)


def _model_in(body: bytes) -> object:
    with suppress(ValueError, AttributeError):
        return json.loads(body).get("model")
    return None


def _answer(agent: BaseHTTPRequestHandler, status: int, body: bytes, kind: str = "application/json") -> None:
    with suppress(OSError):
        agent.send_response(status)
        agent.send_header("content-type", kind)
        agent.end_headers()
        agent.wfile.write(body)
