"""`artifact`: show the user a Markdown, HTML or image result."""

import html
import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from lsp_agent.agent.effects import Effects
from lsp_agent.agent.events import Notice
from lsp_agent.agent.session import new_id
from lsp_agent.agent.tool import Arguments, Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.models.images import is_image
from lsp_agent.models.keys import without_keys
from lsp_agent.system.files import write_file
from lsp_agent.system.paths import artifacts_folder
from lsp_agent.tools.whole_files import WholeFiles

_KINDS = {".md": "markdown", ".html": "html", ".htm": "html", ".svg": "html"}
# A browser is outside the sandbox. So the page runs no script, loads nothing and leads nowhere.
_FRAME = """\
<!doctype html><meta charset="utf-8"><title>{title}</title>
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:">
<meta http-equiv="x-dns-prefetch-control" content="off">
<iframe sandbox style="position: fixed; inset: 0; width: 100%; height: 100%; border: 0" srcdoc="{page}"></iframe>
"""
# Hints to connect early are not held by that policy, and a frame can carry one in disguise.
_CONNECTING_ELEMENT = re.compile(r"<(?=(link|i?frame)\b)", re.IGNORECASE)


class ArtifactArguments(Arguments, frozen=True):
    title: str = "result"
    content: Annotated[str, Meta(max_length=5_000_000)] = ""
    format: Literal["markdown", "html"] = "markdown"
    file_path: Annotated[str, Meta(description="In place of content: a Markdown, HTML, SVG or image file")] = ""

    @property
    def subject(self) -> str:
        return self.file_path or self.title


def artifact_tools(effects: Callable[[Turn], Effects], show: Callable[[Path], Awaitable[bool]]) -> list[Tool[Any]]:
    async def artifact(arguments: ArtifactArguments, turn: Turn) -> str:
        files = WholeFiles(effects(turn))
        # A link's own name must not choose the program that opens what it leads to.
        source = files.workspace.resolve(arguments.file_path)
        if bool(arguments.file_path) == bool(arguments.content):
            raise ToolError("Give either content or file_path.")
        if arguments.content:
            suffix, data = _page(arguments.content, arguments.format, arguments.title)
        elif is_image(source):
            suffix, data = source.suffix, await files.read(arguments.file_path)
        elif kind := _KINDS.get(source.suffix.lower()):
            suffix, data = _page(await files.read_text(arguments.file_path, "replace"), kind, source.name)
        else:
            raise ToolError(f"{arguments.file_path} is not there, or is no Markdown, HTML, SVG or image file.")
        name = "-".join(re.findall(r"\w+", source.stem if arguments.file_path else arguments.title))[:40]
        write_file(path := artifacts_folder(turn.outermost.session.id) / f"{name}-{new_id()[:6]}{suffix}", data)
        turn.emit(Notice(f"{name} is in {path}"))
        if await show(path):
            return "It is shown to the user."
        return f"It could not be opened. The user was told of {path}."

    description = (
        "Show the user a report, a page or a picture, beside the chat. HTML must be static and self-contained."
    )
    return [Tool("artifact", description, ArtifactArguments, artifact, "read")]


def _page(text: str, kind: str, title: str) -> tuple[str, bytes]:
    text = without_keys(text)
    if kind == "markdown":
        return ".md", text.encode(errors="replace")
    framed = _FRAME.format(title=html.escape(title), page=html.escape(_CONNECTING_ELEMENT.sub("<no-", text)))
    return ".html", framed.encode(errors="replace")
