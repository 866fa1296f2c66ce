"""Every setting, with its default."""

from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct

from lsp_agent.config.features import Feature
from lsp_agent.system.errors import ExplainedError

Mode = Literal["plan", "agent", "auto", "yolo"]
MODES: tuple[Mode, ...] = get_args(Mode)
"""Strictest first."""

SandboxKind = Literal["read-only", "workspace", "off"]
SANDBOXES: tuple[SandboxKind, ...] = get_args(SandboxKind)
"""Strictest first."""

SearchService = Literal["brave", "exa", "searxng", "tavily"]
Decision = Literal["allow", "ask", "deny"]
Text = Annotated[str, Meta(min_length=1, pattern=r"^[^\x00]*$")]
Address = Annotated[str, Meta(pattern=r"^https?://\S+$")]
Seconds = Annotated[float, Meta(gt=0, le=1e6)]


def stricter(mode: Mode, limit: Mode | None) -> Mode:
    return min(mode, limit or mode, key=MODES.index)


class SettingsError(ExplainedError):
    """The message names the source, the setting and what is wrong with it."""


class Rule(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    tool: Text
    pattern: Text = "*"
    action: Decision

    def __str__(self) -> str:
        return self.tool if self.pattern == "*" else f"{self.tool}({self.pattern})"


class ServerSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """Fields that are set override those of the built-in server with the same name."""

    enabled: bool = True
    command: Annotated[list[str], Meta(min_length=1)] | None = None
    extensions: list[str] | None = None
    roots: list[str] | None = None
    runs_project_code: bool = False
    initialization: dict[str, Any] | None = None
    settings: dict[str, Any] | None = None
    environment: dict[str, str] | None = None


WireFormat = Literal["chat", "messages", "responses", "converse"]
Dollars = Annotated[float, Meta(ge=0, le=1e9)]
Window = Annotated[int, Meta(ge=1024)]
HeaderName = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]+\Z")]


class Price(Struct, frozen=True, forbid_unknown_fields=True):
    """Per million tokens."""

    input: Dollars
    output: Dollars
    cached: Dollars | None = None


class ModelSettings(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    format: WireFormat | None = None
    context_window: Window | None = None
    max_output: Annotated[int, Meta(ge=1)] | None = None
    images: bool | None = None
    price: Price | None = None


class ProviderSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """Fields that are set override those of the built-in provider with the same name."""

    base_url: Address | None = None
    format: WireFormat | None = None
    key_variable: Annotated[str, Meta(pattern=r"^\w+\Z")] | None = None
    key_command: Annotated[list[Text], Meta(min_length=1)] | None = None
    key_header: HeaderName | None = None
    headers: dict[HeaderName, Annotated[str, Meta(pattern=r"^[!-~]([ -~]*[!-~])?\Z")]] = {}
    resource: Text | None = None
    project: Text | None = None
    region: Text | None = None
    models: dict[Text, ModelSettings] = {}


Effort = Literal["off", "low", "high", "max"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)
Temperature = Annotated[float, Meta(ge=0, le=2)]
Share = Annotated[float, Meta(gt=0, le=1)]
Steps = Annotated[int, Meta(ge=1)]
ProfileName = Annotated[str, Meta(pattern=r"^\w[\w.-]{0,63}\Z")]


class ProfileSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """What is unset is inherited."""

    inherits: Text | None = None
    description: str | None = None
    prompt: str | None = None
    model: Text | None = None
    effort: Effort | None = None
    temperature: Temperature | None = None
    top_p: Share | None = None
    max_steps: Steps | None = None
    mode: Mode | None = None
    tools: list[Text] | None = None
    permissions: list[Rule] = []


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    model: str = "deepseek/deepseek-flash"
    small_model: Text | None = None
    reviewer_model: Text | None = None
    image_model: Text | None = None
    base_url: Address | None = None
    effort: Effort | None = None
    temperature: Temperature | None = None
    top_p: Share | None = None
    context_window: Window | None = None
    providers: dict[Annotated[str, Meta(pattern=r"^[a-z][a-z0-9_-]*\Z")], ProviderSettings] = {}
    mode: Mode = "agent"
    agent: Text = "build"
    profiles: dict[ProfileName, ProfileSettings] = {}
    subagents: bool = False
    max_queries: Annotated[int, Meta(ge=0)] = 100
    features: dict[Feature, bool] = {}
    max_subagents: Annotated[int, Meta(ge=1, le=64)] = 4
    skills: list[Text] = []
    plugins: list[Text] = []
    permissions: list[Rule] = []
    sandbox: SandboxKind = "workspace"
    sandbox_writable: list[Text] = []
    sandbox_hidden: list[Text] = []
    keep_awake_after: Annotated[float, Meta(ge=0, le=1e6)] = 60
    commit_attribution: str = "Assisted-by: lsp-agent"
    proxy: bool = True
    actions: dict[Text, Text] = {}
    inline_completion: bool = False
    vi_mode: bool = False
    listen: bool = False
    fix_on_save: Literal["off", "suggest", "apply"] = "off"
    check_edits: bool = True
    check_timeout: Seconds = 10
    max_steps: Steps = 200
    context_budget: Annotated[int, Meta(ge=1)] | None = None
    memory: Literal["auto", "manual", "off"] = "auto"
    memory_idle_timeout: Seconds = 300
    web_search: SearchService | None = None
    web_search_url: Address | None = None
    max_cost: Dollars | None = None
    max_retries: Annotated[int, Meta(ge=0)] = 5
    stall_timeout: Seconds = 180
    max_servers: Annotated[int, Meta(ge=2)] = 8
    server_idle_timeout: Seconds = 600
    server_hang_timeout: Seconds = 45
    servers: dict[str, ServerSettings] = {}
