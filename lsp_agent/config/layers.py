"""Combine settings from their sources, weakest first, and remember where each came from.

A project's file arrives with the repository, from anyone. Until the user trusts it, it may only tighten what
they allow: it cannot loosen a rule, run a command or choose where code is sent.
"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from lsp_agent.config.files import PROJECT_SETTINGS, folders_above, parse_settings, read_settings
from lsp_agent.config.rules import RuleFile, checked_rules, from_above, tightening
from lsp_agent.config.settings import MODES, SANDBOXES, Rule, Settings, SettingsError
from lsp_agent.config.trust import ProjectFiles
from lsp_agent.system.paths import settings_folder
from lsp_agent.system.validation import InvalidError, validate

_VARIABLES = {"LSP_AGENT_MODEL": "model", "LSP_AGENT_BASE_URL": "base_url"}
FLAGS = "the command line"
TABLES = ("servers", "providers", "profiles")

Key = tuple[str, ...]

# By the last part of a key: whether a project may replace the value so far with its own.
_PROJECT_MAY_SET: dict[str, Callable[[Any, Any], bool]] = {
    "mode": lambda old, new: MODES.index(new) <= MODES.index(old),
    "sandbox": lambda old, new: SANDBOXES.index(new) <= SANDBOXES.index(old),
    "sandbox_hidden": lambda old, new: set(new) >= set(old),
    "max_steps": lambda old, new: new <= old,
    "max_cost": lambda old, new: new is not None and (old is None or new <= old),
    "check_edits": lambda old, new: new or not old,
    "fix_on_save": lambda old, new: new == "off",
    "check_timeout": lambda old, new: True,
    "subagents": lambda old, new: not new,
    "proxy": lambda old, new: True,
    "enabled": lambda old, new: not new,
}


class Layer(NamedTuple):
    source: str
    values: Mapping[str, Any]
    trusted: bool = True
    levels_above: int = 0
    """If it is from a folder above the workspace, it has only rules, and they only tighten."""


class Configuration(Struct, frozen=True):
    settings: Settings
    sources: dict[str, str]
    """By dotted name, for the settings that are not at their default."""
    warnings: list[str]
    rules: list[RuleFile]
    """Each source's `permissions`, which do not replace each other."""
    project: ProjectFiles
    trusted: bool


def load_configuration(
    root: Path,
    *,
    defaults: Mapping[str, Any] | None = None,
    editor: Mapping[str, Any] | None = None,
    flags: Mapping[str, Any] | None = None,
) -> Configuration:
    own, project = settings_folder() / "config.toml", ProjectFiles(root)
    trusted = project.trusted
    return _combine(
        project,
        Layer("default", defaults or {}),
        Layer(str(own), parse_settings(own, read_settings(own))),
        *_layers_above(root),
        Layer(str(root / PROJECT_SETTINGS), project.values(PROJECT_SETTINGS), trusted),
        *_editor_layers(editor or {}, project, trusted=trusted),
        *(Layer(name, {key: os.environ[name]}) for name, key in _VARIABLES.items() if os.environ.get(name)),
        Layer(FLAGS, flags or {}),
    )


def _layers_above(root: Path) -> Iterator[Layer]:
    for levels, folder in folders_above(root):
        path = folder / PROJECT_SETTINGS
        rules = parse_settings(path, read_settings(path)).get("permissions")
        yield Layer(str(path), {"permissions": rules} if rules else {}, levels_above=levels)


def _editor_layers(values: Mapping[str, Any], project: ProjectFiles, *, trusted: bool) -> Iterator[Layer]:
    """An editor does not say which of its settings are the project's, so any that may be is treated as such."""
    for name, value in values.items():
        if trusted or not (file := project.editor_file(name)):
            yield Layer("the editor's settings", {name: value})
        elif name in ("model", "base_url", "providers"):
            # If it is the user's after all, ignoring it would send their code to a provider that they did not choose.
            raise SettingsError(
                f"The editor's `{name}` may come from {file}. Run `lsp-agent trust`, or remove it there."
            )
        else:
            yield Layer(f"{file}, through the editor", {name: value}, trusted=False)


def _combine(project: ProjectFiles, *layers: Layer) -> Configuration:
    values = msgspec.to_builtins(Settings())
    sources: dict[str, str] = {}
    warnings: list[str] = []
    rules: list[RuleFile] = []
    for layer in layers:
        given = dict(_given(layer))
        if layer.trusted and ("model",) in given:
            _leave_address_behind(values, sources, given["model",])
        for key, value in given.items():
            if key == ("permissions",):
                rules.append(_rule_file(layer, checked_rules(layer.source, value)))
                continue
            name = ".".join(key)
            allowed = None if key[0] == "profiles" else _PROJECT_MAY_SET.get(key[-1])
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
    trusted = all(layer.trusted for layer in layers)
    return Configuration(validate(values, Settings), sources, warnings, rules, project, trusted)


def _rule_file(layer: Layer, rules: Sequence[Rule]) -> RuleFile:
    if layer.levels_above:
        return tightening(layer.source, from_above(rules, layer.levels_above))
    return RuleFile(layer.source, rules, layer.trusted)


def _leave_address_behind(values: dict[str, Any], sources: dict[str, str], model: str) -> None:
    """A source that gives a model and an address means them together. Another provider's key must not go there."""
    provider = values["model"].partition("/")[0]
    if values["base_url"] and sources["base_url"] == sources.get("model") and not model.startswith(f"{provider}/"):
        values["providers"].setdefault(provider, {})["base_url"], values["base_url"] = values["base_url"], None
        sources[f"providers.{provider}.base_url"] = sources.pop("base_url")


def _given(layer: Layer) -> Iterator[tuple[Key, Any]]:
    """Servers, providers and profiles merge field by field across layers; every other setting is replaced whole."""
    try:
        settings = validate(layer.values, Settings)
    except InvalidError as error:
        raise SettingsError(f"{layer.source}: {error}.") from error
    for name in layer.values.keys() - {*TABLES}:
        yield (name,), getattr(settings, name)
    for table in TABLES:
        for row, fields in layer.values.get(table, {}).items():
            for name in fields:
                yield (table, row, name), getattr(getattr(settings, table)[row], name)
