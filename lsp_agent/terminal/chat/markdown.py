"""Markdown as lines. Nothing that was written is dropped: HTML stays text, and a wide table becomes a list."""

import re
from collections.abc import Sequence

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node
from rich.syntax import Syntax
from rich.text import Text

from lsp_agent.terminal.chat.lines import ACCENT, Lines, folded, hanging, plain, wrapped
from lsp_agent.terminal.output import printable

# Blocks are shown as they come, so a link cannot wait for a definition further down.
PARSER = (
    MarkdownIt("commonmark", {"html": False, "maxNesting": 100}).enable(["table", "strikethrough"]).disable("reference")
)
_INLINE_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "code_inline": ACCENT, "link": "underline"}
_CELL_EDGE = re.compile(r"(?<!\\)\|")
_NARROWEST_COLUMN = 12
_LONGEST_HIGHLIGHTED = 50_000


def markdown(source: str, width: int) -> Lines:
    tokens, rows = PARSER.parse(source := printable(source)), source.split("\n")
    for table in (token for token in tokens if token.type == "table_open" and token.map):
        table.meta["rows"] = rows[slice(*table.map or ())]
    return _blocks(Node(tokens).children, width)


def code(source: str, language: str, width: int, earlier: Sequence[str] = ()) -> Lines:
    """`earlier` are the lines above, which are not shown but may leave a string open."""
    whole = plain("\n".join([*earlier, source])).plain
    text = Text(whole)
    if language and len(whole) <= _LONGEST_HIGHLIGHTED:
        highlighted = Syntax("", language, theme="ansi_dark").highlight(whole)
        text.spans = [span for span in highlighted.spans if span.start < len(whole)]
    return [piece for line in text.split(allow_blank=True)[len(earlier) :] for piece in folded(line, width)]


def language_of(info: str) -> str:
    return next(iter(info.split()), "")


def _blocks(nodes: Sequence[Node], width: int, *, tight: bool = False) -> Lines:
    lines: Lines = []
    for node in nodes:
        if lines and not (tight and node.type.endswith("_list")):
            lines.append(Text())
        lines += _block(node, width)
    return lines


def _block(node: Node, width: int) -> Lines:
    match node.type:
        case "heading":
            return wrapped(_inline(node, "bold underline" if node.tag == "h1" else "bold"), width)
        case "fence" | "code_block":
            return code(node.content.removesuffix("\n"), language_of(node.info), width)
        case "blockquote":
            bar = plain("│ ", "dim")
            return hanging(bar, _blocks(node.children, width - 2), bar)
        case "bullet_list" | "ordered_list":
            return [line for item in node.children for line in _item(item, width)]
        case "table" if _has_extra_cells(node.meta["rows"]):
            return code("\n".join(node.meta["rows"]), "", width)
        case "table":
            rows = (row for part in node.children for row in part.children)
            return _table([list(map(_inline, row.children)) for row in rows], width)
        case "hr":
            return [plain("─" * min(width, 40), "dim")]
    return wrapped(_inline(node), width)


def _item(item: Node, width: int) -> Lines:
    mark = f"{item.info}. " if item.info else "• "
    return hanging(plain(mark, ACCENT), _blocks(item.children, width - len(mark), tight=True) or [Text()])


def _inline(node: Node, style: str = "") -> Text:
    if node.type in ("softbreak", "hardbreak"):
        return Text("\n")
    text = Text.assemble(*map(_inline, node.children)) if node.children else plain(node.content)
    text.stylize(style or _INLINE_STYLES.get(node.type, ""))
    target = str(node.attrs.get("href") or node.attrs.get("src") or "")
    return text.append(plain(f" ({target})", "dim")) if target not in ("", text.plain) else text


def _has_extra_cells(rows: list[str]) -> bool:
    """The parser drops them, and `int | None` in a cell makes one."""
    heading, *others = (len(_CELL_EDGE.findall(row.strip("|> "))) for row in rows)
    return max(others) > heading


def _table(rows: list[Lines], width: int) -> Lines:
    for heading in rows[0]:
        heading.stylize("bold")
    widths = [max(1, *(cell.cell_len for cell in column)) for column in zip(*rows, strict=True)]
    room = width - 2 * (len(widths) - 1)
    cap = next((cap for cap in range(width, _NARROWEST_COLUMN, -1) if sum(min(w, cap) for w in widths) <= room), None)
    if cap is None:
        records = ([Text(": ").join(pair) for pair in zip(rows[0], row, strict=True)] for row in rows[1:])
        return wrapped(Text("\n\n").join([Text("\n").join(record) for record in records] or rows[0]), width)
    widths = [min(each, cap) for each in widths]
    rule = [plain("─" * each, "dim") for each in widths]
    return [line for row in (rows[0], rule, *rows[1:]) for line in _row(row, widths)]


def _row(cells: Lines, widths: list[int]) -> Lines:
    columns = [wrapped(cell, width) for cell, width in zip(cells, widths, strict=True)]
    height = max(map(len, columns))
    for column, width in zip(columns, widths, strict=True):
        column += [Text() for _ in range(height - len(column))]
        for line in column:
            line.align("left", width)
    return [Text("  ").join(line) for line in zip(*columns, strict=True)]
