"""Put any text into Markdown so that it stays inside its own block."""

import re

from lsp_agent.text.document import Document

_FENCE = re.compile(r"( *)(`{3,}(?!.*`)|~{3,})(.*)")
_HIGH_HEADING = re.compile(r"^( {0,3})#{1,2}(?= |\t|$)")


def quoted(text: str) -> str:
    return "\n".join(f"> {line}" for line in Document(text).plain.split("\n"))


def code(text: str) -> str:
    ticks, space = _ticks(text, 1), " " * ("`" in text)
    return f"{ticks}{space}{' '.join(text.splitlines())}{space}{ticks}"


def fenced(text: str, language: str = "") -> str:
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{text}\n{ticks}"


def closed(markdown: str) -> str:
    """Its headings go below the page's own, and a code block that is still being written is closed."""
    lines, indentation, opened = [], "", ""
    for line in Document(markdown).plain_lines:
        fence = _FENCE.match(line)
        if fence and not opened:
            indentation, opened = fence[1], fence[2]
        elif fence and fence[2].startswith(opened) and not fence[3].strip() and len(fence[1]) < len(indentation) + 4:
            opened = ""
        lines.append(line if opened or "#" not in line else _HIGH_HEADING.sub(r"\1###", line))
    return "\n".join([*lines, indentation + opened] if opened else lines)


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
