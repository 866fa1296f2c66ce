"""The language server's front end: an editor whose user hovers all the while."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any

from eval.proxy.client import Client, Message
from eval.proxy.editor import Editor
from eval.scale.front_ends import PATIENCE_SECONDS, FrontEnd
from eval.scale.inputs import HOVERED
from eval.speed.trial import TrialFailed

_HOVER_PAUSE_SECONDS = 0.02
_UNSERVED = Path("unserved.txt")
"""No language server has it, so a hover there waits for lsp-agent alone."""


class Lsp(FrontEnd):
    @contextmanager
    def running(self) -> Iterator[None]:
        place, self._session = self.place, {}
        self._hovers: dict[Path, list[tuple[float, float]]] = {_UNSERVED: [], HOVERED: []}
        log = Path(place.environment["HOME"], "errors.log")
        with Client([place.program, "serve"], place.environment, place.root, log, {}) as client:
            self.process, self._editor = client.process, Editor(client, place.root, "utf-16", {})
            client.handlers |= {"workspace/applyEdit": self._apply, "agent/save": self._save}
            self._editor.open(HOVERED)
            hover = self._editor.document(HOVERED) | {"position": {"line": 0, "character": 1}}
            if "42" not in str(client.request("textDocument/hover", hover).result):
                raise TrialFailed("the hover is wrong")
            yield

    def say(self, text: str, awaited: str) -> str:
        turn = self.ask("agent/chat", {"text": text, **self._session})
        self._session, events = {"sessionId": turn["sessionId"]}, list[Message]()

        def has_ended() -> bool:
            heard = map(json.loads, self._editor.client.take_waiting())
            events.extend(message["params"] for message in heard if message["method"] == "agent/event")
            return any(event["type"] == "turnEnded" for event in events)

        self._hover_until(has_ended)
        return "".join(event.get("text") or event.get("error") or "" for event in events)

    def ask(self, method: str, params: Message) -> Any:
        client = self._editor.client
        number = client.ask(method, params)
        self._hover_until(lambda: number in client.answers)
        answer = client.answers.pop(number)[1]
        return answer.get("result") or answer

    def open(self, file: str) -> None:
        self._editor.open(Path(file))

    def text_of(self, file: str) -> str:
        return self._editor.texts.get(Path(file)) or super().text_of(file)

    def longest_hovers(self, start: float, end: float) -> list[float]:
        return [
            max(
                (min(until, end) - max(since, start) for since, until in hovers if since < end and until > start),
                default=0,
            )
            for hovers in self._hovers.values()
        ]

    def _hover(self, path: Path) -> int:
        params = self._editor.document(path) | {"position": {"line": 0, "character": 1}}
        return self._editor.client.ask("textDocument/hover", params)

    def _hover_until(self, done: Callable[[], bool]) -> None:
        """One hover is under way in each file. A server may refuse one as the text changes, which is an answer too."""
        client, deadline = self._editor.client, time.monotonic() + PATIENCE_SECONDS
        waiting: dict[Path, tuple[float, int]] = {}
        while not done():
            if time.monotonic() > deadline:
                raise TrialFailed(f"no end after {PATIENCE_SECONDS} s")
            waiting |= {path: (time.perf_counter(), self._hover(path)) for path in self._hovers if path not in waiting}
            client.listen(_HOVER_PAUSE_SECONDS)
            for path, (sent, number) in list(waiting.items()):
                if number in client.answers:
                    self._hovers[path].append((sent, client.answers.pop(number)[0]))
                    del waiting[path]
        for path, (sent, _) in waiting.items():
            self._hovers[path].append((sent, time.perf_counter()))

    def _apply(self, params: Message) -> Message:
        edit = params["edit"]
        versioned = {each["textDocument"]["uri"]: each["edits"] for each in edit.get("documentChanges", ())}
        for uri, edits in (versioned or edit["changes"]).items():
            path = self._open_as(uri)
            text = self._editor.texts[path]
            starts, pieces, done = [0, *accumulate(map(len, text.splitlines(keepends=True)))], list[str](), 0
            for each in edits:  # The inputs are ASCII, and edits come in order.
                start, end = (starts[at["line"]] + at["character"] for at in map(each["range"].get, ("start", "end")))
                pieces += text[done:start], each["newText"]
                done = end
            changes = [{"range": each["range"], "text": each["newText"]} for each in reversed(edits)]
            message = self._editor.change(path, "".join([*pieces, text[done:]]), changes)
            self._editor.client.notify(message["method"], message["params"])
        return {"applied": True}

    def _save(self, params: Message) -> Message:
        path = self._open_as(params["uri"])
        (self.place.root / path).write_text(self._editor.texts[path], encoding="utf-8")
        self._editor.client.notify("textDocument/didSave", self._editor.document(path))
        return {"saved": True}

    def _open_as(self, uri: str) -> Path:
        return next(path for path in self._editor.texts if (self.place.root / path).as_uri() == uri)
