"""What holds for one turn on top of the user's own rules and mode: a profile's limits, and a skill's grants.

It follows the turn's tasks in a context variable. So it holds on every route, a search's results and the sandbox
included, and no tool has to pass it on.
"""

from contextvars import ContextVar

from msgspec.structs import replace

from lsp_agent.config.rules import RuleFile
from lsp_agent.config.settings import Mode, stricter


class Remit:
    def __init__(self, parent: "Remit | None" = None) -> None:
        """Under a parent it can only narrow."""
        self._parent = parent
        self.ceiling: Mode | None = None
        self._rules: dict[RuleFile, None] = {}

    def add(self, file: RuleFile) -> None:
        """Its denials hold, its questions outrank the settings, and what it allows yields to them."""
        if file.rules:
            self._rules[replace(file, rules=tuple(file.rules), trusted=file.trusted and not self._parent)] = None

    def lapse(self) -> None:
        """A task that the turn started may outlive it, as a language server's does, and must not keep its grants."""
        self._rules, self.ceiling = {}, None

    @property
    def rules(self) -> tuple[RuleFile, ...]:
        return *(self._parent.rules if self._parent else ()), *self._rules

    def limit(self, mode: Mode) -> Mode:
        return stricter(self._parent.limit(mode) if self._parent else mode, self.ceiling)


REMIT: ContextVar[Remit | None] = ContextVar("remit", default=None)
