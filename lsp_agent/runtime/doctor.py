"""The doctor's report: each setting and its source, the programs found, and what is missing. It sends nothing."""

import json
import platform
import re
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import msgspec

from lsp_agent import __version__
from lsp_agent.config.files import PROJECT_SETTINGS
from lsp_agent.config.guarding import load_guarding
from lsp_agent.config.layers import TABLES, Configuration
from lsp_agent.config.settings import Settings
from lsp_agent.config.trust import is_trusted
from lsp_agent.guard.sandbox.sandbox import Sandbox
from lsp_agent.models.providers import choose_endpoint
from lsp_agent.runtime.additions.plugins import Plugins
from lsp_agent.runtime.project import Project
from lsp_agent.runtime.server_trials import examine_servers
from lsp_agent.system.database import open_database
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.paths import settings_folder, state_folder
from lsp_agent.system.programs import find_shell
from lsp_agent.text.tables import Row, table
from lsp_agent.workspace.files import Workspace


class Examination:
    def __init__(self, root: Path, load: Callable[[], Configuration], plugins: Plugins | None = None) -> None:
        self.root, self._load, self._plugins = root, load, plugins or Plugins()
        self.problems: list[str] = []

    async def sections(self) -> AsyncIterator[str]:
        yield f"lsp-agent {__version__} on Python {platform.python_version()}, {platform.system()}"
        yield table("Files", self._files())
        try:
            configuration = self._load()
            self.problems += configuration.warnings
            yield table("Settings", _settings(configuration))
            self._plugins.enable(configuration.settings.plugins)
            self.problems += self._plugins.broken
            guarding = load_guarding(configuration, self._plugins.hooks)
            self.problems += guarding.warnings
            if rules := [(rule.action, str(rule), file.source) for file in guarding.rules for rule in file.rules]:
                yield table("Rules", rules)
            if hooks := guarding.describe_hooks():
                yield table("Hooks", [(line,) for line in hooks])
            yield table("Model", self._model(configuration.settings))
            if configuration.settings.small_model:
                yield table("Small model", self._model(configuration.settings, small=True))
            yield table("Programs", await self._programs(configuration.settings))
        except ExplainedError as error:
            self.problems.append(str(error))
        yield table("To fix" if self.problems else "Nothing to fix.", [(f"- {text}",) for text in self.problems])

    def _files(self) -> list[Row]:
        paths = {
            "your settings": settings_folder() / "config.toml",
            "project settings": self.root / PROJECT_SETTINGS,
        }
        rows: list[Row] = [(name, f"{path}{'' if path.is_file() else ' (absent)'}") for name, path in paths.items()]
        rows.append(("project trusted", "yes" if is_trusted(self.root) else "no"))
        try:
            open_database().close()
            rows.append(("sessions", str(state_folder())))
        except ExplainedError as error:
            self.problems.append(str(error))
        return rows

    def _model(self, settings: Settings, *, small: bool = False) -> list[Row]:
        try:
            endpoint = choose_endpoint(settings, small=small)
        except ExplainedError as error:
            self.problems.append(str(error))
            return [("endpoint", "none")]
        if endpoint.key_problem:
            self.problems.append(endpoint.key_problem)
        keyless = "the cloud's own credentials" if endpoint.row.cloud else "none"
        key = f"from {endpoint.key.source}" if endpoint.key else keyless
        return [("endpoint", _without_password(endpoint.url())), ("key", key)]

    async def _programs(self, settings: Settings) -> list[Row]:
        project = Project(Workspace(self.root))
        try:
            await project.configure(settings)
            rows, problems = await examine_servers(project)
            self.problems += problems
            ripgrep = await project.processes.find("rg")
            if ripgrep is None:
                self.problems.append("ripgrep is missing. Reinstall lsp-agent, or put rg on PATH.")
            shell = find_shell(await project.processes.environment())
            return [
                *rows,
                ("rg", "", str(ripgrep or "missing"), "search"),
                (shell.name, "", shell.command[0], "commands"),
                *await self._sandbox(project, settings),
            ]
        finally:
            await project.close()

    async def _sandbox(self, project: Project, settings: Settings) -> list[Row]:
        sandbox = Sandbox(self.root, project.processes)
        if settings.sandbox != "off" and (problem := await sandbox.problem()):
            self.problems.append(f"There is no sandbox, so commands ask before they run. {problem}")
        await sandbox.close()
        return [(sandbox.name, "", settings.sandbox, "sandbox")]


def _settings(configuration: Configuration) -> list[Row]:
    values = msgspec.to_builtins(configuration.settings)
    del values["permissions"]
    for setting in TABLES:
        for name, fields in values.pop(setting).items():
            # These may have a key written into them.
            values |= {
                f"{setting}.{name}.{field}": "***" if field in ("headers", "key_command") else value
                for field, value in fields.items()
            }
    return [
        (
            name,
            "(unset)" if value is None else _without_password(json.dumps(value, default=str)),
            configuration.sources.get(name, "default"),
        )
        for name, value in values.items()
        if name in configuration.sources or "." not in name
    ]


def _without_password(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]+@", "***@", text)
