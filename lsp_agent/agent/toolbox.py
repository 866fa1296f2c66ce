"""The tools that an agent has. A few are in the prompt; the rest lie on shelves, and cost nothing until used."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from lsp_agent.agent.tool import Tool

Tools = Mapping[str, Tool[Any]]


class Shelf(Tools):
    """Its names are known at once. Its tools are made, and their module is imported, when one is first taken."""

    def __init__(self, names: Sequence[str], make: Callable[[], Sequence[Tool[Any]]]) -> None:
        self._names, self._make = names, make

    @cached_property
    def _tools(self) -> Tools:
        return {tool.name: tool for tool in self._make()}

    def __getitem__(self, name: str) -> Tool[Any]:
        if name not in self._names:
            raise KeyError(name)
        return self._tools[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class Shelves(Tools):
    """A live view of those tools on several shelves that a profile admits. Of two with one name, the first counts."""

    def __init__(self, shelves: Sequence[Tools], admits: Callable[[str], bool] = lambda name: True) -> None:
        self._shelves, self._admits = shelves, admits

    def __getitem__(self, name: str) -> Tool[Any]:
        if name not in self:
            raise KeyError(name)
        return next(shelf[name] for shelf in self._shelves if name in shelf)

    def __contains__(self, name: object) -> bool:
        return any(name in shelf for shelf in self._shelves) and self._admits(str(name))

    def __iter__(self) -> Iterator[str]:
        return filter(self._admits, dict.fromkeys(name for shelf in self._shelves for name in shelf))

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Toolbox(Shelves):
    def __init__(self, prompted: Sequence[Tool[Any]], deferred: Tools) -> None:
        super().__init__([{tool.name: tool for tool in prompted}, deferred])
        self.prompted = prompted

    def __eq__(self, other: object) -> bool:
        """As mappings they would be compared tool by tool, which opens every shelf."""
        return self is other
