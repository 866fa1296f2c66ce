"""Stands between an agent and its model. It alone has the key, counts for every agent alike, and holds the limits."""

import asyncio
import json
import secrets
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Literal

import httpx2
from msgspec.structs import replace

from eval.suite.provider import Provider
from lsp_agent.models.keys import without_keys
from lsp_agent.models.messages import Failure, Usage
from lsp_agent.models.signing import headers_for
from lsp_agent.models.wire.formats import classes_of

Limit = Literal["step limit", "cost cap", "provider"]

_TIMEOUT_SECONDS = 900
GRACE_SECONDS = 10
_PASSED_ON = ("anthropic-beta", "anthropic-version")
_PASSED_BACK = ("content-type", "retry-after", "retry-after-ms")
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
        self._counting = threading.Condition()
        self._under_way: dict[BaseHTTPRequestHandler, int] = {}
        """The bytes so far of each exchange that has yet to be charged."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port: int = free.getsockname()[1]
        self.base_url, self.key = f"http://127.0.0.1:{self.port}/v1", f"sk-relay-{secrets.token_hex(8)}"
        self.usage, self.steps, self.compactions = Usage(), 0, 0
        self.limit: Limit | None = None
        """What the run must end for."""
        self._outage: str | None = None
        self._answered = False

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
            server.socket = listener
            threading.Thread(target=server.serve_forever, args=(0.02,)).start()
            try:
                yield
            finally:
                server.shutdown()
                with self._counting:
                    self._counting.wait_for(lambda: not self._under_way, GRACE_SECONDS)
                    for agent in list(self._under_way):
                        self._settle(agent, Usage(cost_usd=None), self._outage)

    def _handle(self, agent: BaseHTTPRequestHandler, client: httpx2.Client) -> None:
        endpoint, body = self._provider.endpoint, agent.rfile.read(int(agent.headers.get("content-length", 0)))
        if refusal := self._refusal(agent, body):
            said = json.dumps({"error": {"message": refusal}}).encode()
            _answer(agent, HTTPStatus.BAD_REQUEST, {"content-type": "application/json"}, said)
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
            self._settle(agent, Usage(), repr(error))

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
            self._under_way[agent] = len(body)
        return None

    def _pass_on(self, response: httpx2.Response, agent: BaseHTTPRequestHandler, asked: bytes) -> None:
        endpoint, outage = self._provider.endpoint, None
        stream = classes_of(endpoint.format)[1](endpoint)
        with self._counting:
            self._outage, self._answered = None, True
            self.compactions += self._compaction_words in asked
        _answer(agent, response.status_code, response.headers, b"")
        try:
            for chunk in response.iter_bytes():
                with self._counting:
                    if agent not in self._under_way:
                        return
                    self._under_way[agent] += len(chunk)
                stream.feed(chunk)
                with suppress(OSError):
                    agent.wfile.write(chunk)
        except httpx2.HTTPError as error:
            outage = repr(error)
        stream.close()
        outcome = stream.outcome()
        # An error that comes after HTTP 200, such as an overload, is given the status that it stands for.
        if isinstance(outcome, Failure) and outcome.kind == "transient" and outcome.message.startswith("HTTP"):
            outage = without_keys(outcome.message)
        cost = self._provider.cost(stream.usage, stream.cache_written)
        self._settle(agent, replace(stream.usage, cost_usd=cost), outage)

    def _pass_on_failure(self, response: httpx2.Response, agent: BaseHTTPRequestHandler) -> None:
        said, status, outage = without_keys(response.read()), response.status_code, None
        if response.is_server_error or status in _NO_FAULT_OF_THE_AGENT or not self._answered:
            outage = f"HTTP {status}: {said[:300].decode(errors='replace')}"
        self._settle(agent, Usage(), outage)
        if status in _NO_USE_TRYING_AGAIN:
            self.limit = "provider"
        _answer(agent, status, response.headers, said)

    def _settle(self, agent: BaseHTTPRequestHandler, usage: Usage, outage: str | None) -> None:
        """Once for each exchange. A cost that is unknown is estimated for the cap."""
        with self._counting:
            if (size := self._under_way.pop(agent, None)) is not None:
                cost = (
                    self._provider.cost(Usage(size // _BYTES_PER_TOKEN)) if usage.cost_usd is None else usage.cost_usd
                )
                self._purse.spent += cost or 0
                self.usage, self._outage = self.usage + usage, outage
                self._counting.notify()


def _model_in(body: bytes) -> object:
    with suppress(ValueError, AttributeError):
        return json.loads(body).get("model")
    return None


def _answer(agent: BaseHTTPRequestHandler, status: int, headers: Mapping[str, str], body: bytes) -> None:
    with suppress(OSError):
        agent.send_response(status)
        for name in (name for name in _PASSED_BACK if name in headers):
            agent.send_header(name, headers[name])
        agent.end_headers()
        agent.wfile.write(body)
