"""What a file declares, according to its language server."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lsp_agent.language.server import LanguageServer
from lsp_agent.system.aside import aside_if_many
from lsp_agent.system.wire import Json, parse
from lsp_agent.text.document import Document, Encoding, Position

# LSP's numbers for a method, a constructor and a function, whose insides are nobody else's business.
_CALLABLE = (6, 9, 12)
_BYTES_PER_SYMBOL = 200
WORD = re.compile(r"[\w$]+")


class Declaration(NamedTuple):
    names: tuple[str, ...]
    """Its own, after those of what encloses it."""
    start: Position
    """Of its name."""
    lines: range
    depth: int


async def outline(server: LanguageServer, path: Path) -> list[Declaration]:
    """In the order of the file. Local variables are left out."""
    await server.ready()
    if not server.can("documentSymbolProvider"):
        return []
    with server.mirror.holding([path]):
        document = server.workspace.read_or_empty(path)
        answer = await server.call("textDocument/documentSymbol", {"textDocument": {"uri": path.as_uri()}}, bytes)

    def read() -> list[Declaration]:
        found = _walk(parse(answer) or (), (), 0, document, server.encoding)
        return sorted(found, key=lambda each: (each.lines.start, each.depth))

    return await aside_if_many(len(answer) // _BYTES_PER_SYMBOL, read)


def _walk(
    symbols: Sequence[Json], scope: tuple[str, ...], depth: int, document: Document, encoding: Encoding
) -> Iterator[Declaration]:
    for symbol in symbols:
        span = symbol.get("range") or symbol["location"]["range"]
        # Servers name a method's owner in their own ways: `(*Cart).Total`, `impl Cart`, `Cart::total`.
        words = WORD.findall(re.sub(r"<[^<>]*>|(?<=\w)\(.*", "", symbol["name"]))
        if not words:
            continue
        names = (*scope, *WORD.findall(symbol.get("containerName") or ""), *words)
        start = document.from_lsp(symbol.get("selectionRange", span)["start"], encoding)
        if (column := document.line(start.line).find(words[-1], start.column)) >= 0:
            start = Position(start.line, column)
        yield Declaration(names, start, range(span["start"]["line"], span["end"]["line"] + 1), depth)
        if symbol["kind"] not in _CALLABLE:
            yield from _walk(symbol.get("children") or (), names, depth + 1, document, encoding)


def describe_outline(declarations: Sequence[Declaration], size: int) -> str:
    """Names and lines, in at most `size` characters. The deepest levels go first, then the shortest."""
    entries = {
        each: f"{'  ' * each.depth}{each.names[-1]} {each.lines.start + 1}-{each.lines.stop}\n" for each in declarations
    }
    kept = set()
    for each in sorted(entries, key=lambda each: (each.depth, -len(each.lines))):
        if (size := size - len(entries[each])) < 0:
            break
        kept.add(each)
    return "".join(entry for each, entry in entries.items() if each in kept).rstrip()
