"""Each way to talk to lsp-agent, as the real program on real pipes or in a real terminal."""

import itertools
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from eval.proxy.client import Message
from eval.speed import processes
from eval.speed.trial import TrialFailed
from tests.rig.terminal import Terminal

PATIENCE_SECONDS = 120


@dataclass(frozen=True)
class Place:
    program: str
    root: Path
    environment: Mapping[str, str]


class FrontEnd:
    process: psutil.Process

    def __init__(self, place: Place) -> None:
        self.place = place

    @contextmanager
    def running(self) -> Iterator[None]:
        yield

    def say(self, text: str, awaited: str) -> str:
        """Send a message, and return what the user is shown by the end of it, which holds `awaited`."""
        raise NotImplementedError

    def open(self, file: str) -> None:
        """Only an editor has open files."""

    def text_of(self, file: str) -> str:
        return (self.place.root / file).read_text(encoding="utf-8")

    def longest_hovers(self, start: float, end: float) -> list[float]:
        return []

    def cpu_seconds(self) -> float:
        """So far, without the programs that it starts."""
        return processes.cpu_seconds(self.process)


class Headless(FrontEnd):
    """A process for each message or command."""

    _running: psutil.Popen | None = None
    _spent = 0.0
    _spoken = False

    def say(self, text: str, awaited: str) -> str:
        continued, self._spoken = ["--continue"] * self._spoken, True
        return self.run("-p", text, *continued)

    def run(self, *arguments: str) -> str:
        place = self.place
        with tempfile.TemporaryFile() as output:
            self._running = process = psutil.Popen(
                [place.program, *arguments],
                cwd=place.root,
                env=place.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)  # Until it is reaped, its times can be read.
            self._spent, self._running = self.cpu_seconds(), None
            process.wait()
            output.seek(0)
            return output.read().decode()

    def cpu_seconds(self) -> float:
        return self._spent + (processes.cpu_seconds(self._running) if self._running else 0)


class Chat(FrontEnd):
    @contextmanager
    def running(self) -> Iterator[None]:
        with Terminal([self.place.program], cwd=self.place.root, environment=self.place.environment) as self._terminal:
            self.process = self._terminal.process
            self._terminal.wait_for(" mode")
            yield

    def say(self, text: str, awaited: str) -> str:
        if awaited in self._terminal.screen:
            raise TrialFailed(f"{awaited!r} is on the screen before {text!r} is sent")
        self._terminal.paste(text)
        self._terminal.press("Enter")
        try:
            return str(self._terminal.wait_for(awaited, timeout=PATIENCE_SECONDS))
        except AssertionError as error:
            raise TrialFailed(error) from None


class Acp(FrontEnd):
    """An editor that reads and writes files for the agent, as Zed does."""

    @contextmanager
    def running(self) -> Iterator[None]:
        place, self._ids = self.place, itertools.count(1)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = psutil.Popen([place.program, "acp"], cwd=place.root, env=place.environment, **pipes)
        try:
            files = {"fs": {"readTextFile": True, "writeTextFile": True}}
            self._request("initialize", {"protocolVersion": 1, "clientCapabilities": files})
            self._session = self._request("session/new", {"cwd": str(place.root), "mcpServers": []})[0]["sessionId"]
            yield
        finally:
            processes.kill(processes.tree(self.process))
            self.process.communicate()

    def say(self, text: str, awaited: str) -> str:
        prompt = {"sessionId": self._session, "prompt": [{"type": "text", "text": text}]}
        updates = self._request("session/prompt", prompt)[1]
        return "".join(each["content"]["text"] for each in updates if each["sessionUpdate"] == "agent_message_chunk")

    def _request(self, method: str, params: Message) -> tuple[Message, list[Message]]:
        """Its result, and the updates that came before that."""
        self._send({"id": next(self._ids), "method": method, "params": params})
        updates, deadline = [], time.monotonic() + PATIENCE_SECONDS
        for message in map(json.loads, self.process.stdout):
            if "result" in message:
                return message["result"], updates
            if "error" in message or time.monotonic() > deadline:
                raise TrialFailed(f"{method}: {message}")
            if message["method"] == "session/update":
                updates.append(message["params"]["update"])
            elif "id" in message:
                self._send({"id": message["id"], **_serve_file(message["params"])})
        raise TrialFailed("lsp-agent exited")

    def _send(self, message: Message) -> None:
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()


def _serve_file(params: Message) -> Message:
    path = Path(params["path"])
    if "content" in params:
        path.write_text(params["content"], encoding="utf-8")
        return {"result": {}}
    if not path.exists():
        return {"error": {"code": -32002, "message": "Resource not found"}}
    return {"result": {"content": path.read_text(encoding="utf-8")}}
