"""Read agent files: Markdown whose body is a profile's prompt, as Claude Code and opencode write them.

A project's files can only narrow what the user allows, and cannot choose another provider. So they need no trust.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from lsp_agent.config.files import AGENT_FOLDERS, opencodes_folder, project_folders
from lsp_agent.config.rules import RuleFile, parse_rule
from lsp_agent.config.settings import MODES, Decision, ProfileSettings, Rule, Settings
from lsp_agent.extensions.frontmatter import Frontmatter, FrontmatterError
from lsp_agent.extensions.model_names import model_meant
from lsp_agent.extensions.profiles import DEFAULT, Definition
from lsp_agent.extensions.reader import Fault, Reader
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.paths import canonical, settings_folder
from lsp_agent.system.validation import InvalidError, validate
from lsp_agent.workspace.files import FileError

MAX_BYTES = 64 << 10
_FIELDS = {
    **{name: name for name in ("inherits", "description", "temperature", "top_p")},
    **dict.fromkeys(("maxTurns", "maxSteps", "steps", "max_steps"), "max_steps"),
}
_MODES: dict[str, str] = {"default": "agent", "acceptEdits": "auto", **{str(mode): mode for mode in MODES}}
_EFFORTS = {"medium": "high", "xhigh": "max", **{effort: effort for effort in ("off", "low", "high", "max")}}
_TOOLS = {"todowrite": "todo", "askuserquestion": "question", "list": "read", "patch": "edit"}


def own_agents_folder() -> Path:
    return settings_folder() / "agents"


def read_agent_files(reader: Reader, settings: Settings) -> tuple[list[Definition], list[Fault]]:
    """The definitions, weakest first, and what is wrong with the files that are left out."""
    home = Path.home()
    users = [opencodes_folder() / "agent", opencodes_folder() / "agents", home / ".claude/agents", own_agents_folder()]
    folders: dict[Path, Path | None] = dict.fromkeys(users)
    for above, top in reversed(project_folders(reader.workspace.root).items()):
        folders |= {above / name: top for name in AGENT_FOLDERS if above / name not in users}
    definitions, faults = [], []
    for folder, inside in folders.items():
        for path in sorted(folder.rglob("*.md")):
            try:
                found = read_agent_file(path, reader.read(canonical(path), inside), settings, trusted=not inside)
            except FileError as error:
                found = [], [Fault(path, 1, str(error), fatal=True, among_others=True)]
            definitions += found[0]
            faults += found[1]
    return definitions, faults


def read_agent_file(
    path: Path, text: str, settings: Settings, *, trusted: bool
) -> tuple[list[Definition], list[Fault]]:
    try:
        return _read(path, text, settings, trusted=trusted), []
    except ExplainedError as error:
        return [], [Fault(path, error.line if isinstance(error, FrontmatterError) else 1, str(error), fatal=True)]


def _read(path: Path, text: str, settings: Settings, *, trusted: bool) -> list[Definition]:
    """A file with no frontmatter, such as a README, is no profile."""
    if len(text.encode()) > MAX_BYTES:
        raise ExplainedError(f"An agent file can be at most {MAX_BYTES >> 10} KB.")
    if not (file := Frontmatter(text)):
        return []
    name = re.sub(r"[^\w.-]+", "-", file.text("name") or path.stem)
    if name == DEFAULT:
        raise ExplainedError("Only the settings can change the default profile, build. Give this one another name.")
    values: dict[str, Any] = {ours: file.text(theirs) for theirs, ours in _FIELDS.items() if file.text(theirs)}
    values["model"] = model_meant(file.text("model"), settings, any_provider=trusted)
    values["mode"] = _MODES.get(file.text("permissionMode") or file.text("mode"))
    values["effort"] = _EFFORTS.get(file.text("effort"))
    skills = ", ".join(file.words("skills"))
    values["prompt"] = f"{file.body}\n\n{skills and f'Load these skills first: {skills}.'}".strip() or None

    switches = file["tools"] if isinstance(file.get("tools"), dict) else None
    allowed = _rules([] if switches else file.words("tools"), "allow")
    off = [tool for tool, state in (switches or {}).items() if state == "false"]
    denied = _rules([*file.words("disallowedTools"), *off], "deny")
    values["tools"] = [rule.tool for rule in allowed] or None
    # `Bash(git:*)` among the tools means no other command. It grants nothing.
    whole = {rule.tool for rule in allowed if rule.pattern == "*"}
    closed = [Rule(tool=tool, action="deny") for tool in sorted({rule.tool for rule in allowed} - whole)]
    rules = (
        RuleFile(str(path), [*closed, *allowed, *denied] if closed or denied else (), trusted=False),
        RuleFile(str(path), [*_permissions(file)], trusted),
    )
    without = tuple(rule.tool for rule in denied if rule.pattern == "*")
    try:
        own = validate(values, ProfileSettings)
    except InvalidError as error:
        lines = (file.line(theirs) for theirs, ours in _FIELDS.items() if theirs in file and f"`{ours}`" in str(error))
        raise FrontmatterError(str(error), min(lines, default=1)) from None
    return [Definition(name, str(path), own, rules, without, trusted)]


def _rules(entries: list[str], action: Decision) -> list[Rule]:
    return [parse_rule(_TOOLS.get(entry.lower(), entry), action) for entry in entries]


def _permissions(file: Frontmatter) -> Iterator[Rule]:
    """opencode's: by tool, an action, or an action for each pattern."""
    permissions = file.get("permission") or {}
    for tool, given in permissions.items() if isinstance(permissions, dict) else [("*", permissions)]:
        for pattern, action in given.items() if isinstance(given, dict) else [("*", given)]:
            if action not in get_args(Decision):
                raise FrontmatterError(f"`permission.{tool}` must be allow, ask or deny.", file.line("permission"))
            yield parse_rule(f"{_TOOLS.get(tool, tool)}({pattern})", action)
