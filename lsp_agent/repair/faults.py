"""What kind of error a diagnostic is, in any server's words. Pure."""

import re
from collections import Counter
from collections.abc import Hashable

from lsp_agent.language.diagnostics import Comparison, Diagnostic
from lsp_agent.language.outline import WORD

_UNUSED = re.compile(r"(?i)\bunused\b|\b(and|but( is)?|is) (not|never) (used|read|accessed)\b")
# TypeScript numbers its syntax errors from 1000 to 1199. Pyright and gopls give theirs no code.
_SYNTAX_CODE = re.compile(r"invalid-syntax|syntax-error|expected_\w+|1[01]\d\d")
_SYNTAX_MESSAGE = re.compile(r"(?i)expected (?!\d)|.*(not closed|unterminated|not terminated|unexpected|missing ',')")
# ty, ruff and Pyright; and TypeScript's for a name that is only a global of some scripts, as `React` is.
_UNKNOWN_NAME_CODES = ("unresolved-reference", "F821", "reportUndefinedVariable", "2686")
_SURPLUS = re.compile(r"(?i)too.many|unknown.argument|no parameter named|expected \d.* but got")
_NEEDLESS_CALL = re.compile(r"(?i)not callable|non-function")
# A value that may be absent or of another type, a path with no `return`, or an error that Go returns beside a value.
_OVERLOOKED = re.compile(
    r"\bNone\b|\b(undefined|null)'| \| |(implicitly|missing|ending|must) return|assignment mismatch"
)


def cause_of(error: Diagnostic) -> tuple[str, str]:
    return error.code, error.message


def unless_reworded(comparison: Comparison) -> list[Diagnostic]:
    """What is new, where only imports differ. A message names types, so an import changes the words of old errors."""

    def spot(each: Diagnostic) -> Hashable:
        return each.path, each.source_line, each.position.column, each.is_error, each.code or each.message

    surplus = Counter(map(spot, comparison.new)) - Counter(map(spot, comparison.gone))
    return [each for each in comparison.new if spot(each) in surplus]


def name_at(error: Diagnostic) -> str:
    word = WORD.match(error.document.line(error.position.line), error.position.column)
    return word[0] if word else ""


def is_about_unused_code(error: Diagnostic) -> bool:
    """Its only fix is a deletion, and the user may be about to use what they have just written."""
    return "await" not in error.code and bool(_UNUSED.search(f"{error.code} {error.message}"))


def is_advice(warning: Diagnostic) -> bool:
    """Any other new warning may be the error again, in weaker words."""
    return is_about_unused_code(warning) or "deprecated" in f"{warning.code} {warning.message}".lower()


def is_about_unknown_name(error: Diagnostic) -> bool:
    is_unknown = error.code in _UNKNOWN_NAME_CODES or error.message.startswith(("Cannot find name", "undefined: "))
    return is_unknown and name_at(error).replace("$", "_").isidentifier()


def is_syntax_error(error: Diagnostic) -> bool:
    return bool(_SYNTAX_CODE.fullmatch(error.code) if error.code else _SYNTAX_MESSAGE.match(error.message))


def is_about_surplus_argument(error: Diagnostic) -> bool:
    return bool(_SURPLUS.search(f"{error.code} {error.message}"))


def is_about_argument(error: Diagnostic) -> bool:
    return "argument" in error.message.lower()


def is_about_needless_call(error: Diagnostic) -> bool:
    return bool(_NEEDLESS_CALL.search(error.message))


def is_about_overlooked_case(error: Diagnostic) -> bool:
    return bool(_OVERLOOKED.search(error.message))
