"""Every setting, with its default."""

from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from lsp_agent.system.errors import ExplainedError

Mode = Literal["plan", "agent", "auto", "yolo"]
MODES: tuple[Mode, ...] = get_args(Mode)
"""Strictest first."""


class SettingsError(ExplainedError):
    """The message names the source, the setting and what is wrong with it."""


class ServerSettings(BaseModel):
    """Fields that are set override those of the built-in server with the same name."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    enabled: bool = True
    command: list[str] | None = Field(default=None, min_length=1)
    extensions: list[str] | None = None
    settings: dict[str, Any] | None = None


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    model: str = "deepseek/deepseek-flash"
    base_url: str | None = Field(default=None, pattern=r"^https?://[^/\s]+\S*$")
    effort: Literal["off", "low", "high", "max"] | None = None
    mode: Mode = "agent"
    proxy: bool = True
    check_edits: bool = True
    check_timeout: float = Field(default=10, gt=0)
    max_steps: int = Field(default=200, ge=1)
    max_retries: int = Field(default=5, ge=0)
    stall_timeout: float = Field(default=180, gt=0)
    servers: dict[str, ServerSettings] = {}


def explain(error: ValidationError) -> str:
    """One line that names each bad field, for people and models alike."""
    wording = {"extra_forbidden": "is not known", "missing": "is required"}
    return "; ".join(
        f"`{'.'.join(map(str, fault['loc']))}` {wording.get(fault['type']) or 'is wrong: ' + fault['msg']}"
        if fault["loc"]
        else fault["msg"]
        for fault in error.errors()
    )
