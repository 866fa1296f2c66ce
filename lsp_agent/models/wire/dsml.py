"""Heal DSML, DeepSeek's own tool-call markup, when a server lets it through as text.

    <｜DSML｜tool_calls>
    <｜DSML｜invoke name="read">
    <｜DSML｜parameter name="limit" string="false">40</｜DSML｜parameter>
    </｜DSML｜invoke>
    </｜DSML｜tool_calls>

The bars may be doubled or look-alikes, a space may precede a tag's name, and the wrapper has three names or
is missing. Markup in code or in reasoning is a quotation, and stays text.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from lsp_agent.models.messages import ToolSchema
from lsp_agent.models.wire.pieces import HealedCall, Schemas
from lsp_agent.models.wire.quoting import Quoting

_BARS = "[｜|‖]{1,2}"
_TAG = re.compile(rf"<(/?){_BARS}DSML{_BARS} ?(\w+)([^<>\n]{{0,400}})>")
_TAG_START = re.compile(rf"</?(?:{_BARS}(?:D(?:S(?:M(?:L(?:{_BARS}[^<>\n]{{0,440}})?)?)?)?)?)?\Z")
_ATTRIBUTE = re.compile(r"""(\w+)\s*=\s*(["'])(.*?)\2""")


class DsmlHealer:
    """A filter on streamed text. It holds back only what could be the start of a tag."""

    def __init__(self, tools: Sequence[ToolSchema]) -> None:
        self._schemas = Schemas(tools)
        self._held = ""
        self._quoting = Quoting()
        self._after_markup = False
        self._tool: str | None = None
        self._parameter: dict[str, str] | None = None
        self._arguments: dict[str, Any] = {}
        self._body: list[str] = []
        self.cut_short = False
        """Set by `close` if the text ended inside a call."""

    def feed(self, chunk: str, *, last: bool = False) -> Iterator[str | HealedCall]:
        text, self._held = self._held + chunk, ""
        if not last and (start := _TAG_START.search(text, max(len(text) - 460, 0))):
            text, self._held = text[: start.start()], start[0]
        copied = 0
        for tag in _TAG.finditer(text):
            yield from self._take_text(text[copied : tag.start()])
            copied = tag.end()
            if self._quoting.active or (self._parameter is not None and tag[1] + tag[2] != "/parameter"):
                yield from self._take_text(tag[0])
            else:
                yield from self._take_tag(tag[1] + tag[2], {m[1]: m[3] for m in _ATTRIBUTE.finditer(tag[3])})
        yield from self._take_text(text[copied:])

    def close(self) -> Iterator[str | HealedCall]:
        inside_tag = "DSML" in self._held and not self._quoting.active
        if not inside_tag:
            yield from self.feed("", last=True)
        self.cut_short = inside_tag or self._tool is not None

    def _take_text(self, text: str) -> Iterator[str]:
        if self._tool is not None:
            self._body.append(text)
        elif text := text.lstrip() if self._after_markup else text:
            self._after_markup = False
            self._quoting.read(text)
            yield text

    def _take_tag(self, tag: str, attributes: dict[str, str]) -> Iterator[HealedCall]:
        self._after_markup = True
        body, self._body = "".join(self._body), []
        if tag == "parameter" and self._tool is not None:
            self._parameter = attributes
        elif tag == "/parameter" and self._parameter is not None:
            self._arguments[self._parameter.get("name", "")] = self._value(self._parameter, body)
            self._parameter = None
        elif tag != "/parameter":
            # Any other tag ends the call that is open, whether or not it is the right closing tag.
            if self._tool is not None:
                bare_json = not self._arguments and body.strip()
                yield HealedCall(self._tool, bare_json or json.dumps(self._arguments, ensure_ascii=False))
            self._tool = attributes.get("name", "") if tag == "invoke" else None
            self._arguments = {}

    def _value(self, parameter: dict[str, str], body: str) -> Any:
        is_text = parameter["string"] == "true" if "string" in parameter else None
        return self._schemas.value(self._tool or "", parameter.get("name", ""), body, is_text)
