"""Find the tools that a query means: by their names, by a regular expression, or by BM25 over their words."""

import contextlib
import re
import sqlite3
from collections.abc import Collection, Sequence

from lsp_agent.models.messages import ToolSchema
from lsp_agent.system.full_text import is_unspaced, term, words_of
from lsp_agent.text.document import displayable

_REGEX_SIGN = re.compile(r"^/.+/$|[*+|^$\\\[]")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_FILLER = re.compile("an?|and|for|from|in|is|it|mcp|of|on|or|that|the|this|to|tools?|with")


def by_name(query: str, names: Collection[str]) -> list[str]:
    """Empty unless the query is nothing but names. Claude's models put `select:` before them."""
    asked = dict.fromkeys(query.strip().removeprefix("select:").replace(",", " ").split())
    return list(asked) if asked.keys() <= set(names) else []


def ranked(query: str, tools: Sequence[ToolSchema]) -> list[str]:
    """Best first. What looks like a regular expression and matches nothing is taken for words."""
    query = displayable(query.strip())
    if not query:
        return [tool.name for tool in tools]
    return (_REGEX_SIGN.search(query) and _matching(query, tools)) or _relevant(query, tools)


def _matching(pattern: str, tools: Sequence[ToolSchema]) -> list[str]:
    """Pydantic's engine takes linear time whatever the pattern, where `re` could hang the process."""
    from pydantic_core import SchemaError, SchemaValidator, core_schema

    try:
        matches = SchemaValidator(core_schema.str_schema(pattern=f"(?i){pattern.strip('/')}")).isinstance_python
    except SchemaError:
        return []
    by_their_names = [tool.name for tool in tools if matches(tool.name)]
    return list(dict.fromkeys([*by_their_names, *(tool.name for tool in tools if matches(tool.description))]))


def _relevant(query: str, tools: Sequence[ToolSchema]) -> list[str]:
    words = words_of(_with_humps_split(query))
    words = [word for word in words if not _FILLER.fullmatch(word)] or words
    if not words:
        return []
    with contextlib.closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE tools USING fts5(name, description, arguments, tokenize=porter)")
        index.executemany("INSERT INTO tools VALUES (?, ?, ?)", map(_columns, tools))
        search = "SELECT rowid FROM tools WHERE tools MATCH ? ORDER BY bm25(tools, 4, 1, 0.5), rowid"
        found = [tools[row - 1].name for (row,) in index.execute(search, [" OR ".join(map(term, words))])]
    unspaced = [word for word in words if is_unspaced(word)]
    phrased = (tool.name for tool in tools if any(word in tool.description for word in unspaced))
    # Whoever asks for `echo` among other words means the tool of that name, however common the word is.
    named = (name for name in found if name.rpartition("__")[2] in re.findall(r"[\w-]*[_-][\w-]*|^\w+$", query))
    return list(dict.fromkeys([*named, *found, *phrased]))


def _columns(tool: ToolSchema) -> list[str]:
    properties = tool.parameters.get("properties")
    arguments = " ".join(properties) if isinstance(properties, dict) else ""
    return [
        displayable(text) for text in (_with_humps_split(tool.name), tool.description, _with_humps_split(arguments))
    ]


def _with_humps_split(text: str) -> str:
    """`GitHub` is to match both `github` and `git_hub`."""
    return f"{text} {_CAMEL_HUMP.sub(' ', text)}"
