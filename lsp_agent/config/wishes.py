"""What the user is shown when they are asked to trust a project."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from lsp_agent.config.files import EDITOR_SETTINGS, PROJECT_JSON, PROJECT_SETTINGS, table
from lsp_agent.config.hooks import hooks_in
from lsp_agent.config.rules import claude_rules
from lsp_agent.config.settings import SettingsError
from lsp_agent.config.skill_files import privileges_in
from lsp_agent.config.trust import ProjectFiles


def wishes(project: ProjectFiles) -> Iterator[str]:
    """What a project's files would run, allow and set, as lines for the user to judge."""
    for name in (PROJECT_SETTINGS, *EDITOR_SETTINGS):
        text = project.contents.get(project.root / name, b"").decode("utf-8-sig", "replace")
        yield from _listed(name.as_posix(), [text])
    for name in PROJECT_JSON:
        path, values = project.root / name, project.values(name)
        hooks = [f"run on {hook.describe()}" for hook in hooks_in(path, values) if not hook.obstacle]
        allowed = [f"allow {rule}" for rule in claude_rules(path, values) if rule.action == "allow"]
        disabling = ["switch off Claude Code's hooks"] if values.get("disableAllHooks") is True else []
        yield from _listed(name.as_posix(), hooks + allowed + disabling)
    scripts = [path.relative_to(project.root).as_posix() for path, data in project.scripts.items() if data]
    yield from _listed("Scripts that hooks run", scripts)
    for path, data in project.privileged.items():
        title = repr(Path(os.path.relpath(path, project.root)).as_posix())
        yield from _listed(f"While {title} is in use", privileges_in(data))
    for name in project.server_tables:
        yield from _listed(name.as_posix(), _mcp_servers(project, name))


def _mcp_servers(project: ProjectFiles, file: Path) -> list[str]:
    try:
        servers = table(project.values(file), project.server_tables[file])
    except SettingsError as error:
        return [f"nothing, as it cannot be read: {error}"]
    return [f"start {name}: {json.dumps(entry, ensure_ascii=False, default=str)}" for name, entry in servers.items()]


def _listed(title: str, items: list[str]) -> list[str]:
    """Every line of an item is indented, so none can pass for a heading."""
    lines = [f"  {line}" for item in items for line in item.splitlines() if line.strip()]
    return [f"{title}:", *lines] if lines else []
