"""Turn the plain text that a model wrote back into a file's own style.

The model sees LF endings, no BOM, and U+FFFD for undecodable bytes. Lines that it left alone keep their
bytes, and new lines take the ending of their neighbours.
"""

import re

from lsp_agent.text.diff import diff_lines
from lsp_agent.text.document import SURROGATE, Document, ending_of

_UNREADABLE = re.compile("[\ud800-\udfff\ufffd]")


class EditError(Exception):
    """An edit cannot be made. The message is written for the model and says how to correct it."""


def restyle(original: Document, lines: list[str], final_newline: bool | None = None) -> Document:
    """`original` with `lines` as its content. Unless told otherwise, it ends as it did."""
    if final_newline is None:
        final_newline = original.has_final_newline or not original.text
    if lines and not lines[-1]:
        final_newline = True  # Without an ending, an empty last line would not exist.
    if original.text == original.plain:
        return Document("\n".join(lines) + "\n" * (final_newline and bool(lines)), bom=original.bom)

    kept = original.lines.copy()
    if not original.has_final_newline:
        kept[-1] += ending_of(kept[-2]) if len(kept) > 1 else "\n"
    result: list[str] = []
    copied = 0
    for hunk in diff_lines(original.plain_lines, lines):
        _refuse_lookalikes(original, hunk.start, hunk.end)
        ending = ending_of(kept[hunk.start if hunk.end > hunk.start else max(hunk.start - 1, 0)])
        block = "".join(line + ending for line in lines[hunk.new_start : hunk.new_end])
        result += kept[copied : hunk.start]
        result.append(_restore_bytes(original, "".join(kept[hunk.start : hunk.end]), block))
        copied = hunk.end
    text = "".join(result + kept[copied:])
    return Document(text if final_newline else text.rstrip("\r\n"), bom=original.bom)


def _refuse_lookalikes(original: Document, start: int, end: int) -> None:
    """Lines that differ only in undecodable bytes look the same to the model, and to the diff."""
    for line in set(original.plain_lines[start:end]):
        twins = (n for n, other in enumerate(original.plain_lines) if other == line) if "\ufffd" in line else ()
        if len(set(map(original.line, twins))) > 1:
            raise EditError("Some lines differ only in bytes that are not UTF-8, so this edit could hit the wrong one.")


def _restore_bytes(original: Document, old: str, new: str) -> str:
    if "\ufffd" not in new or not SURROGATE.search(original.text):
        return new
    unreadable = _UNREADABLE.findall(old)
    if len(unreadable) != new.count("\ufffd"):
        raise EditError(
            "This file holds bytes that are not UTF-8, shown to you as \ufffd. The edit would add, drop or "
            "move some of them. Edit around them instead."
        )
    originals = iter(unreadable)
    return re.sub("\ufffd", lambda _: next(originals), new)
