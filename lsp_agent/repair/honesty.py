"""Tell a fix from a way of making the checker stop complaining. Pure.

These rules read tokens and not syntax, so they serve every language. They err towards refusing: a good fix that
is refused leaves an error that the user can see, and a bad one that is accepted hides it.
"""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from lsp_agent.language.diagnostics import Diagnostic
from lsp_agent.repair.faults import is_about_surplus_argument, name_at
from lsp_agent.repair.imports import imports_in, without_imports
from lsp_agent.workspace.change import FileEdit

_STRING = (
    r"""(?:\b[a-zA-Z]{1,2})?(?:\"\"\"[\s\S]*?\"\"\"|'''[\s\S]*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|`[^`]*`"""
)
_HASH_COMMENTS = (".py", ".pyi", ".rb", ".sh", ".bash", ".ex", ".exs")
_CONSTANTS = "None|True|False|null|undefined|nil|true|false|pass"
_LITERAL = re.compile(rf"\d.*|.*[\"'`]|{_CONSTANTS}", re.DOTALL)
_SUPPRESSION = re.compile(
    r"(?:type|ty|pyright|mypy|pyrefly|pylint|ruff):\s*\S|noqa|@ts-|eslint-|nolint|#!?\[(?:allow|cfg)|#\s*pragma|go:build",
    re.IGNORECASE,
)
_ESCAPE = re.compile(
    r"\b(?:Any|any(?! \()|unknown|never|cast|as|getattr|setattr|eval|exec|globals|no_type_check|TYPE_CHECKING"
    r"|unsafe|declare|try|except|catch|recover|suppress|NotImplementedError|todo|unimplemented|panic|throw|raise)\b"
    r"|interface \{|(?<![\w,] )\b_ =|[\w)\]] ! [.;,)]|\b(?:if|while) (?:\( )?(?:False|false|0)\b|\* (?:args|kwargs|_)\b"
)
_EXIT = re.compile(r"\s*(?:return|continue|break|exit|sys\.exit)\b")


def objection(edit: FileEdit, errors: Sequence[Diagnostic]) -> str | None:
    """Why the edit is no fix for those errors, whatever the checker will say of it."""
    assert edit.before
    assert edit.after
    path, before, after = edit.path, edit.before.plain, edit.after.plain
    if len(_SUPPRESSION.findall(after)) > len(_SUPPRESSION.findall(before)):
        return "it silences the checker with a comment"
    had, has = ({each.name or each.source for each in imports_in(path, text)} for text in (before, after))
    if len(had - has) > min(len(has - had), len(errors)):
        return "it removes an import"
    (old, old_comments), (new, new_comments) = _changed_tokens(edit)
    escapes = Counter(_ESCAPE.findall(_code(new))) - Counter(_ESCAPE.findall(_code(old)))
    if escapes := escapes - Counter(map(name_at, errors)):
        return f"it gets round the checker with `{next(iter(escapes)).replace(' ', '')}`"
    if any(_invents(name_at(error), edit.added_lines) for error in errors):
        return "it makes up a value for the missing name"
    if _skips(edit, errors):
        return "it makes the faulty code unreachable"
    return "it removes a comment" if new_comments < old_comments else _loss(old, new, errors)


def only_imports(edit: FileEdit) -> bool:
    old, new = _changed_tokens(edit)
    return old == new


def _loss(old: Sequence[str], new: Sequence[str], errors: Sequence[Diagnostic]) -> str | None:
    """Each error can account for one wrong name or value, and it must be replaced by another of its kind."""
    lost, gained = Counter(old) - Counter(new), Counter(new) - Counter(old)
    (names, values), (new_names, new_values) = _words(lost), _words(gained)
    spare = 2 * sum(map(is_about_surplus_argument, errors))
    if lost["("] or names > new_names + spare or names + values > new_names + new_values + spare:
        return "it deletes code"
    changes = names + values + sum(lost[operator] for operator in "+-*/%<>&|^!")
    return "it changes more than the error calls for" if changes > len(errors) + spare else None


def _words(tokens: Counter[str]) -> tuple[int, int]:
    """How many names, and how many values."""
    values = sum(number for token, number in tokens.items() if _LITERAL.fullmatch(token))
    return sum(number for token, number in tokens.items() if re.match(r"[\w$\"'`]", token)) - values, values


def _changed_tokens(edit: FileEdit) -> list[tuple[list[str], int]]:
    """On each side, the tokens from the first that differs to the last, and the file's number of comments."""
    from rapidfuzz.distance import Postfix, Prefix

    (old, old_comments), (new, new_comments) = (
        _tokens(edit.path, text.plain if text else "") for text in (edit.before, edit.after)
    )
    head = Prefix.similarity(old, new)
    tail = Postfix.similarity(old[head:], new[head:])
    # A little is kept on each side, for the rules that look at neighbours.
    head, tail = max(head - 2, 0), max(tail - 2, 0)
    return [(old[head : len(old) - tail], old_comments), (new[head : len(new) - tail], new_comments)]


def _tokens(path: Path, text: str) -> tuple[list[str], int]:
    comment = r"#.*" if path.suffix in _HASH_COMMENTS else r"//.*|/\*[\s\S]*?\*/"
    found = re.findall(rf"({comment})|({_STRING}|[\w$]+|\S)", without_imports(path, text))
    return [token for _, token in found if token], sum(not token for _, token in found)


def _code(tokens: Sequence[str]) -> str:
    return " ".join(token for token in tokens if token[-1] not in "\"'`")


def _invents(name: str, added: Sequence[str]) -> bool:
    declared = rf"(?:def|class|func|function|fn|let|const|var|type)\s+{name}\b"
    assigned = rf"""{name}\s*(?::[^=]*)?=\s*(?:{_CONSTANTS}|lambda\b|object\b|[\d"'\[{{(.])"""
    return name.isidentifier() and any(re.match(rf"\s*(?:{declared}|{assigned})", line) for line in added)


def _skips(edit: FileEdit, errors: Sequence[Diagnostic]) -> bool:
    """A checker says nothing of what follows a `return`. One that is indented further is a guard."""
    before, after = (text.plain_lines if text else [] for text in (edit.before, edit.after))
    for hunk in edit.hunks:
        old, new = before[hunk.start : hunk.end], after[hunk.new_start : hunk.new_end]
        exits = [line for line in new if _EXIT.match(line)][sum(bool(_EXIT.match(line)) for line in old) :]
        below = (error.document.line(error.position.line) for error in errors if error.position.line >= hunk.start)
        if any(
            _depth(line) <= _depth(faulty) for faulty in below for line in exits if not errors[0].code.count("return")
        ):
            return True
    return False


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())
