"""A threaded HTTP/1.1 server on the loopback interface.

Not `http.server`: that parses headers with the email package before it reads the body, which would land
inside the step time that benchmarks measure, and it stops only on a poll.
"""

import socket
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from http.client import responses
from typing import BinaryIO, Self

_JOIN_SECONDS = 5


@dataclass
class Exchange:
    """One request, and the connection that its response goes to."""

    method: str
    target: str
    headers: dict[str, str]
    body: bytes
    received: float
    connection: socket.socket

    def begin(self, status: int, headers: Mapping[str, str]) -> None:
        fields = {name.lower(): value for name, value in headers.items()} | {"transfer-encoding": "chunked"}
        lines = [f"HTTP/1.1 {status} {responses.get(status, '')}", *map(": ".join, fields.items())]
        self.connection.sendall("\r\n".join([*lines, "", ""]).encode("latin-1"))

    def write(self, data: bytes) -> None:
        self.connection.sendall(_chunk(data))

    def end(self, data: bytes) -> None:
        self.connection.sendall(_chunk(data) + b"0\r\n\r\n")


class LoopbackServer:
    """Calls `handle` for each request. A handler cuts its connection by raising `ConnectionError`."""

    def __init__(self, handle: Callable[[Exchange], None]) -> None:
        self._closing = threading.Event()
        self._handle = handle
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._address = self._listener.getsockname()
        self.origin = f"http://127.0.0.1:{self._address[1]}"
        self._connections: dict[socket.socket, threading.Thread] = {}
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closing.set()
        # Closing a listener does not wake `accept` on every platform; a connection does.
        socket.create_connection(self._address).close()
        self._acceptor.join()
        self._listener.close()
        for connection, thread in self._connections.items():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            thread.join(_JOIN_SECONDS)

    def _accept(self) -> None:
        while not self._closing.is_set():
            connection, _ = self._listener.accept()
            thread = threading.Thread(target=self._serve, args=(connection,), daemon=True)
            self._connections[connection] = thread
            thread.start()

    def _serve(self, connection: socket.socket) -> None:
        with suppress(OSError), connection, connection.makefile("rb") as stream:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                self._handle(_read_request(stream, connection))


def _chunk(data: bytes) -> bytes:
    # An empty chunk would end the response.
    return b"%x\r\n%b\r\n" % (len(data), data) if data else b""


def _read_request(stream: BinaryIO, connection: socket.socket) -> Exchange:
    method, target, _ = _read_line(stream).split(" ", 2)
    headers = {}
    while line := _read_line(stream):
        name, _, value = line.partition(":")
        headers[name.lower()] = value.strip()
    if headers.get("transfer-encoding") == "chunked":
        body = b""
        while size := int(_read_line(stream), 16):
            body += _read_exactly(stream, size)
            _read_line(stream)
        _read_line(stream)
    else:
        body = _read_exactly(stream, int(headers.get("content-length", 0)))
    return Exchange(method, target, headers, body, time.perf_counter(), connection)


def _read_line(stream: BinaryIO) -> str:
    line = stream.readline()
    if not line.endswith(b"\n"):
        raise ConnectionAbortedError("the client closed the connection")
    return line.decode("latin-1").rstrip("\r\n")


def _read_exactly(stream: BinaryIO, size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise ConnectionAbortedError("the client closed the connection inside a request")
    return data
