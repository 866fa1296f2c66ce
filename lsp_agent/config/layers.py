"""Combine settings from their sources, weakest first, and remember where each came from.

A project's file arrives with the repository, from anyone. Until the user trusts it, it may only tighten what
they allow: it cannot loosen a rule, run a command or choose where code is sent.
"""

import os
import tomllib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from lsp_agent.config.settings import MODES, Settings, SettingsError
from lsp_agent.config.trust import MAX_SETTINGS_BYTES, PROJECT_FILE, is_trusted, project_settings
from lsp_agent.system.paths import settings_folder
from lsp_agent.system.validation import InvalidError, validate

_VARIABLES = {"LSP_AGENT_MODEL": "model", "LSP_AGENT_BASE_URL": "base_url"}

Key = tuple[str, ...]

# By the last part of a key: whether a project may replace the value so far with its own.
_PROJECT_MAY_SET: dict[str, Callable[[Any, Any], bool]] = {
    "mode": lambda old, new: MODES.index(new) <= MODES.index(old),
    "max_steps": lambda old, new: new <= old,
    "check_edits": lambda old, new: new or not old,
    "check_timeout": lambda old, new: True,
    "proxy": lambda old, new: True,
    "enabled": lambda old, new: not new,
}


class Layer(NamedTuple):
    source: str
    values: Mapping[str, Any]
    trusted: bool = True


class Configuration(Struct, frozen=True):
    settings: Settings
    sources: dict[str, str]
    """By dotted name, for the settings that are not at their default."""
    warnings: list[str]


def load_configuration(
    root: Path,
    *,
    defaults: Mapping[str, Any] | None = None,
    editor: Mapping[str, Any] | None = None,
    flags: Mapping[str, Any] | None = None,
) -> Configuration:
    return _combine(
        Layer("default", defaults or {}),
        *_files(root),
        Layer("the editor's settings", editor or {}),
        *(Layer(name, {key: os.environ[name]}) for name, key in _VARIABLES.items() if os.environ.get(name)),
        Layer("the command line", flags or {}),
    )


def _files(root: Path) -> tuple[Layer, Layer]:
    own = settings_folder() / "config.toml"
    try:
        users, projects = own.read_bytes() if own.is_file() else b"", project_settings(root)
    except OSError as error:
        raise SettingsError(f"{error.filename}: {error.strerror}") from error
    return _parse(own, users), _parse(root / PROJECT_FILE, projects)._replace(trusted=is_trusted(root, projects))


def _parse(path: Path, data: bytes) -> Layer:
    if len(data) > MAX_SETTINGS_BYTES:
        raise SettingsError(f"{path}: a settings file can be at most 1 MB.")
    try:
        return Layer(str(path), tomllib.loads(data.decode("utf-8-sig")))
    except UnicodeDecodeError as error:
        raise SettingsError(f"{path}: not UTF-8. Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SettingsError(f"{path}: {error}") from error


def _combine(*layers: Layer) -> Configuration:
    values = msgspec.to_builtins(Settings())
    sources: dict[str, str] = {}
    warnings: list[str] = []
    for layer in layers:
        for key, value in _given(layer):
            name = ".".join(key)
            allowed = _PROJECT_MAY_SET.get(key[-1])
            if not layer.trusted and not (allowed and allowed(values.get(key[0]), value)):
                warnings.append(
                    f"{layer.source}: `{name}` is ignored, as a project's settings can only tighten yours "
                    "until you run `lsp-agent trust`."
                )
                continue
            table = values
            for part in key[:-1]:
                table = table.setdefault(part, {})
            table[key[-1]] = value
            sources[name] = layer.source
    return Configuration(validate(values, Settings), sources, warnings)


def _given(layer: Layer) -> Iterator[tuple[Key, Any]]:
    """Servers merge field by field across layers; every other setting is replaced whole."""
    try:
        settings = validate(layer.values, Settings)
    except InvalidError as error:
        raise SettingsError(f"{layer.source}: {error}.") from error
    for name in layer.values.keys() - {"servers"}:
        yield (name,), getattr(settings, name)
    for server, fields in layer.values.get("servers", {}).items():
        for name in fields:
            yield ("servers", server, name), getattr(settings.servers[server], name)
