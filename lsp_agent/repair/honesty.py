"""Tell a fix from a way of making the checker stop complaining. Pure.

These rules read tokens and not syntax, so they serve every language. They err towards refusing: a good fix that
is refused leaves an error that the user can see, and a bad one that is accepted hides it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from rapidfuzz.distance import OSA, LCSseq

from lsp_agent.language.diagnostics import Diagnostic
from lsp_agent.repair import faults
from lsp_agent.repair.imports import imports_in
from lsp_agent.repair.passages import Passage, changed_comments, changed_passages, edit_texts
from lsp_agent.workspace.change import FileEdit

_SUPPRESSING_COMMENT = re.compile(
    r"(?i)\b(?:type|ty|pyright|mypy|pyrefly|pylint|ruff):|noqa|@ts-|eslint-|nolint|pragma|go:build|\+build"
)
_ESCAPES = (
    # Types that anything fits, and casts.
    r"\b(?:Any|any(?!\()|unknown|never|object|cast|as|unsafe|declare)\b|interface ?\{|\.\(|\*(?:args|kwargs|_)\b",
    # Lookups that no checker follows.
    r"\b(?:(?:get|set|has)attr|__getattr\w*|__dict__|vars|globals|locals|eval|exec|Reflect)\b|\bObject\(|JSON\.parse",
    # Code that is not checked, or whose failure is thrown away.
    r"\b(?:no_type_check|TYPE_CHECKING|try|except|catch|recover|suppress)\b|\b_ ?:?=|#!?\[(?:allow|cfg)|#\s*pragma",
    # Code that never goes on.
    r"\b(?:NotImplementedError|todo|unimplemented|panic|_?exit|while|loop)\b|\bfor ?(?:\{|\(;)",
    r"\b(?:if|assert)[ (!]+(?:not )?(?:True|False|true|false|0|1)\b|\b(?:True|False|true|false) (?:and|or|&&|\|\|)",
)
_ESCAPE = re.compile("|".join(_ESCAPES))
# `x!`, `<string>x`, and a result of type `{}`.
_TYPESCRIPT_ESCAPE = re.compile("|".join([*_ESCAPES, r"(?<=[\w)\]])!(?!=)|(?<![\w>])<[\w\[\] |]+>(?=[\w(])|\): \{\}"]))
_BRANCH = re.compile(r"\b(?:if|else|assert|and|or|not|return|continue|break|raise|throw)\b|&&|\|\|")
_DEAD_CODE = re.compile(r"(?m)^([ \t]*)(?:return|continue|break|raise|throw)\b.*\n+\1[\w(]")
_STATEMENT = re.compile(r"(?m)^[ \t]*(?:(?:await )?[\w.]+\(.*\);?|[\w .,]+(?::[^=\n]+)? :?= .*[^,\n])$")
_DECLARING = {"def", "class", "func", "function", "fn", "type", "interface", "var", "let", "const"}
_VALUE = re.compile(r"(?s)\d.*|.*[\"'`]|None|True|False|null|undefined|nil|true|false|pass")
_NAME = re.compile(r"[\w$]|->|: ")
_PUNCTUATION = frozenset("()[]{},.:;")
_AWAITED_VARIABLE = re.compile(r"\bawait [\w$]+(?![\w$]|\s*[.(<\[?])")
_SHORTEST_MISSPELT = 4


def objection(edit: FileEdit, errors: Sequence[Diagnostic]) -> str | None:
    """Why the edit is no fix for those errors, whatever the checker will say of it."""
    old, new = changed_passages(edit)
    lost_comments, new_comments = changed_comments(edit)
    if any(map(_SUPPRESSING_COMMENT.search, new_comments)):
        return "it silences the checker with a comment"
    if _drops_an_import(edit, errors):
        return "it removes an import"
    if escape := _escape(_TYPESCRIPT_ESCAPE if "ts" in edit.path.suffix else _ESCAPE, old, new, errors):
        return f"it gets round the checker with `{escape}`"
    if _grows(old, new, _DEAD_CODE):
        return "it makes the faulty code unreachable"
    if lost_comments:
        return "it removes a comment"
    if edit.path.suffix == ".py" and _leaves_its_block(old, new) and not any(map(faults.is_syntax_error, errors)):
        return "it moves code out of its block"
    return _loss(old, new, errors) or _addition(old, new, errors)


def adds_a_value(edit: FileEdit) -> bool:
    old, new = changed_passages(edit)
    return _names_and_values(Counter(new.tokens))[1] > _names_and_values(Counter(old.tokens))[1]


def awaits_a_variable(edit: FileEdit) -> bool:
    """The `await` is likelier missing where the variable is set, and its other uses would still get a promise."""
    return _grows(*changed_passages(edit), _AWAITED_VARIABLE)


def _drops_an_import(edit: FileEdit, errors: Sequence[Diagnostic]) -> bool:
    """An error may account for one that is replaced by another."""
    had, has = ({each.name or each.source for each in imports_in(edit.path, text)} for text in edit_texts(edit))
    return len(had - has) > min(len(has - had), len(errors))


def _escape(pattern: re.Pattern[str], old: Passage, new: Passage, errors: Sequence[Diagnostic]) -> str | None:
    """The name that was missing or misspelt may be `Any` or `exit` itself."""
    lost = Counter(old.tokens) - Counter(new.tokens)
    for escape in new.matches(pattern) - old.matches(pattern) - Counter(map(faults.name_at, errors)):
        if len(escape) < _SHORTEST_MISSPELT or all(OSA.distance(escape, token) > 1 for token in lost):
            return escape
    return None


def _loss(old: Passage, new: Passage, errors: Sequence[Diagnostic]) -> str | None:
    """Each error can account for one wrong name, value or operator, and a name must give way to another name."""
    lost, gained = Counter(old.tokens) - Counter(new.tokens), Counter(new.tokens) - Counter(old.tokens)
    (names, values), (new_names, new_values) = _names_and_values(lost), _names_and_values(gained)
    spare = 2 * sum(map(faults.is_about_surplus_argument, errors))
    loses_a_call = lost["("] > sum(map(faults.is_about_needless_call, errors))
    if loses_a_call or names > new_names + spare or names + values > new_names + new_values + spare:
        return "it deletes code"
    before, after = _telling(old.tokens), _telling(new.tokens)
    may_reorder = any(map(faults.is_about_argument, errors))
    changes = len(_telling(lost.elements())) if may_reorder else len(before) - LCSseq.similarity(before, after)
    return "it changes more than the error calls for" if changes > len(errors) + spare else None


def _addition(old: Passage, new: Passage, errors: Sequence[Diagnostic]) -> str | None:
    """Only a case that was overlooked calls for new branches and statements."""
    branches = new.matches(_BRANCH) - old.matches(_BRANCH)
    if any(map(faults.is_about_overlooked_case, errors)):
        gives_up = (branches["raise"] or branches["throw"]) and not branches["if"]
        return "it raises an error instead" if gives_up else None
    gained, adds_a_statement = Counter(new.tokens) - Counter(old.tokens), _grows(old, new, _STATEMENT)
    defines = adds_a_statement or _names_and_values(gained)[1] or not _DECLARING.isdisjoint(gained)
    if defines and any(gained[faults.name_at(error)] for error in errors):
        return "it makes up a value for the missing name"
    return "it adds code that the error does not call for" if branches or adds_a_statement else None


def _grows(old: Passage, new: Passage, pattern: re.Pattern[str]) -> bool:
    return new.matches(pattern).total() > old.matches(pattern).total()


def _leaves_its_block(old: Passage, new: Passage) -> bool:
    before, after = (Counter(passage.text.split("\n")) for passage in (old, new))
    return any(
        line.strip() and len(line) < len(was) and line.lstrip() == was.lstrip()
        for was in before - after
        for line in after - before
    )


def _names_and_values(tokens: Counter[str]) -> tuple[int, int]:
    values = [token for token in tokens.elements() if _VALUE.fullmatch(token)]
    return sum(bool(_NAME.match(token)) for token in tokens.elements() if token not in values), len(values)


def _telling(tokens: Iterable[str]) -> list[str]:
    return [token for token in tokens if token not in _PUNCTUATION]
