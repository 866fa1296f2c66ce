"""The first tier: the servers' own fixes, and which of several the user means.

A checker accepts any import that supplies the name, so verification cannot choose. The project's habits can.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lsp_agent.language.diagnostics import Diagnostic
from lsp_agent.language.refactoring import change_of, offered_fixes
from lsp_agent.language.symbols import Place
from lsp_agent.repair.bench import Bench
from lsp_agent.repair.faults import name_at
from lsp_agent.repair.honesty import only_imports
from lsp_agent.repair.imports import Import, imports_in
from lsp_agent.repair.verification import Rejection, Trial
from lsp_agent.text.document import Document, Position
from lsp_agent.workspace.change import FileEdit

_TRIED = 10
_FILES_READ = 300


class Candidate(NamedTuple):
    title: str
    text: Document
    imports: frozenset[Import]
    """Empty unless it does nothing but import."""


class Choice(NamedTuple):
    candidates: list[Candidate]
    """They pass in their own file."""
    is_clear: bool = False
    """There is one, and it can be applied unasked."""
    rejection: Rejection | None = None


async def choose_quick_fix(trial: Trial) -> Choice:
    bench, error = trial.bench, trial.errors[0]
    offered = await _offered(bench, error, trial.text)
    importing = [candidate for candidate in offered if candidate.imports]
    ranks = await _by_habit(bench, error, importing) if importing else [offered]
    rejection = None
    for place, rank in enumerate(filter(None, ranks)):
        rejections = [await trial.in_file(candidate.text) for candidate in rank[:_TRIED]]
        passing = [candidate for candidate, fault in zip(rank, rejections, strict=False) if not fault]
        rejection = rejection or next(filter(None, rejections), None)
        if passing:
            # Where the likelier ones fail, one that passes may only be one that the checker knows less about.
            is_meant = not place and len(rank) <= _TRIED and (rank is ranks[0] or _is_put_to_work(error))
            is_clear = is_meant and (len(passing) == 1 or await _are_one_thing(bench, error, passing))
            return Choice(passing[:1] if is_clear else passing, is_clear)
    return Choice([], rejection=rejection)


async def _offered(bench: Bench, error: Diagnostic, text: Document) -> list[Candidate]:
    """Imports; and of the rest, only what a server prefers and what changes no line but the faulty one."""
    path, found = error.path, dict[str, Candidate]()
    bench.put(path, text)
    had = imports_in(path, text.plain)
    for server in bench.servers(path):
        actions = await offered_fixes(server, path, lambda start, end: start == error.position)
        for action in actions:
            edits = (await change_of(server, path, action)).edits
            if [edit.path for edit in edits] != [path] or not edits[0].after:
                continue
            edit = FileEdit(path, text, after := Document(edits[0].after.text, bom=text.bom))
            imports = frozenset(imports_in(path, after.plain) - had if only_imports(edit) else ())
            is_local = [hunk[:2] for hunk in edit.hunks] == [(error.position.line, error.position.line + 1)]
            if imports or (is_local and action.get("isPreferred", len(actions) == 1)):
                found.setdefault(after.text, Candidate(action["title"], after, imports))
    return list(found.values())


async def _by_habit(bench: Bench, error: Diagnostic, candidates: Sequence[Candidate]) -> list[list[Candidate]]:
    """What the project imports somewhere; what comes from a source that it imports from; and the rest."""
    suffixes, root = bench.servers(error.path)[0].spec.extensions, bench.workspace.root

    async def imported_where(words: set[str]) -> set[Import]:
        files = sorted(await bench.search.mentions(words, root, suffixes))[:_FILES_READ]
        return {
            each for path in map(Path, files) for each in imports_in(path, bench.workspace.read_or_empty(path).plain)
        }

    def used(known: set[Import], *, by_name: bool) -> list[Candidate]:
        return [
            candidate
            for candidate in candidates
            for new in list(candidate.imports)[:1]
            if any(old.is_from(new.source) and (old.name == new.name or not by_name) for old in known)
        ]

    exact = used(await imported_where({name_at(error) or "import"}), by_name=True)
    sources = {word for each in candidates for new in each.imports for word in re.findall(r"\w+", new.source)[-1:]}
    related = [] if exact or len(candidates) == 1 else used(await imported_where(sources), by_name=False)
    return [exact, related, [each for each in candidates if each not in exact + related]]


def _is_put_to_work(error: Diagnostic) -> bool:
    """Some library exports nearly any word. A plain `result` or `token` is likelier a variable that went missing."""
    name, line = name_at(error), error.document.line(error.position.line)
    is_called = line[error.position.column + len(name) :].startswith((".", "(", "::", "<", "["))
    return is_called or line[: error.position.column].endswith("@") or not name.islower()


async def _are_one_thing(bench: Bench, error: Diagnostic, candidates: Sequence[Candidate]) -> bool:
    """One definition can be imported by several routes."""
    targets = set()
    for candidate in candidates:
        bench.put(error.path, candidate.text)
        line = error.position.line + len(candidate.text.lines) - len(error.document.lines)
        use = Place(error.path, Position(line, error.position.column), line)
        targets.add(tuple(await bench.symbols.follow("definition", use)) if candidate.imports else ())
    return len(targets) == 1 and all(targets)
