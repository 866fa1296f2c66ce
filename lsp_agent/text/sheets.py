"""CSV as spreadsheets save it, and as they can open it without running any of it."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple

_DELIMITERS = ",;\t|"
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
    """Empty rows and columns are dropped. The delimiter is the one that gives the first row the most cells."""
    declared = _DECLARED.match(text)
    text = "\n" + text[declared.end() :] if declared else text
    delimiter = declared[1] if declared else max(_DELIMITERS, key=lambda each: _width(text, each))
    if not (numbered := _rows(text, delimiter)):
        raise SheetError("it is empty.")
    (first, names), *body = numbered
    for line, row in body:
        if stray := next(
            (cell for name, cell in zip_longest(names, row, fillvalue="") if cell.strip() and not name.strip()), ""
        ):
            raise SheetError(
                f"line {line} has {stray[:40]!r} in a column that line {first} does not name. "
                "The first row must name every column, with no title above it."
            )
    columns = [index for index, name in enumerate(names) if name.strip()]
    header = [" ".join(names[index].split()) for index in columns]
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


def _width(text: str, delimiter: str) -> int:
    return len(next(csv.reader(io.StringIO(text.lstrip()[:100_000], newline=""), delimiter=delimiter), []))


def _rows(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True, skipinitialspace=True)
    try:
        return [(reader.line_num, row) for row in reader if "".join(row).strip()]
    except csv.Error as error:
        raise SheetError(f"line {reader.line_num}: {error}. See that its quotation marks are in pairs.") from None
