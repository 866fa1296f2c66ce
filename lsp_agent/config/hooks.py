"""Hooks, in the format that Claude Code and Codex share."""

import os
import re
import shlex
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from lsp_agent.config.files import codexs_folder, script_digest
from lsp_agent.config.rules import rule_from_claude
from lsp_agent.config.settings import Rule, SettingsError
from lsp_agent.system.paths import canonical

HookEvent = Literal[
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "Stop",
    "PreCompact",
    "PostCompact",
    "SessionEnd",
]
EVENTS: tuple[HookEvent, ...] = get_args(HookEvent)

HookFunction = Callable[[Mapping[str, Any]], Awaitable[tuple[int, str]]]
"""Takes a command's input, and returns its exit code and what it prints."""

_DEFAULT_SECONDS = 60
_NAMES = re.compile(r"[\w|, -]+")
_PROJECT_VARIABLE = re.compile(
    r"\$\{?(?:CLAUDE_PROJECT_DIR|PWD)(?::-[^}]*)?\}?|\$\((?:pwd|git rev-parse --show-toplevel)\)"
)
_HOME_VARIABLE = re.compile(r"\$\{?HOME\b\}?")
_SCRIPT_SUFFIXES = {".sh", ".bash", ".zsh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".ps1"}


class _Handler(Struct, rename="camel"):
    type: str = "command"
    command: Annotated[str, Meta(pattern=r"^[^\x00]*$")] = ""
    timeout: Annotated[float, Meta(gt=0)] | None = None
    status_message: str | None = None
    condition: str = msgspec.field(default="", name="if")
    background: bool = msgspec.field(default=False, name="async")


class _Group(Struct):
    hooks: list[_Handler]
    matcher: str | None = None


class Hook(Struct, frozen=True):
    event: str
    matcher: str
    command: str
    timeout: float
    status_message: str
    source: Path
    condition: Rule | None
    """If set, the hook runs only for a call that this matches."""
    background: bool
    obstacle: str | None
    """Why it is never run."""
    trusted_scripts: tuple[tuple[Path, bytes], ...] = ()
    """Those of its scripts that are in the project, with the digests that the user trusted."""
    function: HookFunction | None = None
    """A plugin's, for which `command` is only a name."""

    @property
    def for_codex(self) -> bool:
        return self.source.parent.name == ".codex" or self.source.parent == codexs_folder()

    def matches(self, names: Iterable[str]) -> bool:
        if self.matcher in ("", "*"):
            return True
        if _NAMES.fullmatch(self.matcher):
            return not set(map(str.strip, re.split("[|,]", self.matcher.lower()))).isdisjoint(map(str.lower, names))
        return any(re.search(self.matcher, name) for name in names)

    def describe(self) -> str:
        return f"{self.event}{f' ({self.matcher})' if self.matcher else ''}: {self.command}"

    def changed_script(self) -> Path | None:
        return next((path for path, digest in self.trusted_scripts if script_digest(path) != digest), None)

    def scripts(self, root: Path) -> Iterator[Path]:
        """The programs that the command names by path. Whoever can change one can run anything."""
        words = shlex.shlex(_PROJECT_VARIABLE.sub(".", self.command), posix=True, punctuation_chars=True)
        words.whitespace_split = True
        try:
            paths = [canonical(root / os.path.expanduser(_HOME_VARIABLE.sub("~", word))) for word in words]
        except ValueError:
            return
        for path in paths:
            if path.suffix in _SCRIPT_SUFFIXES or (os.path.isfile(path) and os.access(path, os.X_OK)):
                yield path


def function_hook(event: str, matcher: str, name: str, source: Path, function: HookFunction) -> Hook:
    return replace(_hook(event, matcher, _Handler(command=name), source), function=function)


def hooks_in(source: Path, values: Mapping[str, Any]) -> list[Hook]:
    """Other agents' files hold much else, which is not ours to judge."""
    if not isinstance(events := values.get("hooks") or {}, dict):
        raise SettingsError(f"{source}: `hooks` must be an object, with a list of hooks for each event.")
    hooks = []
    for name, groups in events.items():
        # A slip of case must not switch a guard off.
        event = next((known for known in EVENTS if known.lower() == name.strip().lower()), name)
        try:
            hooks += _hooks_for(event, groups, source)
        except SettingsError:
            if event in EVENTS:
                raise
    return hooks


def _hooks_for(event: str, given: object, source: Path) -> list[Hook]:
    try:
        groups = msgspec.convert(given, list[_Group] | None, strict=False)
    except msgspec.ValidationError as error:
        raise SettingsError(f"{source}: `hooks.{event}` is wrong: {error}.") from None
    return [_hook(event, group.matcher or "", handler, source) for group in groups or () for handler in group.hooks]


def _hook(event: str, matcher: str, handler: _Handler, source: Path) -> Hook:
    kind, obstacle = handler.type.strip().lower(), None
    if kind == "command" and not handler.command.strip():
        raise SettingsError(f"{source}: a {event} hook has no `command`.")
    if kind != "command" and handler.command:
        raise SettingsError(f'{source}: a {event} hook has a `command`, so its `type` must be "command".')
    if event not in EVENTS:
        obstacle = "lsp-agent has no such event"
    elif kind != "command":
        obstacle = "only hooks with a command are run"
    return Hook(
        event,
        _checked(source, matcher),
        handler.command or f"a {kind} hook",
        handler.timeout or _DEFAULT_SECONDS,
        handler.status_message or "",
        source,
        rule_from_claude(handler.condition, "allow", source) if handler.condition else None,
        handler.background,
        obstacle,
    )


def _checked(source: Path, matcher: str) -> str:
    try:
        re.compile("" if matcher == "*" else matcher)
    except re.error as error:
        raise SettingsError(f"{source}: the matcher {matcher!r} is not a regular expression: {error}.") from None
    return matcher
