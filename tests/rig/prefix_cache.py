"""DeepSeek's prefix cache, as far as it is documented.

A hit needs a whole stored prefix. One is stored at the end of each input, at the end of each output, and
where two requests were seen to diverge. The real cache also stores at intervals in long text. That interval
is not published, so it is left out, and hits here are a lower bound.
"""

import hashlib
import json
from typing import NamedTuple

from tests.rig.chat_messages import Json, calls_of, is_thinking, tools_of

BYTES_PER_TOKEN = 4
BLOCK_TOKENS = 128


class Prefix(NamedTuple):
    digest: bytes = b""
    size: int = 0

    @property
    def tokens(self) -> int:
        return self.size // BYTES_PER_TOKEN

    def then(self, *values: object) -> "Prefix":
        rendered = json.dumps(values, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
        return Prefix(hashlib.sha256(self.digest + rendered).digest(), self.size + len(rendered))

    def then_message(self, message: Json) -> "Prefix":
        # A provider caches the rendered chat template, which the order of a message's keys does not reach.
        calls = [(call["function"]["name"], call["function"]["arguments"]) for call in calls_of(message)]
        return self.then(message["role"], message.get("reasoning_content") or "", message.get("content") or "", calls)


def prefixes_of(body: Json) -> list[Prefix]:
    """The prompt up to the end of its settings and tools, then up to the end of each message."""
    prefixes = [Prefix().then(body["model"], is_thinking(body), body.get("reasoning_effort"), tools_of(body))]
    for message in body["messages"]:
        prefixes.append(prefixes[-1].then_message(message))
    return prefixes


class PrefixCache:
    def __init__(self) -> None:
        self._stored: set[Prefix] = set()
        self._seen: set[Prefix] = set()

    def cached_tokens(self, prompt: list[Prefix]) -> int:
        return _longest(prompt, self._stored).tokens // BLOCK_TOKENS * BLOCK_TOKENS

    def store(self, prompt: list[Prefix], with_output: Prefix) -> None:
        divergence = _longest(prompt, self._seen)
        self._stored.update((divergence, prompt[-1], with_output))
        self._seen.update(prompt)


def _longest(prompt: list[Prefix], known: set[Prefix]) -> Prefix:
    return next((prefix for prefix in reversed(prompt) if prefix in known), Prefix())
