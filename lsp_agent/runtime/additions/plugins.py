"""The plugins that the settings name. With none named, nothing is looked for or imported."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from lsp_agent.agent.events import Notice
from lsp_agent.agent.tool import Tool
from lsp_agent.agent.turn import Observer, Turn
from lsp_agent.config.hooks import Hook
from lsp_agent.models.plugged import PLUGGED
from lsp_agent.runtime.additions import Addition

if TYPE_CHECKING:
    from lsp_agent.commands.host import SlashCommand
    from lsp_agent.plugins.loading import Loaded
    from lsp_agent.runtime.services import Services


class Plugins(Addition):
    def __init__(self) -> None:
        self._tools: dict[str, Tool[Any]] = {}
        self.tools = self._tools
        self._names: list[str] = []
        self._loaded: list[Loaded] = []
        self.broken: list[str] = []
        """Why each that is not loaded is not."""
        self._news: dict[str, bool] = {}
        """For the user, with whether they have been told."""

    @property
    def hooks(self) -> list[Hook]:
        return [hook for plugin in self._loaded for hook in plugin.hooks]

    @property
    def commands(self) -> Mapping[str, "SlashCommand"]:
        return {name: command for plugin in reversed(self._loaded) for name, command in plugin.commands.items()}

    def enable(self, names: Sequence[str]) -> None:
        if list(names) != self._names:
            self._names = list(names)
            self._load()

    async def refresh(self) -> Sequence[str]:
        if not self._names:
            return ()
        from lsp_agent.plugins.loading import forget_modules

        forget_modules(self._names)
        self._load()
        return [f"Plugins: {', '.join(plugin.name for plugin in self._loaded) or 'none'}", *self.take_news()]

    def observers(self, turn: Turn) -> Sequence[Observer]:
        return [_Announcing(turn, self)]

    def take_news(self) -> list[str]:
        news = [text for text, told in self._news.items() if not told]
        self._news = dict.fromkeys(self._news, True)
        return news

    def note_clashes(self, services: "Services") -> None:
        for plugin in self._loaded:
            tools, commands = services.tooling.toolbox(), services.commands
            lost = [f"tool {name}" for name, tool in plugin.tools.items() if tools.get(name, tool) is not tool]
            lost += [f"command /{name}" for name, command in plugin.commands.items() if commands[name] is not command]
            for what in lost:
                self._report(f"The {what} of the plugin {plugin.name} is not used, as another has that name.")

    def _report(self, text: str) -> None:
        self._news.setdefault(text, False)

    def _load(self) -> None:
        from lsp_agent.plugins.loading import Loaded, PluginError

        self._loaded, self.broken = [], []
        for name in dict.fromkeys(self._names):
            try:
                self._loaded.append(Loaded(name, self._report))
            except PluginError as error:
                self.broken.append(str(error))
        self._news = dict.fromkeys(self.broken, False)
        self._tools.clear()
        self._tools.update(pair for plugin in reversed(self._loaded) for pair in plugin.tools.items())
        PLUGGED.become([plugin.models for plugin in self._loaded], self.broken)


class _Announcing(Observer):
    def __init__(self, turn: Turn, plugins: Plugins) -> None:
        self._turn, self._plugins = turn, plugins

    async def turn_started(self) -> None:
        names = ", ".join(filter(self._turn.has_tool, self._plugins.tools))
        self._turn.tell({"More tools, which tool_search describes": names})
        await self.turn_ended()

    async def turn_ended(self) -> None:
        for text in self._plugins.take_news():
            self._turn.emit(Notice(text))
