"""Gather the rules and hooks that hold in a project, from our files and from other agents'.

This is apart from the other settings, so that a fault in another agent's file stops turns but no language server.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from lsp_agent.config.files import (
    PROJECT_JSON,
    folders_above,
    parse_settings,
    read_settings,
    users_json,
)
from lsp_agent.config.hooks import Hook, hooks_in
from lsp_agent.config.layers import Configuration
from lsp_agent.config.opencode import OpencodeFile, opencode_files
from lsp_agent.config.rules import RuleFile, claude_rules, from_above, remembered_rules, tightening
from lsp_agent.config.skill_files import SkillFile, skill_folders, users_skills


class Guarding(Struct, frozen=True):
    rules: list[RuleFile]
    """Weakest first, with the remembered answers last."""
    hooks: list[Hook]
    waiting_hooks: list[Hook]
    """The project's, until it is trusted."""
    skills: list[SkillFile]
    """Strongest first."""
    skill_folders: list[Path]
    """They can be read without asking. Writing there always asks, as a skill can allow tools."""
    skill_sources: list[str]
    """The folders and URLs that the `skills` setting and opencode's name."""
    opencode: list[OpencodeFile]

    @property
    def warnings(self) -> list[str]:
        """What waits for trust."""
        hooks = (
            f"{source}: its hooks {'that name a script in the project ' * (source in users_json())}are not run"
            for source in dict.fromkeys(hook.source for hook in self.waiting_hooks)
        )
        allowing = (file for file in self.rules if any(rule.action == "allow" for rule in file.rules))
        waiting = (file.source for file in allowing if not (file.trusted or file.only_tightens))
        rules = (f"{source}: its allow rules are ignored" for source in waiting)
        return [f"{what} until you run `lsp-agent trust`." for what in (*hooks, *rules)]

    def describe_hooks(self) -> list[str]:
        reasons = [(hook, hook.obstacle) for hook in self.hooks]
        reasons += [(hook, "it waits for trust") for hook in self.waiting_hooks]
        return [f"{hook.describe()} (from {hook.source}{f'; not run: {why}' if why else ''})" for hook, why in reasons]


class _File(NamedTuple):
    path: Path
    values: dict[str, Any]
    trusted: bool


def load_guarding(configuration: Configuration, added: Sequence[Hook] = ()) -> Guarding:
    """`added` are the hooks of plugins."""
    project = configuration.project
    files = [_File(path, parse_settings(path, read_settings(path)), True) for path in users_json()]
    files += [_File(project.root / name, project.values(name), configuration.trusted) for name in PROJECT_JSON]
    opencode = opencode_files(project.root)
    others = (
        *(file.limits(project.root) for file in opencode),
        *_claudes_rules(files),
        *_claudes_rules_above(project.root),
    )
    rules = [file for file in (*others, *configuration.rules) if file.rules]
    sources = [*configuration.settings.skills, *(entry for file in reversed(opencode) for entry in file.skills)]
    skills = [*project.skills, *users_skills(project.root, sources)]
    folders = skill_folders(project.root, skills, sources)
    guarding = Guarding([*rules, remembered_rules(project.root)], [*added], [], skills, folders, sources, opencode)
    # A user's hook may be a guard, so it takes trust to switch hooks off.
    disabled = any(file.values.get("disableAllHooks") is True for file in files if file.trusted)
    for file in files:
        for hook in () if disabled and file.path.name.startswith("settings") else hooks_in(file.path, file.values):
            scripts = {path: project.scripts.get(path, b"") for path in project.scripts_of(hook)}
            if configuration.trusted or (file.trusted and not any(scripts.values())):
                guarding.hooks.append(replace(hook, trusted_scripts=tuple(scripts.items())))
            elif not hook.obstacle:
                guarding.waiting_hooks.append(hook)
    return guarding


def _claudes_rules(files: list[_File]) -> Iterator[RuleFile]:
    """There, an `ask` in any file outranks an `allow` in any other."""
    read = [(file, claude_rules(file.path, file.values)) for file in files]
    for allowing in (True, False):
        for file, rules in read:
            yield RuleFile(str(file.path), [r for r in rules if (r.action == "allow") == allowing], file.trusted)


def _claudes_rules_above(root: Path) -> Iterator[RuleFile]:
    for levels, folder in folders_above(root):
        for path in (folder / name for name in PROJECT_JSON):
            rules = (r for r in claude_rules(path, parse_settings(path, read_settings(path))) if r.action != "allow")
            yield tightening(str(path), from_above(rules, levels))
