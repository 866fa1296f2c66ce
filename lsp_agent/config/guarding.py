"""Gather the rules and hooks that hold in a project, from our files and from other agents'.

This is apart from the other settings, so that a fault in another agent's file stops turns but no language server.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from lsp_agent.config.files import (
    MCP_SERVERS,
    PROJECT_JSON,
    PROJECT_SETTINGS,
    parse_settings,
    read_settings,
    users_json,
)
from lsp_agent.config.hooks import Hook, hooks_in
from lsp_agent.config.layers import Configuration
from lsp_agent.config.rules import RuleFile, claude_rules, remembered_rules
from lsp_agent.config.trust import ProjectFiles


class Guarding(Struct, frozen=True):
    rules: list[RuleFile]
    """Weakest first, with the remembered answers last."""
    hooks: list[Hook]
    waiting_hooks: list[Hook]
    """The project's, until it is trusted."""

    @property
    def warnings(self) -> list[str]:
        """What waits for trust."""
        hooks = dict.fromkeys(f"{hook.source}: its hooks are not run" for hook in self.waiting_hooks)
        allowing = (file for file in self.rules if any(rule.action == "allow" for rule in file.rules))
        rules = (f"{file.source}: its allow rules are ignored" for file in allowing if not file.trusted)
        return [f"{what} until you run `lsp-agent trust`." for what in (*hooks, *rules)]

    def describe_hooks(self) -> list[str]:
        reasons = [(hook, hook.obstacle) for hook in self.hooks] + [
            (h, "it waits for trust") for h in self.waiting_hooks
        ]
        return [f"{hook.describe()} (from {hook.source}{f'; not run: {why}' if why else ''})" for hook, why in reasons]


def load_guarding(configuration: Configuration) -> Guarding:
    project, trusted = configuration.project, configuration.trusted
    files = [(path, parse_settings(path, read_settings(path)), True) for path in users_json()]
    files += [(project.root / name, project.values(name), trusted) for name in PROJECT_JSON]
    claudes = [RuleFile(str(path), claude_rules(path, values), own) for path, values, own in files]
    # A user's hook may be a guard, so it takes trust to switch hooks off.
    disabled = any(values.get("disableAllHooks") is True for _, values, own in files if own)
    hooks = [(hook, own) for path, values, own in files for hook in hooks_in(path, values)]
    return Guarding(
        [file for file in (*claudes, *configuration.rules) if file.rules] + [remembered_rules(project.root)],
        [hook for hook, own in hooks if own and (hook.source.parent.name != ".claude" or not disabled)],
        [hook for hook, own in hooks if not own and not hook.obstacle],
    )


def wishes(project: ProjectFiles) -> Iterator[str]:
    """What a project's files would run, allow and set, as lines for the user to judge."""
    if text := project.contents.get(project.root / PROJECT_SETTINGS):
        yield from _listed(PROJECT_SETTINGS, text.decode("utf-8-sig", "replace").splitlines())
    for name in PROJECT_JSON:
        path, values = project.root / name, project.values(name)
        hooks = [f"run on {hook.describe()}" for hook in hooks_in(path, values) if not hook.obstacle]
        allowed = [f"allow {rule}" for rule in claude_rules(path, values) if rule.action == "allow"]
        yield from _listed(name, hooks + allowed + ["switch off Claude Code's hooks"] * ("disableAllHooks" in values))
    servers: Any = project.values(MCP_SERVERS).get("mcpServers")
    listed = servers.items() if isinstance(servers, dict) else ()
    yield from _listed(MCP_SERVERS, [f"start {name}: {entry}" for name, entry in listed])


def _listed(name: Path, lines: list[str]) -> list[str]:
    return [f"{name.as_posix()}:", *(f"  {line}" for line in lines)] if lines else []
