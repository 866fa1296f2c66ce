"""Read the string fields of a JSON object while it is still arriving, in time linear in its size."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

_STRUCTURE = re.compile(r'["{}\[\]:,]')
# Whole escapes only. The first half of a surrogate pair waits for what follows it.
_STRING_BODY = re.compile(
    r'(?:[^"\\]++|\\[^u]|\\u[dD][89abAB]..(?:\\u....|(?=[^\\]|\\[^u]))|\\u(?![dD][89abAB])....)*+', re.DOTALL
)
_LENIENT = json.JSONDecoder(strict=False)


class FieldText(NamedTuple):
    """The next piece of a top-level string field."""

    field: str
    text: str
    last: bool


class StringFields:
    """Malformed input yields less, and never raises: the whole arguments are validated when they end."""

    def __init__(self) -> None:
        self._pending = ""
        self._depth = 0
        self._in_string = False
        self._in_value = False
        self._key = ""

    def feed(self, chunk: str) -> Iterator[FieldText]:
        text, offset = self._pending + chunk, 0
        self._pending = ""
        while offset < len(text):
            if self._in_string:
                body = _STRING_BODY.match(text, offset)
                assert body is not None  # The pattern matches the empty string.
                offset = body.end()
                self._in_string = text[offset : offset + 1] != '"'
                if self._depth == 1 and self._in_value:
                    yield FieldText(self._key, _unescape(body[0]), not self._in_string)
                elif self._depth == 1:
                    self._key = (self._key + _unescape(body[0]))[:100]
                if self._in_string:
                    self._pending = text[offset:]
                    return
                offset += 1
            elif token := _STRUCTURE.search(text, offset):
                self._take(token[0])
                offset = token.end()
            else:
                return

    def _take(self, token: str) -> None:
        if token == '"':
            self._in_string = True
        elif token in "{[":
            self._depth += 1
        elif token in "}]":
            self._depth -= 1
        elif self._depth == 1:
            self._in_value = token == ":"
            if not self._in_value:
                self._key = ""


def _unescape(body: str) -> str:
    try:
        return str(_LENIENT.decode(f'"{body}"'))
    except ValueError:
        return body
