"""`lsp-agent setup helix`: merge our settings into the user's own, which always win, keeping their comments."""

import os
import sys
import tomllib
from collections.abc import Iterator, Mapping
from functools import reduce
from importlib import resources
from itertools import accumulate
from operator import getitem
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable, Table

from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.files import write_file
from lsp_agent.system.paths import canonical
from lsp_agent.terminal.answers import confirm
from lsp_agent.terminal.output import say, say_diff
from lsp_agent.text.document import Document
from lsp_agent.text.restyle import restyle
from lsp_agent.workspace.change import Change, FileEdit
from lsp_agent.workspace.files import Workspace

_NAME = "lsp-agent"
_OURS = resources.files("lsp_agent_editors") / "helix"
_QUERIES = ("runtime/queries/lsp-agent/highlights.scm", "runtime/queries/lsp-agent/injections.scm")
# A list of servers replaces Helix's own, so keeping those means naming them.
_HELIX_SERVERS = {
    "python": ["ty", "ruff", "jedi", "pylsp"],
    "go": ["gopls", "golangci-lint-lsp"],
    "rust": ["rust-analyzer"],
    **{language: ["clangd"] for language in ("c", "cpp")},
    **{language: ["typescript-language-server"] for language in ("typescript", "tsx", "javascript", "jsx")},
}


async def run_setup_helix(*, yes: bool) -> int:
    folder = Workspace(_settings_folder())
    remarks: list[str] = []
    edits = []
    for name in ("languages.toml", "config.toml", *_QUERIES):
        path, text = canonical(folder.root / name), (_OURS / name).read_text()
        before = folder.read(path)
        if before and name not in _QUERIES:
            text = _merged(before.plain, text, path, remarks)
        after = restyle(before or Document(), Document(text).plain_lines)
        if not before or (name not in _QUERIES and not before.reads_as(after)):
            edits.append(FileEdit(path, before, after))
    say_diff("\n".join(filter(None, [Change(tuple(edits)).diff(folder.name), *remarks])))
    if not edits:
        say("Helix is set up already.")
        return 0
    if not yes and not confirm(f"Write this to {folder.root}?"):
        return 1
    for edit in edits:
        write_file(edit.path, edit.after.encode() if edit.after else b"")
    say("Done. Restart Helix. Space-a lists what the agent can do, and Space-A has keys for it.")
    say('For verified fixes as you save, put fix_on_save = "suggest" or "apply" in lsp-agent\'s config.toml.')
    return 0


def _settings_folder() -> Path:
    """Helix keeps to XDG on macOS too."""
    base = os.environ.get("APPDATA" if sys.platform == "win32" else "XDG_CONFIG_HOME")
    return Path(base or Path.home() / ".config") / "helix"


def _merged(their_text: str, our_text: str, path: Path, remarks: list[str]) -> str:
    ours = tomlkit.parse(our_text)
    try:
        # Without a final newline, tomlkit would add to the last line.
        theirs = tomlkit.parse(their_text.removesuffix("\n") + "\n")
        if languages := ours.pop("language", None):
            remarks += _add_languages(theirs, ours, languages)
        wanted, appended = theirs.unwrap(), []
        for parents, key, value in list(_differences(wanted, ours)):
            table = reduce(getitem, parents, wanted)
            if key not in table:
                table[key] = value
                appended += _add(theirs, parents, key, value)
            elif parents[:1] == ["keys"]:
                remarks.append(f"Kept your own {'.'.join(parents)}.{key} in {path.name}.")
        merged = "\n\n".join(part.rstrip("\n") for part in (tomlkit.dumps(theirs), *appended)).lstrip("\n") + "\n"
        if tomllib.loads(merged) != wanted:
            raise ValueError("as its tables are laid out, an addition would change what they say")
    except (TOMLKitError, TypeError, ValueError, AttributeError) as error:
        raise ExplainedError(f"{path} cannot be merged into: {error}. Nothing was changed.") from error
    return merged


def _add_languages(theirs: Any, ours: Any, languages: Any) -> list[str]:
    """Whoever has chosen or configured servers keeps them, and ours then serve only the agent."""
    entries = theirs.setdefault("language", tomlkit.aot())
    # Of several entries for one language, the one that lists servers counts.
    known = {entry.get("name"): entry for entry in sorted(entries, key=lambda entry: "language-servers" in entry)}
    chosen = (entry.get("language-servers", [_NAME]) for name, entry in known.items() if name in _HELIX_SERVERS)
    configures_one = any(name in theirs.get("language-server", ()) for row in _HELIX_SERVERS.values() for name in row)
    beside = configures_one or any(servers != [_NAME] for servers in chosen)
    for language in languages.unwrap():
        name = language["name"]
        if beside and name in _HELIX_SERVERS:
            language = {"name": name, "language-servers": _HELIX_SERVERS[name]}
        if name not in known:
            entries.append(language)
        entry = known.get(name, entries[-1])
        entry.update({key: value for key, value in language.items() if key not in entry})
        servers = entry["language-servers"]
        if _NAME not in (server.get("name") if isinstance(server, Mapping) else server for server in servers):
            servers.append(_NAME)
    if not beside:
        return []
    ours["language-server"][_NAME]["config"] = tomlkit.inline_table().add("proxy", False)
    return ["You have language servers of your own, so lsp-agent runs beside them, with proxy = false."]


def _differences(theirs: Any, ours: Any, *parents: str) -> Iterator[tuple[list[str], str, Any]]:
    """Our settings that the user lacks, or has set otherwise."""
    for key, value in ours.items():
        if isinstance(value, Mapping) and isinstance(theirs.get(key), Mapping):
            yield from _differences(theirs[key], value, *parents, key)
        elif theirs.get(key) != value:
            yield list(parents), key, value


def _add(theirs: Any, parents: list[str], key: str, value: Any) -> list[str]:
    """Returns text for the end of the file. tomlkit puts a table among dotted keys, and so captures those after it."""
    tables = list(accumulate(parents, getitem, initial=theirs))
    if not isinstance(value, Table):
        tables[-1][key] = value
    elif any(isinstance(table, InlineTable) for table in tables):
        tables[-1][key] = value.unwrap()
    else:
        return [tomlkit.dumps(reduce(lambda inner, name: {name: inner}, reversed(parents), {key: value}))]
    return []
