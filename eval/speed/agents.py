"""How each agent is configured and started, and what it calls its tools."""

import json
import platform
import shlex
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, NamedTuple, Protocol

from eval.speed.workload import Reach, Tools
from lsp_agent.config.settings import WireFormat
from tests.rig.scripted_model import Call, ScriptedModel, call

_PI_APIS = {"chat": "openai-completions", "responses": "openai-responses", "messages": "anthropic-messages"}
_OPENCODE_PACKAGES = {"chat": "openai-compatible", "responses": "openai", "messages": "anthropic"}
_OPENCODE_OUTPUT_TOKENS = 32_000


class Served(Protocol):
    """Where an agent sends its requests."""

    base_url: str
    key: str


class Choice(NamedTuple):
    """The model that an agent asks for."""

    provider: str
    model: str
    format: WireFormat
    window: int


# The window is as ours has, so that a long session is not compacted.
_STAND_IN = Choice("scripted", "benchmark", "chat", 1_000_000)


class Setup(NamedTuple):
    """What is switched on."""

    checks: bool = False
    sandbox: bool = False
    long: bool = False

    @property
    def label(self) -> str:
        return "checked" if self.checks else "sandboxed" if self.sandbox else "long" if self.long else "plain"


PLAIN, CHECKED, SANDBOXED, LONG = Setup(), Setup(checks=True), Setup(sandbox=True), Setup(long=True)


@dataclass(frozen=True)
class Setting:
    """Where and how one run takes place."""

    home: Path
    workspace: Path
    model: Served
    prompt: str
    setup: Setup
    steps: int
    choice: Choice | None = None
    """Without one, ours asks for its default, and the peers for a generic model."""
    room: int | None = None
    """About how many tokens of conversation, beyond the agent's own prompt, call for a compaction."""
    servers: Mapping[str, list[str]] = field(default_factory=dict)
    """Language servers' commands by extension, for a peer's checks in languages other than Python."""


class Agent(Tools, Protocol):
    name: ClassVar[str]
    reach: ClassVar[Reach | None]
    """None for an agent that has no checks."""
    setups: ClassVar[tuple[Setup, ...]]
    format: ClassVar[WireFormat | None]
    """Set if it speaks no other."""
    compaction_words: ClassVar[str]
    """Its request for a summary holds these, and no other request does."""
    prompt_tokens: ClassVar[int]
    """About how many its system prompt and tools take."""

    @property
    def command(self) -> list[str]: ...

    def absent(self, checks: bool) -> list[str]:
        """What this machine lacks for a run."""

    def model(self) -> ScriptedModel: ...

    def configure(self, setting: Setting) -> tuple[list[str], dict[str, str]]:
        """Write the agent's settings. Returns its arguments and its own environment variables."""

    def write(self, path: str, text: str) -> Call: ...


@dataclass(frozen=True)
class LspAgent:
    name: ClassVar[str] = "lsp-agent"
    reach: ClassVar[Reach | None] = Reach.DEPENDENTS
    setups: ClassVar[tuple[Setup, ...]] = (PLAIN, CHECKED, SANDBOXED, LONG)
    format: ClassVar[WireFormat | None] = None
    compaction_words: ClassVar[str] = "The conversation is about to be compacted."
    prompt_tokens: ClassVar[int] = 1500
    executable: Path

    @property
    def command(self) -> list[str]:
        return [str(self.executable)]

    def absent(self, checks: bool) -> list[str]:
        return _absent_files(self.executable)

    def model(self) -> ScriptedModel:
        return ScriptedModel()

    def configure(self, setting: Setting) -> tuple[list[str], dict[str, str]]:
        place, limit = str(setting.workspace), str(setting.steps)
        arguments = ["-p", setting.prompt, "--mode", "yolo", "--cwd", place, "--max-steps", limit]
        variables = self.settle(setting.home, setting.model, setting.setup.checks, setting.setup.sandbox)
        if choice := setting.choice:
            arguments += ["--model", f"{choice.provider}/{choice.model}"]
            with (Path(variables["LSP_AGENT_HOME"]) / "config.toml").open("a") as settings:
                settings.write(_toml({"context_window": choice.window}))
        if setting.room:
            # It compacts at four fifths of its budget.
            arguments += ["--context-budget", str((self.prompt_tokens + setting.room) * 5 // 4)]
        return arguments, variables

    def settle(self, home: Path, model: Served, checks: bool, sandbox: bool = False) -> dict[str, str]:
        """Write the settings that a terminal and an editor share. Returns the environment variables."""
        state = home / "lsp-agent"
        _write(state / "config.toml", _toml({"check_edits": checks, "sandbox": "workspace" if sandbox else "off"}))
        return {"LSP_AGENT_HOME": str(state), "LSP_AGENT_BASE_URL": model.base_url, "LSP_AGENT_API_KEY": model.key}

    def read(self, path: str) -> Call:
        return call("read", file_path=path)

    def grep(self, pattern: str) -> Call:
        return call("grep", pattern=pattern)

    def edit(self, path: str, old: str, new: str) -> Call:
        return call("edit", file_path=path, old_string=old, new_string=new)

    def write(self, path: str, text: str) -> Call:
        return call("write", file_path=path, content=text)

    def bash(self, command: str) -> Call:
        return call("bash", command=command)


@dataclass(frozen=True)
class Pi:
    name: ClassVar[str] = "pi"
    reach: ClassVar[Reach | None] = None
    setups: ClassVar[tuple[Setup, ...]] = (PLAIN, LONG)
    format: ClassVar[WireFormat | None] = None
    compaction_words: ClassVar[str] = "You are a context summarization assistant."
    prompt_tokens: ClassVar[int] = 1400
    node_modules: Path

    @property
    def command(self) -> list[str]:
        return [str(self.node_modules / ".bin" / "pi")]

    def absent(self, checks: bool) -> list[str]:
        return _absent_files(Path(self.command[0])) + _absent_programs("node", "rg", "fd")

    def model(self) -> ScriptedModel:
        return _generic_model()

    def configure(self, setting: Setting) -> tuple[list[str], dict[str, str]]:
        choice, base_url = setting.choice or _STAND_IN, setting.model.base_url
        provider = {
            # Anthropic's client adds the version itself.
            "baseUrl": base_url.removesuffix("/v1") if choice.format == "messages" else base_url,
            "api": _PI_APIS[choice.format],
            "apiKey": setting.model.key,
            "models": [{"id": choice.model, "contextWindow": choice.window}],
        }
        _write(setting.home / ".pi/agent/models.json", json.dumps({"providers": {choice.provider: provider}}))
        if room := setting.room:
            compaction = {"reserveTokens": choice.window - self.prompt_tokens - room, "keepRecentTokens": room // 4}
            _write(setting.home / ".pi/agent/settings.json", json.dumps({"compaction": compaction}))
        variables = {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}
        return ["--provider", choice.provider, "--model", choice.model, "--print", setting.prompt], variables

    def read(self, path: str) -> Call:
        return call("read", path=path)

    def grep(self, pattern: str) -> Call:
        # pi's four default tools have no grep; its prompt tells the model to search through bash.
        return self.bash(f"rg -n {pattern} .")

    def edit(self, path: str, old: str, new: str) -> Call:
        return call("edit", path=path, edits=[{"oldText": old, "newText": new}])

    def write(self, path: str, text: str) -> Call:
        return call("write", path=path, content=text)

    def bash(self, command: str) -> Call:
        return call("bash", command=command)


@dataclass(frozen=True)
class Opencode:
    name: ClassVar[str] = "opencode"
    reach: ClassVar[Reach | None] = Reach.EDITED_FILE
    setups: ClassVar[tuple[Setup, ...]] = (PLAIN, CHECKED, LONG)
    format: ClassVar[WireFormat | None] = None
    compaction_words: ClassVar[str] = "You are a context summarization agent."
    prompt_tokens: ClassVar[int] = 7700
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

    def model(self) -> ScriptedModel:
        return _generic_model()

    def configure(self, setting: Setting) -> tuple[list[str], dict[str, str]]:
        choice = setting.choice or _STAND_IN
        # It compacts when less than one response's worth of the window is left.
        output = min(_OPENCODE_OUTPUT_TOKENS, choice.window // 4)
        window = self.prompt_tokens + setting.room + output if setting.room else choice.window
        limit = {"limit": {"context": window, "output": output}} if setting.choice else {}
        provider = {
            "npm": f"@ai-sdk/{_OPENCODE_PACKAGES[choice.format]}",
            "options": {"baseURL": setting.model.base_url, "apiKey": setting.model.key},
            "models": {choice.model: limit},
        }
        servers = {"pyright": {"command": [str(self._pyright), "--stdio"], "extensions": [".py"]}}
        servers |= {line[0]: {"command": line, "extensions": [end]} for end, line in setting.servers.items()}
        settings = {
            "model": f"{choice.provider}/{choice.model}",
            "small_model": f"{choice.provider}/{choice.model}",
            "provider": {choice.provider: provider},
            "autoupdate": False,
            "lsp": servers if setting.setup.checks else False,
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

    def write(self, path: str, text: str) -> Call:
        return call("write", filePath=path, content=text)

    def bash(self, command: str) -> Call:
        return call("bash", command=command, description="Run a command")


@dataclass(frozen=True)
class Codex:
    """It reads, searches and edits through its shell, so only its sandboxed commands and its memory are compared."""

    name: ClassVar[str] = "codex"
    reach: ClassVar[Reach | None] = None
    setups: ClassVar[tuple[Setup, ...]] = (SANDBOXED, LONG)
    format: ClassVar[WireFormat | None] = "responses"
    compaction_words: ClassVar[str] = "CONTEXT CHECKPOINT COMPACTION"
    prompt_tokens: ClassVar[int] = 6500
    node_modules: Path

    @property
    def command(self) -> list[str]:
        return [str(self.node_modules / ".bin" / "codex")]

    def absent(self, checks: bool) -> list[str]:
        return _absent_files(Path(self.command[0])) + _absent_programs("node", "rg", "perl")

    def model(self) -> ScriptedModel:
        return _generic_model()

    def configure(self, setting: Setting) -> tuple[list[str], dict[str, str]]:
        # The names of its own providers are reserved.
        choice, served = setting.choice or _STAND_IN, "loopback"
        provider = {"name": served, "base_url": setting.model.base_url, "env_key": "KEY", "wire_api": "responses"}
        features = "apps plugins remote_plugin daemon_auto_start daemon_updates model_catalog_lookup"
        settings = {
            "model": choice.model,
            "model_provider": served,
            **({"model_context_window": choice.window} if setting.choice else {}),
            **({"model_auto_compact_token_limit": self.prompt_tokens + setting.room} if setting.room else {}),
            "sandbox_mode": "workspace-write" if setting.setup.sandbox else "danger-full-access",
            "check_for_update_on_startup": False,
            "web_search": "disabled",
            "analytics.enabled": False,
            **{f"otel.{kind}exporter": "none" for kind in ("", "trace_", "metrics_")},
            **{f"features.{name}": False for name in [*features.split(), "api_key_model_discovery"]},
            **{f"model_providers.{served}.{name}": value for name, value in provider.items()},
        }
        _write(setting.home / ".codex/config.toml", _toml(settings))
        return ["exec", "--json", setting.prompt], {"KEY": setting.model.key}

    def read(self, path: str) -> Call:
        # It would cut the middle out of a whole file.
        return self.bash(shlex.join(["rg", "^def ", path]))

    def grep(self, pattern: str) -> Call:
        return self.bash(f"rg -n {pattern} .")

    def edit(self, path: str, old: str, new: str) -> Call:
        replace = r"s/\Q$ENV{old}/$ENV{new}/"
        return self.bash(shlex.join(["env", f"old={old}", f"new={new}", "perl", "-0pi", "-e", replace, path]))

    def write(self, path: str, text: str) -> Call:
        return self.bash(f"{shlex.join(['printf', '%s', text])} > {shlex.quote(path)}")

    def bash(self, command: str) -> Call:
        # A login shell would add the time of this machine's profile, which ours does not read.
        return call("exec_command", cmd=command, login=False)


PEERS = (Pi, Codex, Opencode)


def _generic_model() -> ScriptedModel:
    """The peers are set up for a generic endpoint, so DeepSeek's own rules bind only us."""
    return ScriptedModel(require_reasoning=False, allow_openai_fields=True)


def _toml(settings: Mapping[str, object]) -> str:
    return "".join(f"{name} = {json.dumps(value)}\n" for name, value in settings.items())


def _absent_files(*paths: Path) -> list[str]:
    return [f"{path.name} is not installed" for path in paths if not path.exists()]


def _absent_programs(*names: str) -> list[str]:
    return [f"{name} is not on PATH" for name in names if shutil.which(name) is None]


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
