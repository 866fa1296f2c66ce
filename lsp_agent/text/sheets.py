"""CSV as spreadsheets save it, and as they can open it without running any of it."""

import contextlib
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, zip_longest
from typing import NamedTuple

from lsp_agent.text.phrases import one_line

MAX_ROWS = 10_000

_DELIMITERS = ",;\t|"
_MAX_COLUMNS = 1000
_SAMPLE_ROWS = 50
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*(?:\r\n|\r|\n)')
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d[\d.,]*")


class SheetError(Exception):
    pass


class Sheet(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    delimiter: str = ","


def read_sheet(text: str) -> Sheet:
    """Empty rows and columns are dropped."""
    declared = _DECLARED.match(text)
    text = "\n" + text[declared.end() :] if declared else text
    delimiter = declared[1] if declared else _delimiter(text)
    if not (numbered := [*islice(_rows(text, delimiter), MAX_ROWS + 2)]):
        raise SheetError("it is empty.")
    (first, names), *body = numbered
    if len(body) > MAX_ROWS or len(names) > _MAX_COLUMNS:
        raise SheetError(f"it can have at most {MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns.")
    for line, row in body:
        if stray := next(
            (cell for name, cell in zip_longest(names, row, fillvalue="") if cell.strip() and not name.strip()), ""
        ):
            raise SheetError(
                f"line {line} has {stray[:40]!r} in a column that line {first} does not name. "
                "The first row must name every column, with no title above it."
            )
    columns = [index for index, name in enumerate(names) if name.strip()]
    header = [one_line(names[index]) for index in columns]
    if twice := next((name for name in header if [*map(str.casefold, header)].count(name.casefold()) > 1), None):
        raise SheetError(f"two columns are named {twice!r}. Rename one.")
    return Sheet(header, [[row[index] if index < len(row) else "" for index in columns] for _, row in body], delimiter)


def write_sheet(sheet: Sheet) -> str:
    """With the byte order mark without which Excel misreads UTF-8."""
    out = io.StringIO()
    rows: Iterable[Sequence[str]] = (sheet.header, *sheet.rows)
    csv.writer(out, delimiter=sheet.delimiter, quoting=csv.QUOTE_ALL).writerows(map(_as_text, row) for row in rows)
    return f"\ufeff{out.getvalue()}"


def _as_text(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def _delimiter(text: str) -> str:
    """The one that cuts the first rows evenly, or else the one that gives the very first the most cells."""
    widths = {each: _widths(text, each) for each in _DELIMITERS}
    even = [each for each, found in widths.items() if len(set(found)) == 1 and found[0] > 1]
    if len(even) > 1:
        raise SheetError(
            f"both {even[0]!r} and {even[1]!r} could separate its columns. Say which in a first line, such as sep=;"
        )
    return even[0] if even else max(widths, key=lambda each: widths[each][:1] or [1])


def _widths(text: str, delimiter: str) -> list[int]:
    """Of the first rows, as far as they can be read that way."""
    widths = []
    with contextlib.suppress(SheetError):
        for _, row in islice(_rows(text, delimiter), _SAMPLE_ROWS):
            widths.append(len(row))
    return widths


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True, skipinitialspace=True)
    try:
        yield from ((reader.line_num, row) for row in reader if "".join(row).strip())
    except csv.Error as error:
        raise SheetError(f"line {reader.line_num}: {error}. See that its quotation marks are in pairs.") from None
