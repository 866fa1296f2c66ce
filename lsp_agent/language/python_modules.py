"""What a Python module takes from others, and which of its names depend on which. Pure.

Words are read and not syntax, so a file that does not parse is read too. Where in doubt, a name counts as used.
"""

import re
import symtable
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from lsp_agent.language.lexing import COMMENT, STRING, masked
from lsp_agent.language.outline import WORD
from lsp_agent.text.diff import diff_lines

EVERY_NAME = "*"

_IMPORT = re.compile(r"(?:\bfrom[\s\\]*([\w.]+)[\s\\]*)?\bimport\b([^;]*)")
_IMPORT_BY_CALL = re.compile(r"\b(?:import_module|__import__)\(\s*(?:name\s*=\s*)?['\"]([\w.]+)")
_VALUE = re.compile(r"\b\w+\b(?!\.)")
_CLAUSE = re.compile(r"([\w.*]+)(?:[\s\\]+as[\s\\]+(\w+))?")
_ATTRIBUTE = re.compile(r"\b(\w+)[\s\\]*\.\s*(?=(\w+))")
_PROSE = re.compile(rf"[\s{COMMENT}]*|\s*[rRuU]?{STRING}+[\s{COMMENT}]*")
_STARTS_AFRESH = re.compile(r"@|(?:class|def|async def|import|from [\w.]+ import) ")
_GOES_ON = re.compile(r"\s|(?:elif|else|except|finally)\b")
_DEFINITION = re.compile(r"(?:class|def|async\s+def)\s+(\w+)")
_FLUSH_LEFT = re.compile(r"(?m)^(?:(?:class|def|async def) +|(?=\w+ *[:=]))(\w+)")
_FUNCTION = re.compile(r"\s*(?:async\s+)?def\s")
_ANNOTATED_FUNCTION = re.compile(rf"(?s){_FUNCTION.pattern}.*->")
# What a function's body can tell a checker about the names outside it, apart from its result.
_LEAKS = re.compile(
    r"\b(?:global|yield)\b"
    r"|\w\.\w+(?:\s*[,)\]][\w\s,.*()\[\]]*\s|\s*)=(?!=)"  # An attribute is assigned, alone or among others.
    r"|^[^=(]*\w\.\w[^=(]*=(?!=)"
    r"|(?:^|[:;])\s*\w+\.\w+\s*:"  # It is declared.
    r"|\b(?:for|as) [\w, *(\[]*\w\.\w"
)
# In a protocol, such a body makes a method abstract.
_STUB = re.compile(r"\s*(?:\.\.\.|pass\b|raise NotImplemented)")
_ASSIGNMENT = re.compile(r"(?!try\b)\w+\s*[:=]")
_COLLECTION = re.compile(r"[\w =]+=\s*(?:[\[{]|[\w.]+\(\))")
_PARTLY_ASSIGNED = re.compile(r"(?m)^\s*(\w+)[.\[][^=(\n]*=(?!=)")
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

    kind: Literal["definition", "import", "assignment", "other"]
    text: str
    binds: set[str]
    """Also the names whose types it may narrow or settle."""
    uses: set[str]


class Module:
    def __init__(self, path: Path, text: str, infers_results: bool) -> None:
        """`infers_results` says whether the checker reads a function's body for a result that is not annotated."""
        self._path, self._text = path, text.replace("\f", "")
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
    def values(self) -> set[str]:
        """The words that are used other than to take an attribute. A module that is among them can go anywhere."""
        return set(_VALUE.findall("\n".join(_IMPORT.sub("", line.code) for line in self._lines)))

    @cached_property
    def imported_by_call(self) -> set[str]:
        """The words of those modules' names."""
        return set(WORD.findall(" ".join(_IMPORT_BY_CALL.findall(self._text))))

    @cached_property
    def statements(self) -> list[Statement]:
        groups: list[list[Line]] = []
        for line in _without_bodies(self._lines, self._sealed):
            if not groups or not (_GOES_ON.match(line.code) or groups[-1][-1].code.startswith("@")):
                groups.append([])
            groups[-1].append(line)
        statements = [statement for group in groups for statement in self._read(group)]
        variables = {name for each in statements if each.kind != "definition" for name in each.binds} - {"__all__"}
        collections = {name for each in statements if _COLLECTION.match(each.text) for name in each.binds}
        # `x.append(1)` and `if not x: fail()` bear on the type of `x`. After `x = []`, so does `y: list[int] = x`.
        borne_on = {"assignment": collections, "other": variables}
        for each in statements:
            each.binds.update(each.uses.intersection(borne_on.get(each.kind, ())))
        return statements

    def differing_names(self, other: "Module") -> set[str]:
        if not (self._parses and other._parses):
            # There is no telling how a checker recovers, or whether we have told the statements apart.
            return {EVERY_NAME, *_FLUSH_LEFT.findall(f"{self._text}\n{other._text}")}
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
    def _parses(self) -> bool:
        return _symbols(masked(self._path, self._text)) is not None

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
            binds = {defined[1], *WORD.findall(" ".join(_GLOBAL.findall(code)))}
            yield Statement("definition", text, binds, set(WORD.findall(text)))
            return
        text = "\n".join(line.text for line in lines if not _IMPORT.fullmatch(line.code.lstrip()))
        uses = set(WORD.findall(text))
        if text:
            binds = _bound_by("\n".join(_IMPORT.sub("pass", line.code) for line in lines))
            binds |= uses & {"__all__"}  # It is also extended by a call.
            binds.update(_PARTLY_ASSIGNED.findall(code), [EVERY_NAME] if _STEERS.search(code) else ())
            yield Statement("assignment" if _ASSIGNMENT.match(code) else "other", text, binds, uses)
        branch = 0
        for line in lines:
            branch += not _IMPORT.fullmatch(line.code.lstrip())
            for each in self._imported(line):
                yield Statement("import", f"{text}\n{branch} {line.indent} {each}", self._bound_with(each), uses)

    def _bound_with(self, imported: Imported) -> set[str]:
        """In a package, to import from a submodule is to bind that too."""
        _, inside, below = imported.source.rpartition(f"/{self._path.parent.name}/")
        submodule = below.split("/")[:1] if inside and self._path.stem == "__init__" else []
        return {EVERY_NAME if imported.source == "/__future__" else imported.bound_as, *submodule}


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
            body = [each.code for each in lines[number:end]]
            if body and not any(map(_LEAKS.search, body)) and not (line.indent and all(map(_STUB.match, body))):
                yield Line("", " " * line.indent + " pass")
                number = end


def _bound_by(code: str) -> set[str]:
    if (table := _symbols(code)) is None:
        return set(WORD.findall(code))
    return {each.get_name() for each in table.get_symbols() if each.is_assigned() or each.is_declared_global()}


def _symbols(code: str) -> symtable.SymbolTable | None:
    try:
        return symtable.symtable(re.sub(f"{STRING}+", '""', code.replace(COMMENT, "")), "", "exec")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
