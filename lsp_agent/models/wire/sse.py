"""Server-sent events, from bytes split anywhere. Comments, such as keep-alives, yield nothing."""

import codecs


class EventStream:
    def __init__(self) -> None:
        self._partial = bytearray()
        self._after_cr = False
        self._data: list[bytes] = []

    def feed(self, chunk: bytes) -> list[bytes]:
        """The data of each event that this chunk completes."""
        if not chunk:
            return []
        skip_lf = self._after_cr and chunk.startswith(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        *ended, rest = chunk[skip_lf:].replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n")
        if ended:
            ended[0] = bytes(self._partial + ended[0]).removeprefix(codecs.BOM_UTF8)
            self._partial.clear()
        self._partial += rest
        events = []
        for line in ended:
            if line.startswith(b"data:"):
                self._data.append(line[5:].removeprefix(b" "))
            elif not line and self._data:
                events.append(b"\n".join(self._data))
                self._data.clear()
        return events

    def close(self) -> list[bytes]:
        """Some servers leave out the blank line after their last event."""
        return self.feed(b"\n\n")
