"""What MCP, skills and plugins each are to the runtime."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING

from lsp_agent.agent.toolbox import Tools
from lsp_agent.agent.turn import Observer, Turn

if TYPE_CHECKING:
    from lsp_agent.commands.host import SlashCommand


class Addition:
    """One is made for each workspace before the first request, so making it must cost next to nothing."""

    tools: Tools = MappingProxyType({})
    """All deferred. It is taken once, and may change in place."""

    @property
    def commands(self) -> Mapping[str, "SlashCommand"]:
        """A built-in command that controls the agent keeps its name."""
        return {}

    @property
    def warnings(self) -> Sequence[str]:
        """What the project's files ask for and do not get, for want of trust."""
        return ()

    def reload(self) -> None:
        """The settings have been read again, as they are before each message in an editor."""

    async def refresh(self) -> Sequence[str]:
        """For /reload, after `reload`: start afresh, however slow that is. Returns lines for the user."""
        return ()

    def observers(self, turn: Turn) -> Sequence[Observer]:
        """For the turns of sub-agents too, which have a `parent`."""
        return ()

    async def close(self) -> None:
        pass
