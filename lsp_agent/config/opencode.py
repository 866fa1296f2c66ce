"""What `opencode.json` says, in the shapes of its versions 1 and 2."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, get_args

from msgspec.structs import replace

from lsp_agent.config.files import (
    OPENCODE_FILES,
    is_url,
    opencodes_folder,
    parse_settings,
    project_folders,
    read_settings,
    table,
)
from lsp_agent.config.rules import RuleFile, from_above, parse_rule, tightening
from lsp_agent.config.settings import Decision, Rule, SettingsError

_NO_TOOLS = ("external_directory", "doom_loop")


class OpencodeFile(NamedTuple):
    path: Path
    values: dict[str, Any]
    folder: Path
    """Where its relative instructions and skills start."""
    inside: Path | None
    """If it comes with the project, the folder that it may not lead out of."""

    @property
    def agents(self) -> dict[str, Any]:
        return table(self.values, "agent") | table(self.values, "agents")

    @property
    def commands(self) -> dict[str, Any]:
        return table(self.values, "command") | table(self.values, "commands")

    @property
    def instructions(self) -> list[str]:
        return [entry for entry in _texts(self.values.get("instructions")) if not is_url(entry)]

    @property
    def skills(self) -> list[str]:
        """As the `skills` setting would name them."""
        given = self.values.get("skills")
        lists = (given.get("paths"), given.get("urls")) if isinstance(given, dict) else (given,)
        entries = [entry for each in lists for entry in _texts(each)]
        if self.inside is None:
            return entries
        paths = (os.path.abspath(self.folder / os.path.expanduser(entry)) for entry in entries if not is_url(entry))
        return [path for path in paths if Path(path).is_relative_to(self.inside)]

    def limits(self, root: Path) -> RuleFile:
        """opencode allows all that it is not told to ask about, and here that is the mode's to say.

        So an `allow`, or an `ask` for every use of a tool, only makes an exception to an earlier rule.
        """
        try:
            scopes = (self.values, table(self.agents, "build"))
            rules = [rule for scope in scopes for rule in (*switches(scope), *permissions(scope))]
        except SettingsError as error:
            raise SettingsError(f"{self.path}: {error}") from None
        rules = [
            replace(rule, action="allow") if (rule.action, rule.pattern) == ("ask", "*") else rule for rule in rules
        ]
        return tightening(str(self.path), from_above(rules, len(root.parts) - len(self.folder.parts)))


def opencode_files(root: Path) -> list[OpencodeFile]:
    """Weakest first."""
    places: list[tuple[Path, Path, Path | None]] = [
        (opencodes_folder() / name, root, None) for name in ("opencode.json", "opencode.jsonc")
    ]
    for folder, inside in reversed(project_folders(root).items()):
        places += [(folder / name, folder, inside) for name in OPENCODE_FILES]
    return [
        OpencodeFile(path, parse_settings(path, data), folder, inside)
        for path, folder, inside in places
        if (data := read_settings(path))
    ]


def switches(values: Mapping[str, Any]) -> Iterator[Rule]:
    """`tools`, as a map to true or false."""
    for tool, state in table(values, "tools").items():
        yield from _rules(tool, "*", "deny" if str(state).lower() == "false" else "allow")


def permissions(values: Mapping[str, Any]) -> Iterator[Rule]:
    """By tool, an action or an action for each pattern; or since version 2, a list."""
    by_tool = values.get("permission") or {}
    for tool, given in by_tool.items() if isinstance(by_tool, dict) else [("*", by_tool)]:
        for pattern, action in given.items() if isinstance(given, dict) else [("*", given)]:
            yield from _rules(tool, pattern, action)
    listed = values.get("permissions") or []
    if not isinstance(listed, list) or not all(isinstance(rule, dict) and "action" in rule for rule in listed):
        raise SettingsError("`permissions` must be a list, with an `action`, `resource` and `effect` in each entry.")
    for rule in listed:
        yield from _rules(str(rule["action"]), str(rule.get("resource", "*")), rule.get("effect"))


def _rules(tool: str, pattern: str, action: Any) -> Iterator[Rule]:
    if action not in get_args(Decision):
        raise SettingsError(f"The permission for `{tool}` must be allow, ask or deny.")
    if tool in _NO_TOOLS:
        return
    tool = re.sub(r"[^\w*.-]", "_", tool)
    rule = parse_rule(f"{tool}({pattern})", action)
    # There a star in a path goes on past a slash.
    is_path = rule.tool in ("read", "edit") and "/" in pattern
    yield replace(rule, pattern=re.sub(r"\*+", "**", rule.pattern)) if is_path else rule
    # An MCP server's tool is SERVER_TOOL there, and either part may hold an underscore.
    if not tool.startswith("mcp__"):
        names = [f"{tool[:at]}_{tool[at:]}" for at, letter in enumerate(tool) if letter == "_"]
        yield from (replace(rule, tool=f"mcp__{name}") for name in names or [tool] * (tool[1:].endswith("*")))


def _texts(value: object) -> list[str]:
    return [each for each in value if isinstance(each, str) and "\0" not in each] if isinstance(value, list) else []
