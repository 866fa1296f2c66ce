"""An HTTP proxy that lets commands reach just the hosts that the rules allow.

Commands share one network, so each gets a password of its own, which says whose grant a request falls under.
"""

import asyncio
import base64
import contextlib
import os
import socket
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from lsp_agent.guard.patterns import LOOPBACK
from lsp_agent.guard.sandbox.grant import Bounds, Grant
from lsp_agent.guard.sandbox.layout import Backend

_FOR_ONE_HOP = ("proxy-authorization", "proxy-connection", "connection", "host")
_CHALLENGE = '407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm="sandbox"'
_CONNECT_SECONDS = 30


@dataclass
class Route:
    bounds: Bounds
    open: bool
    """Whether a host that no rule names may be reached."""
    variables: dict[str, str] = field(default_factory=dict)
    refused: dict[str, bool] = field(default_factory=dict)
    """Each host, and whether it was a rule that refused it."""

    def admits(self, protocol: str, host: str, port: int) -> bool:
        verdict = self.bounds.judge_host(protocol, host, port)
        if verdict == "allow" or (verdict is None and self.open):
            return True
        self.refused[host] = verdict == "deny"
        return False


class Proxy:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._servers: dict[socket.socket, asyncio.Task[asyncio.Server]] = {}
        self._routes: dict[str, Route] = {}
        self._connections: set[asyncio.Task[None]] = set()

    async def route(self, grant: Grant, bounds: Bounds) -> Route:
        """It has no variables when the command gets all of the network, or none."""
        route = Route(bounds, grant.network)
        if ("deny" if grant.network else "allow") not in bounds.host_rules:
            return route
        listener = await self._backend.proxy_socket()
        if listener not in self._servers:
            self._servers[listener] = asyncio.create_task(asyncio.start_server(self._accept, sock=listener.dup()))
        await asyncio.shield(self._servers[listener])
        login = f"sandbox:{os.urandom(12).hex()}"
        self._routes[base64.b64encode(login.encode()).decode()] = route
        address = f"http://{login}@127.0.0.1:{listener.getsockname()[1]}"
        # Loopback means the sandbox's own servers, unless a rule opens the user's.
        direct = ",".join(host for host in LOOPBACK if bounds.judge_host("http", host, 80) != "allow")
        named = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), address) | {"no_proxy": direct}
        route.variables = named | {name.upper(): value for name, value in named.items()} | {"NODE_USE_ENV_PROXY": "1"}
        return route

    def close(self) -> None:
        for starting in self._servers.values():
            starting.add_done_callback(lambda started: started.result().close())
        for connection in self._connections:
            connection.cancel()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(self._serve(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):
            try:
                status = await self._forward(reader, writer)
            except (ValueError, EOFError, asyncio.LimitOverrunError):
                status = "400 Bad Request"
            except OSError:
                status = "502 Bad Gateway"
            if status:
                writer.write(f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode())

    async def _forward(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> str | None:
        """Carry one connection to one host, or give the status that says why not."""
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").rstrip().split("\r\n")
        method, target, version = first.split(" ")
        headers = [(name.lower(), value.strip()) for name, _, value in (line.partition(":") for line in lines)]
        route = self._routes.get(dict(headers).get("proxy-authorization", "").rpartition(" ")[2])
        if route is None:
            return _CHALLENGE
        tunnel = method == "CONNECT"
        url = urlsplit(f"//{target}" if tunnel else target)
        host, port = (url.hostname or "").rstrip(".").encode("idna").decode(), url.port or 80
        if not host or not host.isprintable() or not (tunnel or url.scheme == "http"):
            raise ValueError(target)
        if not route.admits("https" if tunnel and port != 80 else "http", host, port):
            return "403 Refused by the sandbox"
        async with asyncio.timeout(_CONNECT_SECONDS):
            from_host, to_host = await asyncio.open_connection(host, port)
        with contextlib.closing(to_host):
            if tunnel:
                writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                kept = [line for line, (name, _) in zip(lines, headers, strict=True) if name not in _FOR_ONE_HOP]
                path = (url.path or "/") + (f"?{url.query}" if url.query else "")
                head = [f"{method} {path} {version}", f"Host: {url.netloc.rpartition('@')[2]}", "Connection: close"]
                to_host.write("\r\n".join([*head, *kept, "", ""]).encode("latin-1"))
            await asyncio.gather(_pump(reader, to_host), _pump(from_host, writer))
        return None


async def _pump(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    try:
        while data := await source.read(1 << 16):
            sink.write(data)
            await sink.drain()
        sink.write_eof()
    except OSError:
        sink.close()
