"""What a Python module takes from others, and which of its names depend on which. Pure.

Words are read and not syntax, so a file that does not parse is read too. Where in doubt, a name counts as used.
"""

import re
import symtable
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from lsp_agent.language.lexing import COMMENT, STRING, masked
from lsp_agent.language.outline import WORD
from lsp_agent.text.diff import diff_lines

EVERY_NAME = "*"

_IMPORT = re.compile(r"(?:\bfrom\s*([\w.]+)\s*)?\bimport\b([^;]*)")
_CLAUSE = re.compile(r"([\w.*]+)(?:[\s\\]+as[\s\\]+(\w+))?")
_ATTRIBUTE = re.compile(r"\b(\w+)[\s\\]*\.\s*(?=(\w+))")
_PROSE = re.compile(rf"[\s{COMMENT}]*|\s*[rRuU]?{STRING}+[\s{COMMENT}]*")
_STARTS_AFRESH = re.compile(r"@|(?:class|def|async def|import|from [\w.]+ import) ")
_GOES_ON = re.compile(r"\s|(?:elif|else|except|finally)\b")
_DEFINITION = re.compile(r"(?:class|def|async\s+def)\s+(\w+)")
_FUNCTION = re.compile(r"\s*(?:async\s+)?def\s")
_ANNOTATED_FUNCTION = re.compile(rf"(?s){_FUNCTION.pattern}.*->")
# What a function's body can tell a checker about the names outside it, apart from its result.
_LEAKS = re.compile(r"\b(?:global|yield)\b|^\s*\(?[^=(]*\w\.\w[^=(]*=(?!=)|\b(?:for|as) [\w, (]*\w\.\w")
_GLOBAL = re.compile(r"\bglobal\s([\w, ]+)")
# Such a statement narrows the types of other names, or keeps the rest of the module from running.
_STEERS = re.compile(r"\b(?:assert|raise|_?exit)\b")


class Line(NamedTuple):
    """A logical one, with its brackets closed."""

    text: str
    code: str
    """The text, with comments and strings masked."""

    @property
    def indent(self) -> int:
        return len(self.code) - len(self.code.lstrip())


class Imported(NamedTuple):
    source: str
    """The end of the module's path, as in `/shop/prices`. Of a relative import it is the whole path."""
    name: str
    """Empty where the source itself is imported."""
    bound_as: str


class Statement(NamedTuple):
    """One at the top of a module, as far as other modules can see it. Each imported name is one."""

    text: str
    binds: set[str]
    uses: set[str]


class Module:
    def __init__(self, path: Path, text: str, infers_results: bool) -> None:
        """`infers_results` says whether the checker reads a function's body for a result that is not annotated."""
        self._path, self._text = path, text
        self._sealed = _ANNOTATED_FUNCTION if infers_results else _FUNCTION

    @cached_property
    def imports(self) -> list[Imported]:
        return [each for line in self._lines for each in self._imported(line)]

    @cached_property
    def words(self) -> set[str]:
        """Strings count, as they may hold annotations or be formatted."""
        return set(WORD.findall("\n".join(line.text for line in self._lines)))

    @cached_property
    def attributes(self) -> set[tuple[str, str]]:
        """Each with the word before its dot."""
        return set(_ATTRIBUTE.findall("\n".join(line.text for line in self._lines)))

    @cached_property
    def statements(self) -> list[Statement]:
        groups: list[list[Line]] = []
        for line in _without_bodies(self._lines, self._sealed):
            if not groups or not (_GOES_ON.match(line.code) or groups[-1][-1].code.startswith("@")):
                groups.append([])
            groups[-1].append(line)
        return [statement for group in groups for statement in self._read(group)]

    def differing_names(self, other: "Module") -> set[str]:
        ours, theirs = self.statements, other.statements
        hunks = diff_lines([each.text for each in ours], [each.text for each in theirs])
        changed = (
            each for hunk in hunks for each in ours[hunk.start : hunk.end] + theirs[hunk.new_start : hunk.new_end]
        )
        return {name for statement in changed for name in statement.binds}

    def depending_on(self, names: Iterable[str]) -> set[str]:
        """The names whose types may follow from those."""
        found, news = set[str](), set(names)
        while news:
            news = {name for each in self.statements if not news.isdisjoint(each.uses) for name in each.binds} - found
            found |= news
        return found

    @cached_property
    def _lines(self) -> list[Line]:
        """Without comments and docstrings."""
        code, spans, start, depth = masked(self._path, self._text), list[slice](), 0, 0
        for physical in code.split("\n"):
            end = start + len(physical)
            if depth > 0 and _STARTS_AFRESH.match(physical):
                depth = 0  # A bracket was left open.
            if depth > 0 or code[start - 2 : start] == "\\\n":
                spans[-1] = slice(spans[-1].start, end)
            else:
                spans.append(slice(start, end))
            depth = max(depth + sum(map(physical.count, "([{")) - sum(map(physical.count, ")]}")), 0)
            start = end + 1
        return [Line(self._text[span], code[span]) for span in spans if not _PROSE.fullmatch(code[span])]

    def _imported(self, line: Line) -> Iterator[Imported]:
        for source, clauses in _IMPORT.findall(line.code) if "import" in line.code else ():
            for name, alias in _CLAUSE.findall(clauses):
                if source:
                    yield Imported(self._place(source), name, alias or name)
                else:
                    yield Imported(self._place(name), "", alias or name.partition(".")[0])

    def _place(self, source: str) -> str:
        name = source.lstrip(".")
        above = self._path.parents[: len(source) - len(name)]
        return "/".join([above[-1].as_posix() if above else "", *filter(None, name.split("."))])

    def _read(self, lines: Sequence[Line]) -> Iterator[Statement]:
        code = "\n".join(line.code for line in lines)
        head = next((line.code for line in lines if not line.code.startswith("@")), "")
        if defined := _DEFINITION.match(head):
            text = "\n".join(line.text for line in lines)
            yield Statement(text, {defined[1], *WORD.findall(" ".join(_GLOBAL.findall(code)))}, set(WORD.findall(text)))
            return
        text = "\n".join(line.text for line in lines if not _IMPORT.fullmatch(line.code.lstrip()))
        uses = set(WORD.findall(text))
        if text:
            binds = _bound_by("\n".join(_IMPORT.sub("pass", line.code) for line in lines))
            binds |= uses & {"__all__"}  # It is also extended by a call.
            yield Statement(text, binds | ({EVERY_NAME} if _STEERS.search(code) else set()), uses)
        for each in (each for line in lines for each in self._imported(line)):
            # In a package, to import from a submodule is to bind that too.
            _, inside, below = each.source.rpartition(f"/{self._path.parent.name}/")
            submodule = below.split("/")[:1] if inside and self._path.stem == "__init__" else []
            name = EVERY_NAME if each.source == "/__future__" else each.bound_as
            yield Statement(f"{text}\n{each}", {name, *submodule}, uses)


module_of = lru_cache(maxsize=256)(Module)


def _without_bodies(lines: Sequence[Line], sealed: re.Pattern[str]) -> Iterator[Line]:
    """Of the functions that their callers know by the signature alone."""
    number = 0
    while number < len(lines):
        yield (line := lines[number])
        number = end = number + 1
        if sealed.match(line.code):
            while end < len(lines) and lines[end].indent > line.indent:
                end += 1
            if end > number and not any(_LEAKS.search(each.code) for each in lines[number:end]):
                yield Line("", " " * line.indent + " pass")
                number = end


def _bound_by(code: str) -> set[str]:
    plain = re.sub(f"{STRING}+", '""', code.replace(COMMENT, ""))
    try:
        symbols = symtable.symtable(plain, "", "exec").get_symbols()
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return set(WORD.findall(plain))
    return {each.get_name() for each in symbols if each.is_assigned() or each.is_declared_global()}
