"""A synchronous LSP client on raw pipes, which costs far less than what it measures.

A message is stamped when its last byte is read. Requests are encoded before the clock starts and answers are
parsed after it stops. Notifications stay bytes until they are asked for.
"""

import itertools
import json
import os
import select
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import psutil

from eval.speed import processes
from eval.speed.trial import TrialFailed, log_tail

Message = dict[str, Any]

_TIMEOUT_SECONDS = 120
_READ_BYTES = 1 << 16


@dataclass(frozen=True)
class Timed:
    sent: float
    received: float
    results: list[Any]

    @property
    def ms(self) -> float:
        return (self.received - self.sent) * 1000

    @property
    def result(self) -> Any:
        return self.results[-1]


def notification(method: str, params: Message) -> Message:
    return {"jsonrpc": "2.0", "method": method, "params": params}


class Client:
    def __init__(
        self, command: Sequence[str], environment: Mapping[str, str], cwd: Path, log: Path, settings: Message
    ) -> None:
        """`settings` are by section, as the server asks for them."""
        self._name, self._log = Path(command[0]).name, log
        self.handlers: dict[str, Callable[[Message], Any]] = {
            "workspace/configuration": lambda params: [settings.get(item.get("section")) for item in params["items"]]
        }
        self._ids = itertools.count(1)
        self._unread = bytearray()
        self.answers: dict[int, tuple[float, Message]] = {}
        self._notifications: list[tuple[float, bytes]] = []
        with log.open("ab") as errors:
            self.started = time.perf_counter()
            self.process = psutil.Popen(
                command, env=environment, cwd=cwd, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors
            )
        self._input, self._output = self.process.stdin, self.process.stdout.fileno()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        processes.kill(processes.tree(self.process))
        self.process.communicate()

    @property
    def cpu_seconds(self) -> float:
        """So far, the server's children included."""
        return sum(map(processes.cpu_seconds, processes.tree(self.process)))

    def notify(self, method: str, params: Message) -> None:
        self._write(_frame(notification(method, params)))

    def request(self, method: str, params: Message) -> Timed:
        return self.exchange([], method, [params])

    def exchange(self, notifications: list[Message], method: str, requests: list[Message]) -> Timed:
        """Send the notifications and then the requests in one write, and wait for every answer."""
        numbered = {next(self._ids): params for params in requests}
        asking = [notification(method, params) | {"id": number} for number, params in numbered.items()]
        data = b"".join(map(_frame, notifications + asking))
        # What came earlier is not this exchange's cost.
        self.listen(0)
        sent = time.perf_counter()
        self._write(data)
        self._read_until(lambda: numbered.keys() <= self.answers.keys(), method)
        stamps, answers = zip(*map(self.answers.pop, numbered), strict=True)
        if errors := [answer["error"] for answer in answers if "error" in answer]:
            raise self._failure(f"refused {method}: {errors[0]}")
        return Timed(sent, max(stamps), [answer["result"] for answer in answers])

    def ask(self, method: str, params: Message) -> int:
        """Send a request without waiting, and return its id."""
        self._write(_frame(notification(method, params) | {"id": (number := next(self._ids))}))
        return number

    def take_waiting(self) -> list[bytes]:
        """The notifications that have come and were not yet taken."""
        taken, self._notifications = self._notifications, []
        return [body for _, body in taken]

    def listen(self, seconds: float) -> None:
        """Pause, while still stamping what comes and answering what is asked."""
        deadline = time.perf_counter() + seconds
        while self._read(deadline):
            pass

    def take_notifications(self, last: Callable[[Message], bool]) -> list[tuple[float, Message]]:
        """Those not yet taken, each with its stamp, up to the first that satisfies `last`."""
        taken: list[tuple[float, Message]] = []

        def found() -> bool:
            while self._notifications:
                stamp, body = self._notifications.pop(0)
                taken.append((stamp, json.loads(body)))
                if last(taken[-1][1]):
                    return True
            return False

        self._read_until(found, "a notification")
        return taken

    def _read_until(self, done: Callable[[], bool], awaited: str) -> None:
        deadline = time.perf_counter() + _TIMEOUT_SECONDS
        while not done():
            if not self._read(deadline) or time.perf_counter() > deadline:
                raise self._failure(f"kept us waiting {_TIMEOUT_SECONDS} s for {awaited}")

    def _read(self, deadline: float) -> bool:
        if not select.select([self._output], [], [], max(0, deadline - time.perf_counter()))[0]:
            return False
        data = os.read(self._output, _READ_BYTES)
        stamp = time.perf_counter()
        if not data:
            raise self._failure("exited")
        self._unread += data
        while (body := _take_body(self._unread)) is not None:
            self._receive(stamp, body)
        return True

    def _receive(self, stamp: float, body: bytes) -> None:
        message = json.loads(body) if b'"id"' in body else {}
        if "id" not in message:
            self._notifications.append((stamp, body))
        elif "method" not in message:
            self.answers[message["id"]] = stamp, message
        else:
            result = self.handlers.get(message["method"], lambda _: None)(message.get("params"))
            self._write(_frame({"jsonrpc": "2.0", "id": message["id"], "result": result}))

    def _write(self, data: bytes) -> None:
        try:
            self._input.write(data)
            self._input.flush()
        except BrokenPipeError:
            raise self._failure("exited") from None

    def _failure(self, problem: str) -> TrialFailed:
        return TrialFailed(f"{self._name} {problem}\n{log_tail(self._log)}")


def _frame(message: Message) -> bytes:
    body = json.dumps(message).encode()
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


def _take_body(unread: bytearray) -> bytes | None:
    headers_end = unread.find(b"\r\n\r\n")
    if headers_end < 0:
        return None
    start = headers_end + 4
    end = start + int(unread[:start].lower().partition(b"content-length:")[2].split()[0])
    if len(unread) < end:
        return None
    body = bytes(unread[start:end])
    del unread[:end]
    return body
