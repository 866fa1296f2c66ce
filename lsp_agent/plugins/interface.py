"""What a plugin's entry point is given, and what its functions take and return."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import msgspec

from lsp_agent.config.hooks import EVENTS, HookEvent
from lsp_agent.config.settings import Address, ModelSettings, WireFormat
from lsp_agent.models.table import PROVIDERS, Provider, Route, usual_key_variable
from lsp_agent.system.errors import ExplainedError

Function = Callable[..., Any]
"""A coroutine function is awaited. Any other runs in a thread."""
F = TypeVar("F", bound=Function)

_NAME = re.compile(r"(?!mcp)[a-z][a-z0-9_-]*")


class RefusalError(ExplainedError):
    """Raise it to fail the call, command or request in hand, or to block what a hook is asked about."""


class Prompt(NamedTuple):
    """From a command: send this to the model."""

    text: str


@dataclass
class ChatRequest:
    model: str
    format: WireFormat
    body: dict[str, Any]
    """In that format. Change it, or the headers, in place."""
    headers: dict[str, str]
    """Without the key."""


@dataclass(frozen=True)
class ChatResponse:
    model: str
    text: str
    calls: list[str]
    """The names of the tools that it calls."""
    input_tokens: int
    output_tokens: int


@dataclass
class Contributions:
    tools: dict[str, tuple[Function, bool]] = field(default_factory=dict)
    commands: dict[str, Function] = field(default_factory=dict)
    hooks: list[tuple[HookEvent, str, Function]] = field(default_factory=list)
    providers: dict[str, Provider] = field(default_factory=dict)
    keys: dict[str, Function] = field(default_factory=dict)
    before_request: list[Function] = field(default_factory=list)
    after_response: list[Function] = field(default_factory=list)


class Plugin:
    """All of its methods but `provider` are decorators."""

    def __init__(self, contributions: Contributions) -> None:
        self._adds = contributions

    def tool(self, *, harmless: bool = False) -> Callable[[F], F]:
        """Its name, docstring and annotated parameters describe it to the model. A harmless one is not asked about."""
        return _registering(lambda tool: self._adds.tools.update({_checked(tool.__name__): (tool, harmless)}))

    def command(self, name: str) -> Callable[[F], F]:
        """It takes the text after its name, and returns text for the user, or a Prompt."""
        return _registering(lambda command: self._adds.commands.update({_checked(name): command}))

    def hook(self, event: HookEvent, matcher: str = "") -> Callable[[F], F]:
        """It takes what a command hook reads, and returns what that would print: a dict, text or None."""
        if event not in EVENTS:
            raise ValueError(f"There is no event {event!r}. There are: {', '.join(EVENTS)}")
        re.compile(matcher.removeprefix("*"))
        return _registering(lambda hook: self._adds.hooks.append((event, matcher, hook)))

    def provider(
        self,
        name: str,
        base_url: str,
        *,
        format: WireFormat = "chat",
        key_header: str | None = None,
        models: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        """Each model has the fields that it would have in the settings."""
        if _checked(name) in PROVIDERS:
            raise ValueError(f"The provider {name} is built in")
        row = Provider(
            usual_key_variable(name),
            msgspec.convert(base_url, Address),
            msgspec.convert(format, WireFormat),
            routes={format: Route(key_header=key_header)},
            models=msgspec.convert(models or {}, dict[str, ModelSettings]),
        )
        self._adds.providers[name] = row

    def authentication(self, provider: str) -> Callable[[F], F]:
        """It returns that provider's key or token, and is called again when the last one is refused."""
        return _registering(lambda key: self._adds.keys.update({provider: key}))

    def before_request(self) -> Callable[[F], F]:
        """It takes each ChatRequest."""
        return _registering(self._adds.before_request.append)

    def after_response(self) -> Callable[[F], F]:
        """It takes each ChatResponse."""
        return _registering(self._adds.after_response.append)


def _registering(register: Callable[[Function], object]) -> Callable[[F], F]:
    def decorator(function: F) -> F:
        register(function)
        return function

    return decorator


def _checked(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(f"{name!r} must be lower-case letters, digits, _ and -, starting with a letter and not mcp")
    return name
