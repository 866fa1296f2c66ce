"""Find the rule that decides. Within one file the last match wins; a deny from any file holds."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from lsp_agent.config.rules import RuleFile
from lsp_agent.config.settings import Rule, SettingsError
from lsp_agent.guard.actions import ALLOW, Verdict
from lsp_agent.guard.patterns import text_pattern

# One file can be changed by any of these, so a rule for one holds for all.
_SAME_TOOL = {"write": "edit", "apply_patch": "edit"}
# These are no tools, so a wildcard is not taken to mean them.
_ONLY_BY_NAME = ("unsandboxed", "online", "network", "private_address")


class Ruling(NamedTuple):
    rule: Rule
    source: str

    @property
    def restricts(self) -> bool:
        return self.rule.action != "allow"

    def verdict(self, remember: tuple[Rule, ...] = ()) -> Verdict:
        if not self.restricts:
            return ALLOW
        does = "forbids it" if self.rule.action == "deny" else "asks first"
        return Verdict(self.rule.action, f"the rule {self.rule} in {self.source} {does}", remember)


class Rulebook:
    def __init__(self, files: Sequence[RuleFile]) -> None:
        self.files = files
        self._for_tools = cache(self._select)

    def decide(self, tools: tuple[str, ...], matches: Callable[[Rule], bool]) -> Ruling | None:
        """Short of a denial, the strongest file with a match decides."""
        decided = None
        for file in self._for_tools(tools):
            rule = next(filter(matches, reversed(file.rules)), None)
            if rule and rule.action == "deny":
                return Ruling(rule, file.source)
            if rule and (file.trusted or rule.action == "ask"):
                decided = Ruling(rule, file.source)
        return decided

    def rules(self, *tools: str) -> Iterator[Rule]:
        """Those that are in force."""
        for file in self._for_tools(tools):
            yield from (rule for rule in file.rules if file.trusted or rule.action != "allow")

    def restrictions(self, *tools: str) -> list[Rule]:
        return [rule for rule in self.rules(*tools) if rule.action != "allow"]

    def _select(self, tools: tuple[str, ...]) -> list[RuleFile]:
        selected = (
            RuleFile(file.source, [rule for rule in file.rules if concerns(rule, tools)], file.trusted)
            for file in self.files
        )
        return [file for file in selected if file.rules]


def concerns(rule: Rule, tools: Sequence[str]) -> bool:
    name = rule.tool.lower()
    if name.startswith("mcp__"):
        # A dot in a server's or a tool's name is `_` here, and a server's name stands for all its tools.
        name = name.replace(".", "_") + "__*" * (name.count("__") == 1 and not name.endswith("*"))
    pattern = text_pattern(_SAME_TOOL.get(name, name))
    return any(
        name == tool if tool in _ONLY_BY_NAME else pattern.fullmatch(_SAME_TOOL.get(tool, tool).lower())
        for tool in tools
    )


def refuse_unknown_tools(file: RuleFile, tools: Sequence[str]) -> None:
    """A rule about no tool would never hold, and nobody would know. MCP's tools come and go."""
    for rule in file.rules:
        if not (concerns(rule, [*tools, *_ONLY_BY_NAME]) or rule.tool.lower().startswith("mcp")):
            names = ", ".join(tool for tool in tools if not tool.startswith("mcp__"))
            raise SettingsError(f"{file.source}: the rule {rule} names no tool. The tools are: {names}.")
