"""How each agent is configured and started, and what it calls its tools."""

import json
import platform
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

from eval.speed.workload import Reach, Tools
from tests.rig.scripted_model import Call, ScriptedModel, call

_PROVIDER = "scripted"
_MODEL = "benchmark"


@dataclass(frozen=True)
class Setting:
    """Where and how one run takes place."""

    home: Path
    workspace: Path
    model: ScriptedModel
    prompt: str
    checks: bool
    steps: int


class Agent(Tools, Protocol):
    name: ClassVar[str]
    reach: ClassVar[Reach | None]
    """None for an agent that has no checks."""

    @property
    def command(self) -> list[str]: ...

    def absent(self, checks: bool) -> list[str]:
        """What this machine lacks for a run."""

    def configure(self, setting: Setting) -> tuple[list[str], dict[str, str]]:
        """Write the agent's settings. Returns its arguments and its own environment variables."""


@dataclass(frozen=True)
class LspAgent:
    name: ClassVar[str] = "lsp-agent"
    reach: ClassVar[Reach | None] = Reach.DEPENDENTS
    executable: Path

    @property
    def command(self) -> list[str]:
        return [str(self.executable)]

    def absent(self, checks: bool) -> list[str]:
        return _absent_files(self.executable)

    def configure(self, setting: Setting) -> tuple[list[str], dict[str, str]]:
        place, limit = str(setting.workspace), str(setting.steps)
        arguments = ["-p", setting.prompt, "--mode", "yolo", "--cwd", place, "--max-steps", limit]
        return arguments, self.settle(setting.home, setting.model, setting.checks)

    def settle(self, home: Path, model: ScriptedModel, checks: bool) -> dict[str, str]:
        """Write the settings that a terminal and an editor share. Returns the environment variables."""
        state = home / "lsp-agent"
        _write(state / "config.toml", f"check_edits = {json.dumps(checks)}\n")
        return {"LSP_AGENT_HOME": str(state), "LSP_AGENT_BASE_URL": model.base_url, "LSP_AGENT_API_KEY": model.key}

    def read(self, path: str) -> Call:
        return call("read", file_path=path)

    def grep(self, pattern: str) -> Call:
        return call("grep", pattern=pattern)

    def edit(self, path: str, old: str, new: str) -> Call:
        return call("edit", file_path=path, old_string=old, new_string=new)

    def bash(self, command: str) -> Call:
        return call("bash", command=command)


@dataclass(frozen=True)
class Pi:
    name: ClassVar[str] = "pi"
    reach: ClassVar[Reach | None] = None
    node_modules: Path

    @property
    def command(self) -> list[str]:
        return [str(self.node_modules / ".bin" / "pi")]

    def absent(self, checks: bool) -> list[str]:
        return _absent_files(Path(self.command[0])) + _absent_programs("node", "rg", "fd")

    def configure(self, setting: Setting) -> tuple[list[str], dict[str, str]]:
        provider = {
            "baseUrl": setting.model.base_url,
            "api": "openai-completions",
            "apiKey": setting.model.key,
            "models": [{"id": _MODEL}],
        }
        _write(setting.home / ".pi/agent/models.json", json.dumps({"providers": {_PROVIDER: provider}}))
        variables = {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}
        return ["--provider", _PROVIDER, "--model", _MODEL, "--print", setting.prompt], variables

    def read(self, path: str) -> Call:
        return call("read", path=path)

    def grep(self, pattern: str) -> Call:
        # pi's four default tools have no grep; its prompt tells the model to search through bash.
        return self.bash(f"rg -n {pattern} .")

    def edit(self, path: str, old: str, new: str) -> Call:
        return call("edit", path=path, edits=[{"oldText": old, "newText": new}])

    def bash(self, command: str) -> Call:
        return call("bash", command=command)


@dataclass(frozen=True)
class Opencode:
    name: ClassVar[str] = "opencode"
    reach: ClassVar[Reach | None] = Reach.EDITED_FILE
    node_modules: Path

    @property
    def command(self) -> list[str]:
        # The launcher in `.bin` is a stub until an install script has run, so go to the platform's package.
        machine = platform.machine()
        architecture = {"x86_64": "x64", "aarch64": "arm64"}.get(machine, machine)
        return [str(self.node_modules / f"opencode-{sys.platform}-{architecture}" / "bin" / "opencode")]

    @property
    def _pyright(self) -> Path:
        return self.node_modules / ".bin" / "pyright-langserver"

    def absent(self, checks: bool) -> list[str]:
        for_checks = _absent_files(self._pyright) + _absent_programs("node") if checks else []
        return _absent_files(Path(self.command[0])) + _absent_programs("rg") + for_checks

    def configure(self, setting: Setting) -> tuple[list[str], dict[str, str]]:
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": setting.model.base_url, "apiKey": setting.model.key},
            "models": {_MODEL: {}},
        }
        servers = {"pyright": {"command": [str(self._pyright), "--stdio"], "extensions": [".py"]}}
        settings = {
            "model": f"{_PROVIDER}/{_MODEL}",
            "provider": {_PROVIDER: provider},
            "autoupdate": False,
            "lsp": servers if setting.checks else False,
        }
        _write(setting.home / ".config/opencode/opencode.json", json.dumps(settings))
        features = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        return ["run", "--format", "json", setting.prompt], {f"OPENCODE_DISABLE_{each}": "1" for each in features}

    def read(self, path: str) -> Call:
        return call("read", filePath=path)

    def grep(self, pattern: str) -> Call:
        return call("grep", pattern=pattern)

    def edit(self, path: str, old: str, new: str) -> Call:
        return call("edit", filePath=path, oldString=old, newString=new)

    def bash(self, command: str) -> Call:
        return call("bash", command=command, description="Run a command")


def _absent_files(*paths: Path) -> list[str]:
    return [f"{path.name} is not installed" for path in paths if not path.exists()]


def _absent_programs(*names: str) -> list[str]:
    return [f"{name} is not on PATH" for name in names if shutil.which(name) is None]


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
