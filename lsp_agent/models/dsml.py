"""Heal DSML, DeepSeek's own tool-call markup, when a server lets it through as text.

    <｜DSML｜tool_calls>
    <｜DSML｜invoke name="read">
    <｜DSML｜parameter name="limit" string="false">40</｜DSML｜parameter>
    </｜DSML｜invoke>
    </｜DSML｜tool_calls>

The bars may be doubled or look-alikes, a space may precede a tag's name, and the wrapper has three names or
is missing. Markup in a code fence or code span is a quotation, and stays text.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from lsp_agent.models.messages import ToolSchema

_BARS = "[｜|‖]{1,2}"
_TAG = re.compile(rf"<(/?){_BARS}DSML{_BARS} ?(\w+)([^<>\n]{{0,400}})>")
_TAG_START = re.compile(rf"</?(?:{_BARS}(?:D(?:S(?:M(?:L(?:{_BARS}[^<>\n]{{0,440}})?)?)?)?)?)?\Z")
_ATTRIBUTE = re.compile(r"""(\w+)\s*=\s*(["'])(.*?)\2""")
_TOKEN = re.compile(r"`+|~{3,}|\n")
_UNFINISHED_RUN = re.compile(r"(?:`{1,40}|~{1,40})\Z")


class HealedCall(NamedTuple):
    name: str
    arguments: str


class DsmlHealer:
    """A filter on streamed text. It holds back only what could be the start of a tag."""

    def __init__(self, tools: Sequence[ToolSchema]) -> None:
        self._schemas = {tool.name: tool.parameters.get("properties", {}) for tool in tools}
        self._held = ""
        self._quoting = _Quoting()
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
        elif not last and (run := _UNFINISHED_RUN.search(text, max(len(text) - 40, 0))):
            text, self._held = text[: run.start()], run[0]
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
        declared = self._schemas.get(self._tool or "", {}).get(parameter.get("name"), {}).get("type")
        if parameter.get("string", "true" if declared == "string" else "false") == "true":
            return body
        try:
            return json.loads(body)
        except (ValueError, RecursionError):
            return body


class _Quoting:
    """Whether Markdown, read so far, is inside a code fence or a code span."""

    def __init__(self) -> None:
        self._opener = ""
        self._fenced = False
        self._line_is_blank = True
        self._on_opening_line = False

    @property
    def active(self) -> bool:
        return bool(self._opener)

    def read(self, text: str) -> None:
        seen = 0
        for token in _TOKEN.finditer(text):
            self._line_is_blank &= not text[seen : token.start()].strip(" \t>")
            seen = token.end()
            self._take(token[0])
            self._line_is_blank = token[0] == "\n"
        self._line_is_blank &= not text[seen:].strip(" \t>")

    def _take(self, token: str) -> None:
        if token == "\n":
            self._on_opening_line = False
            self._opener = self._opener if self._fenced else ""
        elif not self._opener:
            # Three backticks open a fence wherever they stand: missing a quotation would run it.
            self._fenced = self._on_opening_line = len(token) >= 3 and (token[0] == "`" or self._line_is_blank)
            self._opener = token if self._fenced or token[0] == "`" else ""
        elif self._fenced and self._line_is_blank:
            self._opener = "" if token.startswith(self._opener) else self._opener
        elif token == self._opener and (self._on_opening_line or not self._fenced):
            self._opener = ""
