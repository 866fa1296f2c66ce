"""Put an import back into a text, as and where an earlier text of the file had it. Pure."""

import re
from collections.abc import Iterator, Sequence, Set
from pathlib import Path

from lsp_agent.language.lexing import masked
from lsp_agent.repair.clauses import Clause, clauses_in
from lsp_agent.repair.imports import statements_in, without_imports
from lsp_agent.repair.passages import changed_comments
from lsp_agent.repair.python_imports import with_import
from lsp_agent.text.diff import diff_lines
from lsp_agent.text.document import Document
from lsp_agent.text.restyle import restyle
from lsp_agent.workspace.change import FileEdit

_LISTS = ("from ", "import {", "import type {")


def dropped(path: Path, earlier: Document, text: Document) -> list[Clause]:
    """The clauses that the one has and the other lacks."""
    standing = {clause.identity for clause in clauses_in(path, text.plain)}
    return [clause for clause in clauses_in(path, earlier.plain) if clause.identity not in standing]


def restored(path: Path, earlier: Document, text: Document, name: str, missing: Set[str]) -> Document:
    """With the imports of that name back. Other `missing` names may come along, if their lines went together."""
    clauses, code = [clause for clause in dropped(path, earlier, text) if clause.name == name], _code(path, text)
    # `import a.b` and `import a.c` both bind `a`.
    for clause in [each for each in clauses if "." in each.text and each.text in code] or clauses:
        if clause in dropped(path, earlier, text):
            ways = _ways(path, earlier, text, clause)
            way = next((way for way in ways if _is_faithful(FileEdit(path, text, way), clause, missing)), None)
            text = way or _anywhere(path, text, clause)
    return text


def is_being_weeded_out(path: Path, earlier: Document, text: Document, name: str) -> bool:
    """Some uses went along with the import, and none is new. So it may be the rest that are meant to go."""
    use = _use_of(name)
    had, has = (
        [line.strip() for line in _code(path, each).split("\n") if use.search(line)] for each in (earlier, text)
    )
    return len(has) < len(had) and set(has) <= set(had)


def _use_of(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w$.]){re.escape(name)}(?![\w$])")


def _code(path: Path, text: Document) -> str:
    return masked(path, without_imports(path, text.plain))


def _other_lines(path: Path, text: Document) -> list[str]:
    return [line for line in without_imports(path, text.plain).split("\n") if line.strip()]


def _ways(path: Path, earlier: Document, text: Document, clause: Clause) -> Iterator[Document]:
    """The closest to what was there comes first."""
    old, lines, statement = earlier.plain_lines, text.plain_lines, clause.statement
    first, last = (earlier.plain.count("\n", 0, offset) for offset in (statement.start, statement.end))
    hunks = [hunk for hunk in diff_lines(old, lines) if hunk.start <= last and hunk.end > first]
    if hunks:
        as_they_were = old[hunks[0].start : hunks[-1].end]
        yield restyle(text, [*lines[: hunks[0].new_start], *as_they_were, *lines[hunks[-1].new_end :]])
    kin = [other for other in clauses_in(path, text.plain) if other.kin == clause.kin]
    if kin and clause.opening.startswith(_LISTS):
        later = {other.name for other in clauses_in(path, earlier.plain) if other.start > clause.start}
        yield _joined(text, clause, kin, later)
    if hunks:
        line, margin = _between_statements(path, text, hunks[0].new_start), old[first].removesuffix(old[first].lstrip())
        if path.suffix == ".go":
            margin = "\t" if _is_in_go_list(path, text, line) else "import "
        yield restyle(text, [*lines[:line], margin + clause.alone, *lines[line:]])


def _anywhere(path: Path, text: Document, clause: Clause) -> Document:
    """Its place is gone. One that was conditional or put off is not made into one that always runs."""
    if clause.is_nested or path.suffix == ".go":
        return text
    use = _use_of(clause.name).search(masked(path, text.plain))
    return with_import(path, text, clause.alone, text.plain.count("\n", 0, use.start()) if use else 0)


def _is_faithful(edit: FileEdit, clause: Clause, missing: Set[str]) -> bool:
    """The import is back, in its own block. Nothing is lost, and nothing else comes back, not even an indent."""
    assert edit.before
    assert edit.after
    added = dropped(edit.path, edit.after, edit.before)
    return (
        clause.identity in (each.identity for each in added)
        and all(each.identity == clause.identity or each.name in missing - {clause.name} for each in added)
        and not dropped(edit.path, edit.before, edit.after)
        and all(each.below == clause.below for each in added)
        and _other_lines(edit.path, edit.before) == _other_lines(edit.path, edit.after)
        and not any(changed_comments(edit))
    )


def _joined(text: Document, clause: Clause, kin: Sequence[Clause], later: Set[str]) -> Document:
    """In a list of names from the same source, ahead of the first that used to follow it."""
    plain, follower = text.plain, next((other for other in kin if other.name in later), None)
    neighbour = follower or kin[-1]
    margin = plain[plain.rfind("\n", 0, neighbour.start) + 1 : neighbour.start]
    comma = f",\n{margin}" if margin.isspace() and "\\" not in plain[slice(*neighbour.statement.names)] else ", "
    at = neighbour.start if follower else neighbour.start + len(neighbour.text)
    new = clause.text + comma if follower else comma + clause.text
    return restyle(text, Document(plain[:at] + new + plain[at:]).plain_lines)


def _between_statements(path: Path, text: Document, line: int) -> int:
    """A diff may pair one statement's closing bracket with another's."""
    offset = sum(len(each) + 1 for each in text.plain_lines[:line])
    around = [each.end for each in statements_in(path, text.plain) if each.start < offset < each.end]
    return text.plain.count("\n", 0, around[0]) + 1 if around else line


def _is_in_go_list(path: Path, text: Document, line: int) -> bool:
    above = "\n".join(text.plain_lines[:line])
    return sum(not each.source for each in statements_in(path, above)) % 2 == 1
