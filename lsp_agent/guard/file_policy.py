"""Who may read and write which file. The file tools, commands and the sandbox all go by this one."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lsp_agent.config.settings import Rule
from lsp_agent.guard.actions import ALLOW, Stance, Verdict, allowing, together
from lsp_agent.guard.patterns import composed, expand, fixed_part, literal, matches_path, may_match_under, telltale
from lsp_agent.guard.rulebook import Rulebook, Ruling
from lsp_agent.guard.sandbox.grant import Shield
from lsp_agent.guard.sensitive import TELLTALES, is_protected, is_secret, names_a_secret


@dataclass(frozen=True, eq=False)
class FilePolicy:
    root: Path
    rulebook: Rulebook
    readable: Sequence[Path] = ()
    """Folders outside the workspace that need no question to read."""
    protected: Sequence[Path] = ()
    """Our own settings and state, and the scripts of hooks."""

    def judge_read(self, path: Path, stance: Stance, tool: str = "read") -> Verdict:
        if verdict := self._guard_contents(str(path), tool):
            return verdict
        known = any(map(path.is_relative_to, (self.root, *self.readable))) or path == stance.plan_file
        if known or stance.mode == "yolo":
            return ALLOW
        folder = path if os.path.isdir(path) else path.parent
        # "Always" is for the library that the file is in, and never for all that the user has.
        narrow = (each for each in (folder, path) if not any(p.is_relative_to(each) for p in (Path.home(), self.root)))
        rules = next((self._allowing("read", each) for each in narrow), ())
        return Verdict("ask", f"{path} is outside the workspace", rules)

    def judge_write(self, path: Path, stance: Stance, tool: str = "edit") -> Verdict:
        if path == stance.plan_file:
            return ALLOW
        if stance.mode == "plan":
            return Verdict("deny", f"plan mode writes only its plan, {stance.plan_file}")
        # A file can be moved to where it can be read, and a failed edit quotes it.
        verdicts = [self._guard_contents(str(path), "read") or ALLOW]
        if self._is_protected(str(path)):
            verdicts.append(Verdict("ask", f"{self._name(path)} is in a protected place"))
        if ruling := self._ruling(str(path), "edit", tool):
            verdicts.append(ruling.verdict(self._allowing("edit", path)))
        elif stance.mode != "yolo" and not path.is_relative_to(self.root):
            verdicts.append(Verdict("ask", f"{path} is outside the workspace", self._allowing("edit", path)))
        elif stance.mode == "agent" and not stance.edits_approved:
            verdicts.append(Verdict("ask", "agent mode asks before each edit", self._allowing("edit", path), "edit"))
        return together(verdicts)

    def withholds(self, file: Path | str, approved: Path | None = None) -> bool:
        """Whether a file's text stays out of results. `approved` is what the guard let a call read."""
        verdict = self._guard_contents(str(file), "read") if self.may_shield(str(file)) else None
        if verdict is None or verdict.answer == "allow":
            return False
        alike = approved and self._guard_contents(str(approved), "read")
        return (
            verdict.answer == "deny"
            or not alike
            or alike.answer != "ask"
            or is_secret(file) > is_secret(approved or "")
        )

    def shield(self, path: str) -> Shield | None:
        """For a path in the workspace."""
        if not self.may_shield(path):
            return None
        if self.withholds(path):
            return "hidden"
        return "read-only" if self._is_protected(path) or self.restricts_edits(path) else None

    def restricts_edits(self, path: str) -> bool:
        """Whether a rule denies or asks about editing it, or, for a folder, all that could ever be in it."""

        def covers_contents(rule: Rule) -> bool:
            if rule.action == "allow":
                return may_match_under(rule.pattern, Path(path), self.root)
            return self.covers(rule, path + os.sep)

        if path != str(self.root) and (ruling := self._ruling(path, "edit")) and ruling.restricts:
            return True
        ruling = self.rulebook.decide(("edit",), covers_contents)
        return ruling is not None and ruling.restricts and os.path.isdir(path)

    def restricted_outside(self, tool: str) -> list[Path]:
        """What rules keep from that tool beyond the workspace."""
        patterns = (rule.pattern for rule in self.rulebook.restrictions(tool))
        outside = (each for each in patterns if not fixed_part(each, self.root)[0].is_relative_to(self.root))
        found = (path for each in outside for path in expand(each, self.root))
        return [path for path in found if not (self.root.is_relative_to(path) or path.is_relative_to(self.root))]

    def may_shield(self, names: str) -> bool:
        """For a path, or several joined. This one quick search spares nearly all of a tree the full judgement."""
        return self._telltales.search(composed(names).casefold()) is not None

    @cached_property
    def _telltales(self) -> re.Pattern[str]:
        ruled = (telltale(rule.pattern, self.root) for rule in self.rulebook.restrictions("read", "edit"))
        near = (path for path in self.protected if path.is_relative_to(self.root) or self.root.is_relative_to(path))
        texts = {*TELLTALES, *ruled, *(path.name for path in near)}
        return re.compile("|".join(re.escape(composed(text).casefold()) for text in texts))

    def _guard_contents(self, path: str, tool: str) -> Verdict | None:
        """What rules and secrecy say about reading a file, if anything."""
        ruling, secret = self._ruling(path, "read", tool), is_secret(path)
        if ruling and ruling.restricts:
            return ruling.verdict(self._allowing("read", Path(path)))
        if secret and not self._is_opened(path):
            return Verdict("ask", f"{os.path.basename(path)} may hold secrets", self._allowing("read", Path(path)))
        return ALLOW if ruling or secret else None

    def _is_opened(self, secret: str) -> bool:
        rules = (rule for rule in self.rulebook.rules("read", "edit") if rule.action == "allow")
        return any(names_a_secret(rule.pattern) and self.covers(rule, secret) for rule in rules)

    def _ruling(self, path: str, *tools: str) -> Ruling | None:
        return self.rulebook.decide(tools, lambda rule: self.covers(rule, path))

    def covers(self, rule: Rule, path: str) -> bool:
        return matches_path(rule.pattern, path, self.root, anywhere=rule.action != "allow")

    def _is_protected(self, path: str) -> bool:
        return is_protected(path.removeprefix(self._inside)) or f"{path}{os.sep}".startswith(self._protected)

    @cached_property
    def _inside(self) -> str:
        return os.path.join(self.root, "")

    @cached_property
    def _protected(self) -> tuple[str, ...]:
        return tuple(os.path.join(path, "") for path in self.protected)

    def _name(self, path: Path) -> str:
        return str(path).removeprefix(self._inside).replace(os.sep, "/")

    def _allowing(self, tool: str, path: Path) -> tuple[Rule]:
        pattern = literal(self._name(path)).replace("?", "\\?")
        return allowing(tool, f"./{pattern}" if str(path).startswith(self._inside) else pattern)
