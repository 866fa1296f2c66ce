"""Put any text into Markdown so that it stays inside its own block."""

import re

_FENCE = re.compile(r"^ {0,3}(`{3,}|~{3,})(.*)", re.MULTILINE)


def quoted(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.split("\n"))


def code(text: str) -> str:
    ticks, space = _ticks(text, 1), " " * ("`" in text)
    return f"{ticks}{space}{text}{space}{ticks}"


def fenced(text: str, language: str = "") -> str:
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{text}\n{ticks}"


def closed(markdown: str) -> str:
    """A code block that is still being written must not swallow the rest of the page."""
    opened = ""
    for fence, rest in _FENCE.findall(markdown):
        opened = fence if not opened else "" if fence.startswith(opened) and not rest.strip() else opened
    return f"{markdown}\n{opened}" if opened else markdown


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
