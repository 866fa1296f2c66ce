"""What may go ahead, by the rules and the mode: an action and a stance in, a verdict out. It asks nobody."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from lsp_agent.config.files import project_folders
from lsp_agent.config.rules import RuleFile
from lsp_agent.config.settings import Rule, Settings
from lsp_agent.guard.actions import ALLOW, Action, Stance, Verdict, allowing, together
from lsp_agent.guard.file_policy import FilePolicy
from lsp_agent.guard.patterns import expand, fixed_part, matches_host, text_pattern
from lsp_agent.guard.rulebook import Rulebook, concerns
from lsp_agent.guard.sandbox.grant import Shield

if TYPE_CHECKING:
    from lsp_agent.guard.script import Script


@dataclass(frozen=True, eq=False)
class Policy:
    """It is also the sandbox's `Bounds`, so commands are held to the same rules as tools."""

    files: FilePolicy
    settings: Settings
    private: Sequence[Path] = ()
    """Our own state, which holds other projects' code."""
    posix_shell: bool = True

    @cached_property
    def under(self) -> Callable[[tuple[RuleFile, ...]], "Policy"]:
        """With a turn's own rules. Equal rules give the same policy, as the sandbox surveys the project for each."""
        return cache(self._under)

    def _under(self, added: tuple[RuleFile, ...]) -> "Policy":
        if not added:
            return self
        *settings, remembered = self.files.rulebook.files
        asking = (RuleFile(file.source, file.rules, trusted=False) for file in added)
        return replace(self, files=replace(self.files, rulebook=Rulebook([*added, *settings, *asking, remembered])))

    def judge(
        self, action: Action, stance: Stance, *, sandbox_works: bool = True, exposed: Sequence[str] = ()
    ) -> Verdict:
        if action.effect == "command":
            from lsp_agent.guard.course_policy import CourseReview

            # A rule may have opened some since the sandbox named them.
            secret = next((path for path in exposed if self.files.withholds(path) or Path(path) in self.hidden), None)
            sandbox = self.settings.sandbox
            return CourseReview(self.files, action, stance, sandbox, sandbox_works, secret, self._script).verdict()
        if action.effect == "web":
            from lsp_agent.guard.web_policy import judge_web

            return judge_web(self.files.rulebook, action, stance)
        if action.paths:
            judge = self.files.judge_write if action.effect == "write" else self.files.judge_read
            return together(judge(path, stance, action.tool) for path in action.paths)
        return self._judge_tool(action, stance)

    def covers(self, rule: Rule, action: Action) -> bool:
        """Whether a rule is about any part of an action."""
        if action.effect == "web":
            from lsp_agent.guard.web_policy import covers_errand

            return covers_errand(rule, action)
        if not concerns(rule, [action.tool, *(["edit"] if action.effect == "write" else [])]):
            return False
        if action.effect == "command":
            from lsp_agent.guard.command_policy import covers

            script = self._script(action.script, self.files.root)
            return not script.understood or any(covers(rule, part) for part in script.parts)
        named = bool(text_pattern(rule.pattern).fullmatch(action.subject))
        return any(self.files.covers(rule, str(path)) for path in action.paths) if action.paths else named

    def _judge_tool(self, action: Action, stance: Stance) -> Verdict:
        ruling = self.files.rulebook.decide((action.tool,), lambda rule: self.covers(rule, action))
        external = action.effect == "external"
        if external and stance.mode == "plan":
            return Verdict("deny", f"plan mode only reads, and what {action.tool} does is not known")
        if ruling:
            return ruling.verdict(allowing(action.tool, "*"))
        if external and stance.mode != "yolo":
            return Verdict("ask", f"what {action.tool} does is not known", allowing(action.tool, "*"), "mode")
        return ALLOW

    def _script(self, text: str, folder: Path | None) -> "Script":
        # The grammar is loaded with the first command, so that no first request waits for it.
        from lsp_agent.guard.script import read_script

        script = read_script(text, folder)
        script.understood &= self.posix_shell
        return script

    def shield(self, path: str) -> Shield | None:
        return self.files.shield(path)

    def may_shield(self, names: str) -> bool:
        return self.files.may_shield(names)

    def restricts_edits(self, path: str) -> bool:
        return self.files.restricts_edits(path)

    @cached_property
    def hidden(self) -> Sequence[Path]:
        named = (fixed_part(name, self.files.root)[0] for name in self.settings.sandbox_hidden)
        ruled = {*self.files.restricted_outside("read")} - {*self.hidden_beside}
        return [*self.private, *named, *sorted(ruled)]

    @cached_property
    def hidden_beside(self) -> Sequence[Path]:
        top = project_folders(self.files.root)[self.files.root]
        return [path for path in self.files.restricted_outside("read") if path.is_relative_to(top)]

    @cached_property
    def read_only(self) -> Sequence[Path]:
        whole = [self.files.root] if self.restricts_edits(str(self.files.root)) else []
        return [*self.files.protected, *self.files.restricted_outside("edit"), *whole]

    @property
    def readable(self) -> Sequence[Path]:
        return self.files.readable

    @cached_property
    def writable(self) -> Sequence[Path]:
        return [path for name in self.settings.sandbox_writable for path in expand(name, self.files.root)]

    @cached_property
    def host_rules(self) -> frozenset[Literal["allow", "deny"]]:
        return frozenset("allow" if rule.action == "allow" else "deny" for rule in self.files.rulebook.rules("network"))

    def judge_host(self, protocol: str, host: str, port: int) -> Literal["allow", "deny"] | None:
        ruling = self.files.rulebook.decide(("network",), lambda rule: matches_host(rule.pattern, protocol, host, port))
        return ruling and ("allow" if ruling.rule.action == "allow" else "deny")
