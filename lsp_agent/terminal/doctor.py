"""`lsp-agent doctor`: each setting and its source, the programs found, and what is missing. It sends nothing."""

import json
import platform
import re
from pathlib import Path

import msgspec

from lsp_agent import __version__
from lsp_agent.config.files import PROJECT_SETTINGS
from lsp_agent.config.guarding import load_guarding
from lsp_agent.config.layers import TABLES, Configuration, load_configuration
from lsp_agent.config.settings import Settings
from lsp_agent.config.trust import is_trusted
from lsp_agent.guard.sandbox.sandbox import Sandbox
from lsp_agent.models.providers import choose_endpoint
from lsp_agent.runtime.project import Project
from lsp_agent.system.database import open_database
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.paths import settings_folder, state_folder
from lsp_agent.system.programs import find_shell
from lsp_agent.terminal.output import Row, say, section
from lsp_agent.terminal.servers import examine_servers
from lsp_agent.workspace.files import Workspace


class _Examination:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.problems: list[str] = []

    def files(self) -> list[Row]:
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

    def model(self, settings: Settings, *, small: bool = False) -> list[Row]:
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

    async def programs(self, settings: Settings) -> list[Row]:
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


async def run_doctor(root: Path) -> int:
    examination = _Examination(root)
    say(f"lsp-agent {__version__} on Python {platform.python_version()}, {platform.system()}\n")
    section("Files", examination.files())
    try:
        configuration = load_configuration(root)
        examination.problems += configuration.warnings
        section("Settings", _settings(configuration))
        guarding = load_guarding(configuration)
        examination.problems += guarding.warnings
        if rules := [(rule.action, str(rule), file.source) for file in guarding.rules for rule in file.rules]:
            section("Rules", list[Row](rules))
        if hooks := guarding.describe_hooks():
            section("Hooks", [(line,) for line in hooks])
        section("Model", examination.model(configuration.settings))
        if configuration.settings.small_model:
            section("Small model", examination.model(configuration.settings, small=True))
        section("Programs", await examination.programs(configuration.settings))
    except ExplainedError as error:
        examination.problems.append(str(error))
    section(
        "To fix" if examination.problems else "Nothing to fix.",
        [(f"- {text}",) for text in examination.problems],
    )
    return 1 if examination.problems else 0


def _settings(configuration: Configuration) -> list[Row]:
    values = msgspec.to_builtins(configuration.settings)
    del values["permissions"]
    for table in TABLES:
        for name, fields in values.pop(table).items():
            # These may have a key written into them.
            values |= {
                f"{table}.{name}.{field}": "***" if field in ("headers", "key_command") else value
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
