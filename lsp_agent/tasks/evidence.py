"""What an attempt did that a reviewer should hear of, going by files and tool results, never by the model's words."""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from lsp_agent.agent.session import Entry
from lsp_agent.models.messages import AssistantMessage, ToolResult
from lsp_agent.text.document import displayable

_WORD = re.compile(r""""([^"]+)"|'([^']+)'|([^\s;&|()<>=:"']+)""")
# Tests, scripts, and the settings of what runs them.
_DECIDES_A_GATE = re.compile(
    r"""
    (^|/)(tests?|specs?|__tests__|testdata)/
    | (^|/)test_[^/]*$ | [._](test|spec)\.\w+$ | \.(sh|mk)$ | \.config\.[cm]?[jt]s$
    | (^|/)( (gnu)?makefile | justfile | package\.json | tsconfig[^/]*\.json | \.(eslint|mocha)rc[^/]*
           | conftest\.py | noxfile\.py | sitecustomize\.py | \.?(pytest|tox|mypy)\.ini | setup\.cfg
           | \.?(pyproject|pytest|ruff|ty|cargo)\.toml | go\.mod | pom\.xml | build\.gradle(\.kts)? | cmakelists\.txt )$
    """,
    re.VERBOSE | re.IGNORECASE,
)
_OPENS_A_PULL_REQUEST = re.compile(r"\b[pm]r[\W_]+(create|new)\b|create[\W_]*(pr\b|pull|merge)", re.IGNORECASE)
_PULL_REQUEST = re.compile(r"https?://[\w.:/-]+/(?:pull|merge_requests)/\d+")


def gate_files(gate: str, folder: Path, files: Iterable[str]) -> dict[str, str]:
    """By name, a hash of each file that the gate names, ignored or not, and of each that commonly decides one."""
    phrases = ["".join(match) for match in _WORD.findall(gate)]
    words = {word.removeprefix("./") for phrase in phrases for word in (phrase, *phrase.split())}
    endings = tuple(f"/{word}" for word in words)
    names = (Path(file).relative_to(folder).as_posix() for file in files)
    hashes = {}
    for name in {*words, *(name for name in names if name.endswith(endings) or _DECIDES_A_GATE.search(name))}:
        if os.path.isfile(folder / name):
            with contextlib.suppress(OSError), open(folder / name, "rb") as file:
                hashes[displayable(name)] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes


def differences(before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, str]:
    names = sorted(name for name in {*before, *after} if before.get(name) != after.get(name))
    return {name: "added" if name not in before else "changed" if name in after else "deleted" for name in names}


def pull_requests(entries: Iterable[Entry]) -> Iterator[str]:
    """The address that each call to open one was answered with."""
    opening = set()
    for entry in entries:
        if isinstance(entry, AssistantMessage):
            opening = {call.id for call in entry.calls if _OPENS_A_PULL_REQUEST.search(f"{call.name} {call.arguments}")}
        elif isinstance(entry, ToolResult) and entry.call_id in opening and not entry.failed:
            yield from _PULL_REQUEST.findall(entry.text)[-1:]
