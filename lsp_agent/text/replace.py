"""The text operations behind the `edit` and `write` tools."""

from lsp_agent.text.document import Document
from lsp_agent.text.matching import LINES_NAMED, LineFinder, name_lines
from lsp_agent.text.restyle import EditError, restyle


def overwrite(document: Document, content: str) -> Document:
    """`content` in the style of the text that it replaces."""
    if not document.text:
        return Document(content.removeprefix("\ufeff"), bom=document.bom or content.startswith("\ufeff"))
    return restyle(document, Document(content.removeprefix("\ufeff")).plain_lines)


def replace(document: Document, old_string: str, new_string: str, *, everywhere: bool = False) -> Document:
    old, new = Document(old_string.removeprefix("\ufeff")), Document(new_string.removeprefix("\ufeff"))
    if old.plain == new.plain:
        raise EditError("old_string and new_string are the same, so there is nothing to change.")
    if not old.plain:
        if document.plain.strip():
            raise EditError("old_string is empty. Quote the text to replace, or use write for the whole file.")
        return overwrite(document, new_string)
    first = document.plain.find(old.plain)
    # A quotation that lacks some of its indentation matches too, but the lines that replace it would lack it as well.
    lead = document.plain[document.plain.rfind("\n", 0, first) + 1 : first]
    underindented = first > 0 and lead.isspace() and old.plain[0] in " \t"
    if first < 0 or (underindented and LineFinder(document.plain_lines).find(old.plain_lines)):
        return _replace_lines(document, old.plain_lines, new.plain_lines, everywhere)
    if not everywhere and document.plain.find(old.plain, first + 1) >= 0:
        raise _ambiguous(_lines_holding(document.plain, old.plain))
    result = Document(document.plain.replace(old.plain, new.plain))
    return restyle(document, result.plain_lines, result.has_final_newline)


def _replace_lines(document: Document, old: list[str], new: list[str], everywhere: bool) -> Document:
    """The second try: whole lines, whatever their whitespace."""
    finder = LineFinder(document.plain_lines)
    starts = finder.find(old) if "".join(old).strip() else []
    if not starts:
        raise EditError(f"old_string is not in the file. {finder.show_nearest(old)}")
    if len(starts) > 1 and not everywhere:
        raise _ambiguous(starts)
    lines: list[str] = []
    copied = 0
    for start in starts:
        if start >= copied:
            lines += [*document.plain_lines[copied:start], *finder.replacement(start, old, new)]
            copied = start + len(old)
    return restyle(document, lines + document.plain_lines[copied:])


def _lines_holding(text: str, needle: str) -> list[int]:
    numbers: list[int] = []
    offset = text.find(needle)
    while offset >= 0 and len(numbers) <= LINES_NAMED:
        numbers.append(text.count("\n", 0, offset))
        offset = text.find(needle, offset + 1)
    return numbers


def _ambiguous(starts: list[int]) -> EditError:
    return EditError(
        f"old_string occurs more than once, at {name_lines(starts)}. "
        "Quote more of the text around the one you mean, or set replace_all."
    )
