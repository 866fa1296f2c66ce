"""The bytes of a page, as Markdown or plain text."""

import contextlib
import re
import warnings
from collections.abc import Iterator
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag, UnusualUsageWarning
from bs4.dammit import EncodingDetector
from markdownify import ATX, MarkdownConverter

from lsp_agent.agent.tool import ToolError
from lsp_agent.text.document import displayable

_HTML = ("text/html", "application/xhtml+xml")
_STARTS_AS_HTML = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html)", re.IGNORECASE)
_NEVER_TEXT = re.compile(r"(image|audio|video|font)/(?!svg)|application/pdf")
_UNSEEN = ["script", "style", "template", "svg", "iframe", "title"]
_LANGUAGE = re.compile(r"\blang(?:uage)?-([\w+#-]+)")
# Browsers read these labels as wider charsets, and pages rely on that.
_WIDER = {"iso-8859-1": "cp1252", "latin1": "cp1252", "gb2312": "gb18030", "gbk": "gb18030", "shift_jis": "cp932"}

warnings.filterwarnings("ignore", category=UnusualUsageWarning)


def page_text(body: bytes, content_type: str, charset: str | None, url: str) -> str:
    kind = content_type.partition(";")[0].strip().lower()
    is_html = kind in _HTML or (not kind and bool(_STARTS_AS_HTML.match(body)))
    if _NEVER_TEXT.match(kind) or "\0" in (text := _decoded(body, charset, is_html=is_html)):
        raise ToolError(f"{url} is {kind or 'binary'}, and only text can be fetched.")
    return displayable(_markdown(text, url) if is_html else text).replace("\r\n", "\n")


def _decoded(body: bytes, charset: str | None, *, is_html: bool) -> str:
    """A byte order mark counts for most, then the header, then what the page says of itself."""
    body, marked = EncodingDetector.strip_byte_order_mark(body)
    for label in filter(None, [marked, charset, EncodingDetector.find_declared_encoding(body, is_html)]):
        with contextlib.suppress(LookupError, ValueError):
            return body.decode(_WIDER.get(label.lower(), label), "replace")
    try:
        return body.decode()
    except UnicodeError:
        return body.decode("cp1252", "replace")


def _markdown(html: str, url: str) -> str:
    page = BeautifulSoup(html, "html.parser")
    title = " ".join(page.title.get_text().split()) if page.title else ""
    for unseen in page.find_all(_UNSEEN):
        unseen.extract()
    base = _absolute(url, str(tag["href"])) if (tag := page.find("base", href=True)) else url
    for link, attribute in _links(page):
        link[attribute] = _absolute(base, str(link[attribute]))
    converter = MarkdownConverter(
        heading_style=ATX, escape_underscores=False, escape_asterisks=False, code_language_callback=_language
    )
    try:
        text = converter.convert_soup(page)
    except RecursionError:
        text = page.get_text("\n", strip=True)
    return f"{title and f'Title: {title}'}\n\n{text.strip()}".strip()


def _links(page: BeautifulSoup) -> Iterator[tuple[Tag, str]]:
    yield from ((tag, "href") for tag in page.find_all("a", href=True))
    yield from ((tag, "src") for tag in page.find_all("img", src=True))


def _absolute(base: str, link: str) -> str:
    """Nothing for one that cannot be followed, such as an image that is written out in its address."""
    try:
        return "" if link.startswith(("data:", "javascript:")) else urljoin(base, link)
    except ValueError:
        return ""


def _language(block: Tag) -> str:
    named = _LANGUAGE.search(" ".join(str(tag.get("class")) for tag in (block, block.code) if tag))
    return named[1] if named else ""
