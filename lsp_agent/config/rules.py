"""Permission rules as they are written: in our settings, in Claude Code's, on the command line, and by "always"."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import dropwhile
from pathlib import Path
from typing import Any, get_args

import msgspec
from msgspec import Struct

from lsp_agent.config.files import parse_settings, read_settings
from lsp_agent.config.settings import Decision, Rule, SettingsError
from lsp_agent.system.files import write_file
from lsp_agent.system.paths import project_record

_TOOL = r"[\w*.-]+"
_ENTRY = re.compile(rf"({_TOOL})(?:\((.*)\)|\s+(.+))?", re.DOTALL)
_OTHER_NAMES = {
    **dict.fromkeys(("multiedit", "notebookedit", "patch"), "edit"),
    **dict.fromkeys(("agent", "subagent"), "task"),
    "shell": "bash",
    "todowrite": "todo",
    "askuserquestion": "question",
    "ls": "read",
    "webfetch": "web_fetch",
    "websearch": "web_search",
}
"""Claude Code's and opencode's."""
CLAUDES_PROFILES = {"Explore": "explore", "Plan": "plan", "general-purpose": "general"}
_ABOUT_PATHS = ("read", "edit", "write", "apply_patch", "grep", "glob", "lsp")
_ABOUT_ADDRESSES = ("network", "private_address", "web_fetch")


class RuleFile(Struct, frozen=True):
    """Within one, the last match wins."""

    source: str
    rules: Sequence[Rule]
    trusted: bool = True
    """If not, it can ask and deny, but not allow."""
    only_tightens: bool = False
    """No trust would change that."""


class _ClaudePermissions(Struct):
    allow: list[str] = []
    ask: list[str] = []
    deny: list[str] = []


class _Remembered(Struct):
    permissions: list[Rule] = []


def parse_rule(text: str, action: Decision) -> Rule:
    """`bash(git status*)`, or with a space in place of the brackets. A tool's name alone matches any use of it."""
    if not (match := _ENTRY.fullmatch(text.strip())):
        raise SettingsError(f"{text!r} is not a rule. Write TOOL or TOOL(PATTERN), such as bash(git status*).")
    tool, pattern = match[1], match[2] or match[3] or "*"
    if not tool.startswith("mcp__"):
        tool = _OTHER_NAMES.get(tool.lower(), tool.lower())
    if (match[1].lower(), pattern) == ("notebookedit", "*"):
        pattern = "*.ipynb"
    if tool == "task":
        pattern = CLAUDES_PROFILES.get(pattern, pattern)
    # WebFetch by itself is about that tool, and must not open the network to every command.
    if match[1].lower() == "webfetch" and pattern.startswith("domain:"):
        tool, pattern = "network", pattern.removeprefix("domain:")
    pattern = pattern if tool in _ABOUT_ADDRESSES else re.sub(r":\*$", " *", pattern)
    return Rule(tool=tool, pattern=pattern, action=action)


def checked_rules(source: str, rules: Sequence[Rule]) -> Sequence[Rule]:
    """A denial that can match nothing would seem to protect."""
    for rule in rules:
        if not re.fullmatch(_TOOL, rule.tool):
            raise SettingsError(f"{source}: {rule.tool!r} is not a tool's name. What it acts on goes in `pattern`.")
        if rule.action != "allow" and "\N{NO-BREAK SPACE}" in rule.pattern:
            raise SettingsError(f"{source}: {rule} has a no-break space, as pasted text may. Type a plain one, or *.")
    return rules


def rule_from_claude(entry: str, action: Decision, source: Path) -> Rule:
    try:
        # Claude Code escapes the brackets in a command that it saves.
        rule = parse_rule(re.sub(r"\\([()\\])", r"\1", entry), action)
    except SettingsError as error:
        raise SettingsError(f"{source}: {error}") from None
    if rule.tool in _ABOUT_PATHS and rule.pattern.startswith("/"):
        # There, one slash starts at the project, and two at the top of the disk.
        return msgspec.structs.replace(
            rule, pattern=rule.pattern[1:] if rule.pattern[1:2] == "/" else f".{rule.pattern}"
        )
    return rule


def claude_rules(source: Path, values: Mapping[str, Any]) -> list[Rule]:
    """Weakest first: allow, ask, deny. An entry that cannot be read is an error, unless it would only allow."""
    try:
        lists = msgspec.convert(values.get("permissions") or {}, _ClaudePermissions)
    except msgspec.ValidationError as error:
        raise SettingsError(f"{source}: `permissions` is wrong: {error}.") from None
    lists.allow = [entry for entry in lists.allow if _ENTRY.fullmatch(entry.strip())]
    entries = ((entry, action) for action in get_args(Decision) for entry in getattr(lists, action))
    return [*checked_rules(str(source), [rule_from_claude(entry, action, source) for entry, action in entries])]


def tightening(source: str, rules: Iterable[Rule]) -> RuleFile:
    """In it, an `allow` only makes an exception to an earlier rule."""
    return RuleFile(source, [*dropwhile(lambda rule: rule.action == "allow", rules)], trusted=False, only_tightens=True)


def from_above(rules: Iterable[Rule], levels: int) -> Iterator[Rule]:
    """Rules from that many folders above the workspace, with their paths meaning what they mean there."""
    for rule in rules:
        pattern, is_path = rule.pattern.strip(), rule.tool.lower() in _ABOUT_PATHS
        moves = (
            levels and (is_path or "*" in rule.tool) and pattern.strip("*") and not pattern.startswith(("/", "~", "$"))
        )
        anchored = "/" in pattern.rstrip("/") or pattern == "."
        # A bare name also holds beyond that folder, and for a wildcard of tools the pattern may be no path at all.
        if not (moves and is_path and anchored):
            yield rule
        if moves:
            start = "../" * levels + ("" if anchored else "**/")
            yield msgspec.structs.replace(rule, pattern=start + pattern.removeprefix("./"))


def remembered_rules(root: Path) -> RuleFile:
    """Kept outside the project, where neither its authors nor the agent's commands can add to them."""
    path = _record(root)
    try:
        return RuleFile(str(path), msgspec.convert(parse_settings(path, read_settings(path)), _Remembered).permissions)
    except msgspec.ValidationError as error:
        raise SettingsError(f"{path}: {error}.") from None


def remember_rules(
    root: Path, added: Sequence[Rule], forgotten: Iterable[Rule] = (), *, yielding: bool = False
) -> RuleFile:
    """A rule replaces any other for the same tool and pattern. `yielding` puts it where it overrides no denial."""
    replaced = {(rule.tool, rule.pattern) for rule in (*added, *forgotten)}
    rules = [rule for rule in remembered_rules(root).rules if (rule.tool, rule.pattern) not in replaced]
    place = next((n for n, rule in enumerate(rules) if yielding and rule.action == "deny"), len(rules))
    rules[place:place] = added
    write_file(_record(root), msgspec.json.format(msgspec.json.encode({"root": root.as_uri(), "permissions": rules})))
    return RuleFile(str(_record(root)), rules)


def _record(root: Path) -> Path:
    return project_record("permissions", root).with_suffix(".json")
