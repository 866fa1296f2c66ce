"""Profiles: the built-in ones, those in the settings, and agent files. Inheriting can only narrow what one may do."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import asdict, replace

from lsp_agent.config.layers import Configuration
from lsp_agent.config.rules import RuleFile, checked_rules
from lsp_agent.config.settings import ProfileSettings, Rule, SettingsError, stricter
from lsp_agent.extensions.model_names import model_meant
from lsp_agent.guard.patterns import could_match
from lsp_agent.guard.rulebook import concerns
from lsp_agent.text.phrases import clipped, one_line

DEFAULT = "build"
_LOOKING = ["read", "grep", "glob", "lsp", "bash", "git", "project_map", "recall", "skill", "web_*", "repl"]
_BUILT_IN = {
    DEFAULT: ProfileSettings(description="Changes code, with every tool"),
    "plan": ProfileSettings(description="Investigates and writes a plan, changing nothing", mode="plan"),
    "general": ProfileSettings(description="Carries out a task of several steps, with every tool"),
    "explore": ProfileSettings(
        description="Finds code and answers questions about it, changing nothing",
        prompt="You only look. Search widely first, read just the parts that matter, and answer with path:line.",
        mode="plan",
        tools=_LOOKING,
    ),
}


class Definition(NamedTuple):
    name: str
    source: str
    own: ProfileSettings
    rules: tuple[RuleFile, ...] = ()
    without: tuple[str, ...] = ()
    """Tools that it does not have."""
    trusted: bool = True
    """If not, it keeps the limits of the profile whose name it takes."""


class Profile(Struct, frozen=True):
    name: str
    source: str = "built in"
    values: ProfileSettings = ProfileSettings()
    rules: tuple[RuleFile, ...] = ()
    tool_lists: tuple[tuple[str, ...], ...] = ()
    """A tool has to be in each."""
    without: tuple[str, ...] = ()

    def admits(self, tool: str) -> bool:
        """`mcp__SERVER__` stands for any tool of that server, before they are known."""

        def listed(names: tuple[str, ...]) -> bool:
            in_part = tool.endswith("__") and any(could_match(name.lower(), tool.lower()) for name in names)
            return in_part or _lists(names, tool)

        return all(map(listed, self.tool_lists)) and not _lists(self.without, tool)

    def extended(self, by: Definition) -> "Profile":
        values = replace(self.values, **{name: value for name, value in asdict(by.own).items() if value is not None})
        return Profile(
            by.name,
            by.source,
            replace(values, mode=(by.own.mode and stricter(by.own.mode, self.values.mode)) or self.values.mode),
            (*self.rules, *by.rules),
            self.tool_lists if by.own.tools is None else (*self.tool_lists, tuple(by.own.tools)),
            (*self.without, *by.without),
        )


class Profiles:
    def __init__(self, configuration: Configuration, files: Iterable[Definition]) -> None:
        """`files` come weakest first, and yield to the settings."""
        self._settings = configuration.settings
        self._definitions: dict[str, list[Definition]] = {}
        built_in = (Definition(name, "built in", own) for name, own in _BUILT_IN.items())
        for definition in (*built_in, *files, *_in_settings(configuration)):
            earlier = self._definitions.get(definition.name, [])
            amends = definition.name in _BUILT_IN or not definition.trusted
            self._definitions[definition.name] = [*(earlier if amends else ()), definition]

    @property
    def descriptions(self) -> dict[str, str]:
        return {
            name: short_description(
                next((each.own.description for each in reversed(definitions) if each.own.description), "")
            )
            for name, definitions in self._definitions.items()
        }

    def source(self, name: str) -> str:
        return self._definitions[name][-1].source

    def get(self, name: str) -> Profile:
        profile = Profile(name)
        for definition in self._ancestry(name, ()):
            profile = profile.extended(definition)
        return profile

    def _ancestry(self, name: str, heirs: tuple[str, ...]) -> Iterator[Definition]:
        if name in heirs:
            raise SettingsError(f"Profiles inherit in a circle: {' from '.join([*heirs, name])}.")
        if name not in self._definitions:
            wanted = f", which {heirs[-1]} inherits from" if heirs else ""
            raise SettingsError(f"There is no profile {name!r}{wanted}. There are: {', '.join(self._definitions)}.")
        for heir in self._definitions[name]:
            if heir.own.inherits and heir.own.inherits != name:
                ancestors = self._ancestry(heir.own.inherits, (*heirs, name))
                yield from ancestors if heir.trusted else map(self._without_privileges, ancestors)
        yield from self._definitions[name]

    def _without_privileges(self, definition: Definition) -> Definition:
        """A project's file cannot inherit what it could not say itself."""
        model = model_meant(definition.own.model or "", self._settings, any_provider=False)
        rules = tuple(replace(file, trusted=False) for file in definition.rules)
        return definition._replace(own=replace(definition.own, model=model), rules=rules)


def _in_settings(configuration: Configuration) -> Iterator[Definition]:
    for name, own in configuration.settings.profiles.items():
        sources = (source for key, source in configuration.sources.items() if key.startswith(f"profiles.{name}."))
        source = f"profile {name} in {next(sources, 'the settings')}"
        yield Definition(name, source, own, (RuleFile(source, checked_rules(source, own.permissions)),))


def short_description(description: str) -> str:
    return clipped(one_line(description), 300)


def _lists(names: Iterable[str], tool: str) -> bool:
    return any(concerns(Rule(tool=name, action="allow"), [tool]) for name in names)
