"""The part of a file that an edit changes, imports aside, as tokens. Pure."""

import re
from collections import Counter
from functools import cached_property

from rapidfuzz.distance import Postfix, Prefix

from lsp_agent.language.lexing import COMMENT, STRING, masked
from lsp_agent.repair.imports import without_imports
from lsp_agent.workspace.change import FileEdit

# A return type is one thing to get wrong, however many words it has.
_RETURN_TYPE = r"->[^:{\n]+(?=[:{])|(?<=\)): [^=\n]+(?= \{$| =>)"
_TOKEN = re.compile(rf"(?m){_RETURN_TYPE}|{COMMENT}+|[a-zA-Z]{{0,2}}{STRING}+|[\w$]+|[=!<>:]=+|=>|\S")
_INTERPOLATED = re.compile(r"\{([^{}]*)\}")


class Passage:
    def __init__(self, text: str, code: str) -> None:
        self.text, self.code = text, code
        """`code` is the text with its comments and strings masked."""

    @cached_property
    def tokens(self) -> list[str]:
        tokens = []
        for found in _TOKEN.finditer(self.code):
            token = self.text[found.start() : found.end()]
            if re.match(r"(?i)`|r?fr?['\"]", token):
                inside = " ".join(_INTERPOLATED.findall(token))
                tokens += [_INTERPOLATED.sub("{}", token), *_TOKEN.findall(inside)]
            elif found[0][0] != COMMENT:
                tokens.append(token)
        return tokens

    def matches(self, pattern: re.Pattern[str]) -> Counter[str]:
        return Counter(found[0].strip() for found in pattern.finditer(self.code))


def changed_passages(edit: FileEdit) -> tuple[Passage, Passage]:
    """Before and after: whole lines from the first that differs to the last, and the line of code that follows."""
    old, new = (without_imports(edit.path, text) for text in edit_texts(edit))
    head = Prefix.similarity(old, new)
    tail = Postfix.similarity(old[head:], new[head:])

    def passage(text: str) -> Passage:
        code = masked(edit.path, text)
        start = code.rfind("\n", 0, head) + 1
        end = next(re.compile(r".*\s*.*").finditer(code, len(code) - tail)).end()
        return Passage(text[start:end], code[start:end])

    return passage(old), passage(new)


def changed_comments(edit: FileEdit) -> tuple[Counter[str], Counter[str]]:
    """Those that go and those that come, among the imports too."""
    old, new = (
        Counter(text[slice(*found.span())].strip() for found in re.finditer(f"{COMMENT}+", masked(edit.path, text)))
        for text in edit_texts(edit)
    )
    return old - new, new - old


def only_imports(edit: FileEdit) -> bool:
    old, new = changed_passages(edit)
    return old.tokens == new.tokens


def edit_texts(edit: FileEdit) -> list[str]:
    return [text.plain if text else "" for text in (edit.before, edit.after)]
