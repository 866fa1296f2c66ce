"""The language servers that we know, as data, and the user's changes to them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from lsp_agent.config.settings import ServerSettings, SettingsError
from lsp_agent.system.wire import Json


@dataclass(frozen=True, eq=False)
class ServerSpec:
    name: str
    command: tuple[str, ...]
    extensions: tuple[str, ...]
    project_files: tuple[str, ...] = ()
    """Names of files that configure the server, so that a change to one can add or remove errors."""
    initialization: Mapping[str, Json] = field(default_factory=dict)
    settings: Mapping[str, Json] = field(default_factory=dict)
    """By section, as the server asks for them."""
    install: str = "Install it, or correct its command in the settings."

    def serves(self, path: Path) -> bool:
        return path.suffix in self.extensions

    def depends_on(self, path: Path) -> bool:
        return self.serves(path) or path.name in self.project_files


_REINSTALL = "It is installed with lsp-agent, so reinstall that."
BUILT_IN = (
    ServerSpec(
        "ty",
        ("ty", "server"),
        (".py", ".pyi"),
        project_files=("pyproject.toml", "ty.toml"),
        # Without the first, ty may run the project's interpreter. Without the second, it skips unopened files.
        initialization={"untrustedWorkspace": True, "diagnosticMode": "workspace"},
        settings={"ty": {"diagnosticMode": "workspace"}},
        install=_REINSTALL,
    ),
    ServerSpec("ruff", ("ruff", "server"), (".py", ".pyi"), install=_REINSTALL),
)


def configured_servers(overrides: Mapping[str, ServerSettings]) -> list[ServerSpec]:
    specs = {spec.name: spec for spec in BUILT_IN}
    for name, override in overrides.items():
        if not override.enabled:
            specs.pop(name, None)
            continue
        if name not in specs and not (override.command and override.extensions):
            raise SettingsError(f"`servers.{name}` is not built in, so it needs `command` and `extensions`.")
        spec = specs.get(name) or ServerSpec(name, (), ())
        specs[name] = replace(
            spec,
            command=tuple(override.command or spec.command),
            extensions=tuple("." + suffix.lstrip("*.") for suffix in override.extensions or spec.extensions),
            settings=_merged(spec.settings, override.settings or {}),
        )
    return list(specs.values())


def _merged(base: Json, override: Json) -> Json:
    if isinstance(base, Mapping) and isinstance(override, Mapping):
        return {**base, **{key: _merged(base.get(key), value) for key, value in override.items()}}
    return override
