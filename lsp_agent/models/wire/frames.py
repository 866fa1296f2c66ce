"""Bedrock's binary event stream, from bytes split anywhere.

A frame is its length, its headers' length, a checksum of those, the headers, the payload and a checksum of it all.
"""

import base64
import struct
import zlib

from msgspec.json import encode

from lsp_agent.system.wire import dig, parse

_PRELUDE = struct.Struct(">III")
_CHECKSUM_BYTES = 4
# By a header's type: true, false, four sizes of integer, a time and a UUID. Bytes and strings give their own length.
_VALUE_BYTES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}


class Frames:
    def __init__(self) -> None:
        self._partial = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        self._partial += chunk
        events = []
        while len(self._partial) >= _PRELUDE.size:
            length, headers_length, checksum = _PRELUDE.unpack_from(self._partial)
            if zlib.crc32(self._partial[:8]) != checksum or length < _PRELUDE.size + headers_length + _CHECKSUM_BYTES:
                raise ValueError("a frame's length is damaged")
            if len(self._partial) < length:
                break
            frame = bytes(self._partial[: length - _CHECKSUM_BYTES])
            if zlib.crc32(frame) != int.from_bytes(self._partial[len(frame) : length]):
                raise ValueError("a frame's checksum is wrong")
            del self._partial[:length]
            start = _PRELUDE.size + headers_length
            events.append(_event(_headers(frame[_PRELUDE.size : start]), frame[start:]))
        return events

    def close(self) -> list[bytes]:
        return []


def _headers(data: bytes) -> dict[str, str]:
    headers = {}
    while data:
        name, kind, data = data[1 : 1 + data[0]], int.from_bytes(data[1 + data[0] : 2 + data[0]]), data[2 + data[0] :]
        if (length := _VALUE_BYTES.get(kind)) is None:
            length, data = int.from_bytes(data[:2]), data[2:]
        headers[name.decode()], data = data[:length].decode(errors="replace"), data[length:]
    return headers


def _event(headers: dict[str, str], payload: bytes) -> bytes:
    """In the shape that an event would have as JSON: under its name, or as an error."""
    if fault := headers.get(":exception-type") or headers.get(":error-code"):
        said = dig(parse(payload or b"{}"), "message") or headers.get(":error-message") or fault
        return encode({"error": {"type": fault, "message": said}})
    if (name := headers.get(":event-type", "")) == "chunk":
        return base64.b64decode(str(dig(parse(payload), "bytes") or ""))
    return b"{%b:%b}" % (encode(name), payload or b"{}")
