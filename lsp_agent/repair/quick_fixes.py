"""The first tier: fixes that need no model, and which of several the user means."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lsp_agent.language.diagnostics import Diagnostic
from lsp_agent.language.refactoring import change_of, offered_fixes
from lsp_agent.language.symbols import Place
from lsp_agent.repair.bench import Bench
from lsp_agent.repair.faults import is_about_unknown_name, name_at
from lsp_agent.repair.habits import Candidate, Habits, Mentions, candidate_of
from lsp_agent.repair.honesty import adds_a_value, awaits_a_variable
from lsp_agent.repair.imports import import_of, imports_in
from lsp_agent.repair.verification import Rejection, Trial
from lsp_agent.text.document import Document, Position
from lsp_agent.workspace.change import FileEdit

_TRIED = 10
# Go has two standard packages of each name, and gopls offers one. Which `rand` or `template` is a matter of safety.
_GO_TWINS = ("rand", "template", "scanner", "pprof")
_IMPORTS_ADDED = 3


class Choice(NamedTuple):
    candidates: list[Candidate]
    """They pass in their own file."""
    is_clear: bool = False
    """There is one, and it can be applied unasked."""
    rejection: Rejection | None = None


async def choose_quick_fix(trial: Trial, mentions: Mentions) -> Choice:
    """The import that the file used to have, unless there are signs that it was removed on purpose."""
    rejection = None
    for former, is_doubtful in await trial.past.recall(trial.errors[0], trial.text, mentions) if trial.past else ():
        if rejection := await trial.whole(former.text):
            continue
        if not (is_doubtful or trial.revived[former.text]):
            return Choice([former], is_clear=True)
        # The old errors may be why it was removed, if another import does without them.
        others = [each for each in (await _by_habit(trial, mentions)).candidates if not each.is_among(former.imports)]
        rivals = [each for each in others if not await trial.beyond(each.text)]
        return Choice([former, *rivals], is_clear=not (rivals or is_doubtful))
    choice = await _by_habit(trial, mentions)
    return choice._replace(rejection=rejection or choice.rejection)


async def _by_habit(trial: Trial, mentions: Mentions) -> Choice:
    bench, error = trial.bench, trial.errors[0]
    offered = await _offered(bench, error, trial.text)
    habits = Habits(bench, mentions, error)
    importing = [candidate for candidate in offered if candidate.imports]
    if error.path.suffix == ".py" and is_about_unknown_name(error):
        importing += await habits.more_imports(trial.text, importing)
    usual, *others = await habits.ranked(importing) if importing else [offered]
    rejection = None
    for rank in (usual, *others):
        rejections = [await trial.in_file(candidate.text) for candidate in rank[:_TRIED]]
        rejection = rejection or next(filter(None, rejections), None)
        if passing := [candidate for candidate, fault in zip(rank, rejections, strict=False) if not fault]:
            # Where the usual one fails, another that passes may only be one that the checker knows less about.
            is_meant = len(rank) <= _TRIED and (rank is usual or (not usual and _is_put_to_work(error)))
            best = await _best(bench, error, passing) if is_meant else None
            if best and rank is not usual:
                best = await _most_direct(trial, best, importing)
                best = None if await _is_a_namesake(bench, error, best, habits) else best
            return Choice([best], is_clear=True) if best else Choice(passing)
    return Choice([], rejection=rejection)


async def with_imports(trial: Trial, mentions: Mentions, text: Document) -> Document:
    """A model's text with the imports that it needs. The model sees too little of the file to add one."""
    for _ in range(_IMPORTS_ADDED):
        if not (rejection := await trial.in_file(text)) or not rejection.new:
            break
        choice = await choose_quick_fix(Trial(trial.bench, rejection.new[:1], text), mentions)
        if not (choice.is_clear and choice.candidates[0].imports):
            break
        text = choice.candidates[0].text
    return text


async def _offered(bench: Bench, error: Diagnostic, text: Document) -> list[Candidate]:
    """Imports; and of the rest, what a server prefers, if it is safe."""
    path, found = error.path, dict[str, Candidate]()
    bench.put(path, text)
    for server in bench.servers(path):
        actions = await offered_fixes(server, path, lambda start, end: start == error.position)
        for action in actions:
            edits = (await change_of(server, path, action)).edits
            if [edit.path for edit in edits] != [path] or not edits[0].after:
                continue
            edit = FileEdit(path, text, Document(edits[0].after.text, bom=text.bom))
            candidate = candidate_of(action["title"], edit)
            if candidate.imports or (action.get("isPreferred", len(actions) == 1) and _is_safe(edit, error)):
                found.setdefault(candidate.text.text, candidate)
    return list(found.values())


def _is_safe(edit: FileEdit, error: Diagnostic) -> bool:
    """It changes only the faulty line, and is no guess."""
    is_local = [hunk[:2] for hunk in edit.hunks] == [(error.position.line, error.position.line + 1)]
    return is_local and not adds_a_value(edit) and not awaits_a_variable(edit)


def _is_put_to_work(error: Diagnostic) -> bool:
    """Some library exports nearly any word. A plain `result` or `token` is likelier a variable that went missing."""
    name, line = name_at(error), error.document.line(error.position.line)
    is_called = line[error.position.column + len(name) :].startswith((".", "(", "::", "<", "["))
    is_a_type = re.search(r"(@|->|\||isinstance\(\w+,|\w:) *$", line[: error.position.column])
    return is_called or bool(is_a_type) or not name.islower() or "_" in name


async def _is_a_namesake(bench: Bench, error: Diagnostic, candidate: Candidate, habits: Habits) -> bool:
    """Another script's `args`, or the `size` of a library that happens to be installed."""
    name = name_at(error)
    if error.path.suffix == ".go" and name in _GO_TWINS:
        return True
    if not name.islower() or not (target := await _definition(bench, error, candidate)):
        return False
    if not bench.is_own(target):
        bench.put(error.path, error.document)
        return await habits.is_foreign(candidate)
    if candidate.is_from_any(imports_in(error.path, error.document.plain)):
        return False
    declaration = bench.workspace.read_or_empty(target.path).line(target.start.line)
    return bool(re.match(rf"{re.escape(name)}\s*[:=]", declaration))


async def _best(bench: Bench, error: Diagnostic, candidates: Sequence[Candidate]) -> Candidate | None:
    """The only one; the one whose source the file uses; or the shortest of several routes to one definition."""
    known = imports_in(error.path, error.document.plain)
    at_hand = [each for each in candidates if each.is_from_any(known)]
    if len(candidates) == 1 or len(at_hand) == 1:
        return (at_hand or candidates)[0]
    targets = {await _definition(bench, error, candidate) for candidate in candidates}
    return min(at_hand or candidates, key=lambda each: len(each.source)) if len(targets) == 1 and all(targets) else None


async def _most_direct(trial: Trial, chosen: Candidate, candidates: Sequence[Candidate]) -> Candidate:
    """Within a project, an import by way of an index file is the usual cause of a cycle."""
    bench, error = trial.bench, trial.errors[0]
    target = await _definition(bench, error, chosen) if candidates[1:] else None
    if target and bench.is_own(target):
        for other in (each for each in candidates if import_of(target.path).is_from(each.source)):
            if not await trial.in_file(other.text) and await _definition(bench, error, other) == target:
                return other
    return chosen


async def _definition(bench: Bench, error: Diagnostic, candidate: Candidate) -> Place | None:
    if not candidate.imports:
        return None
    bench.put(error.path, candidate.text)
    line = error.position.line + len(candidate.text.lines) - len(error.document.lines)
    use = Place(error.path, Position(line, error.position.column), line)
    return next(iter(await bench.symbols.follow("definition", use)), None)
