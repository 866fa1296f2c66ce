"""Judge each course that a command can take. Whichever it is, the rules for `bash` that restrict still hold."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from lsp_agent.config.settings import SandboxKind
from lsp_agent.guard.actions import ALLOW, Action, Stance, Verdict, allowing, together
from lsp_agent.guard.command_policy import CommandReview, covers, is_harmless
from lsp_agent.guard.courses import Fixed, Scripted, Typed
from lsp_agent.guard.file_policy import FilePolicy
from lsp_agent.guard.patterns import literal, text_pattern
from lsp_agent.guard.programs import is_shell
from lsp_agent.guard.rulebook import Ruling
from lsp_agent.guard.sandbox.grant import Grant
from lsp_agent.guard.script import Part, Script

# At a prompt, unlike in a script, these make one line stand for another.
_REWRITES_LINES = re.compile(r"![^\s=]|^\s*\^|\b(alias|bind|bindkey|fc|histchars|PROMPT_COMMAND|PS\d)\b", re.MULTILINE)
_KEYS_THAT_ADD_NOTHING = ("ctrl-d", "enter")


@dataclass
class CourseReview:
    """One is made for each judgement."""

    files: FilePolicy
    action: Action
    stance: Stance
    sandbox: SandboxKind
    sandbox_works: bool
    exposed: str | None
    read_script: Callable[[str, Path | None], Script]

    def verdict(self) -> Verdict:
        match course := self.action.course:
            case Scripted():
                return self._with_own_rules(self._scripted(course))
            case Typed():
                return replace(self._typed(course), grant=course.grant)
            case Fixed():
                confined = self.sandbox != "off" and self.sandbox_works
                grant = Grant(workspace=False, network=course.does != "look") if confined else None
                return replace(self._fixed(course), grant=grant, only_reads=True)

    def _scripted(self, course: Scripted) -> Verdict:
        """Carried variables count as if they were set again in front of the command.

        But that would make `ls` a question and keep git from its repository. So a command that is let through for
        being what its name says runs without them.
        """
        script = self.read_script(self.action.script, course.folder or self.files.root)
        plain = self._review(script)
        assignments = (f"{name}={value or ''}" for name, value in course.variables.items())
        potent = [Part((), frozenset(), variables=(each,)) for each in assignments if not is_harmless(each)]
        if not potent or plain.answer == "deny":
            return plain
        carrying = self._review(replace(script, parts=[*potent, *script.parts]))
        if plain.grant and (plain.only_reads or plain.grant.git):
            free = carrying.answer == "allow" and plain.grant == Grant(workspace=False)
            names = () if free else tuple(part.variables[0].partition("=")[0] for part in potent)
            return replace(plain, grant=replace(plain.grant, withheld=names))
        if carrying.answer == "ask" and plain.answer == "allow":
            return replace(carrying, reason="variables that earlier commands exported may change what it runs")
        return carrying

    def _with_own_rules(self, verdict: Verdict) -> Verdict:
        """A rule that allows a tool such as `run_tests` answers only what the mode would ask about its command."""
        if self.action.tool == "bash" or (ruling := self._own_ruling(self.action.script)) is None:
            return verdict
        if ruling.rule.action == "allow":
            return replace(verdict, answer="allow") if (verdict.answer, verdict.cause) == ("ask", "mode") else verdict
        joined = together([verdict, ruling.verdict()])
        return replace(joined, grant=verdict.grant, only_reads=verdict.only_reads, named=verdict.named)

    def _typed(self, course: Typed) -> Verdict:
        """What a program does with its input cannot be told, so it counts as a command that the program might run."""
        if course.key == "ctrl-c":
            return ALLOW
        if self.stance.mode == "plan":
            return Verdict("deny", "plan mode types nothing into a running program")
        ruling, grant = self._own_ruling(f"{course.command}: {self.action.script}"), course.grant
        remember = allowing(self.action.tool, f"{literal(course.command)}: *")
        if ruling:
            own = ruling.verdict(remember)
        elif self.stance.mode == "yolo" or (self.stance.mode == "auto" and grant):
            own = ALLOW
        else:
            own = Verdict("ask", f"{self.stance.mode} mode asks before typing into a program", remember, "mode")
        return together([own, self._privilege(grant), self._typed_text(course)])

    def _privilege(self, grant: Grant | None) -> Verdict:
        """What was approved for one command is not thereby approved for all that can be typed into it."""
        if grant is None:
            return ALLOW if self.sandbox == "off" else Verdict("ask", "the program runs outside the sandbox")
        if grant.git or grant.reads or grant.writes or (grant.workspace and self.sandbox == "read-only"):
            return Verdict("ask", "the program was given files that the sandbox withholds from others")
        if grant.network and (self.stance.mode != "yolo" or self.files.rulebook.restrictions("online")):
            return Verdict("ask", "the program was given the network")
        if grant.workspace and self.exposed:
            return Verdict("ask", "this sandbox cannot hide the workspace's secrets from the program")
        return ALLOW

    def _typed_text(self, course: Typed) -> Verdict:
        started = self.read_script(course.command, self.files.root)
        text = "" if course.key else self.action.script
        script = self.read_script(text, None)
        loosened = ["unsandboxed"] if course.grant is None else ["online"] * course.grant.network
        restricted = together(self._restrictions(script, name) for name in ("bash", *loosened))
        if started.understood and not any(is_shell(part.words) for part in started.parts):
            return restricted
        script.understood &= not _REWRITES_LINES.search(text) and course.key in ("", *_KEYS_THAT_ADD_NOTHING)
        # An earlier `cd` may have taken it anywhere, so the text is judged both at the root and in no known folder.
        return together([restricted, self._review(script), self._review(self.read_script(text, self.files.root))])

    def _fixed(self, course: Fixed) -> Verdict:
        if course.does == "publish" and self.stance.mode == "plan":
            return Verdict("deny", "plan mode only reads")
        operation = self.action.subject.partition(" ")[0]
        remember = allowing(self.action.tool, f"{operation} *")
        if ruling := self._own_ruling(self.action.subject):
            own = ruling.verdict(remember)
        elif course.does == "publish":
            own = Verdict("ask", "it publishes this in your name", remember)
        elif course.does == "fetch" and self.stance.mode != "yolo":
            own = Verdict("ask", "it uses the network and your login", remember)
        else:
            own = ALLOW
        script = self.read_script(self.action.script, self.files.root)
        offline = self._restrictions(script, "online") if course.does != "look" else ALLOW
        return together([own, self._restrictions(script, blanket=False), offline])

    def _restrictions(self, script: Script, name: str = "bash", *, blanket: bool = True) -> Verdict:
        """Without `blanket`, a rule about the whole of that tool is not taken to be about this one."""

        def judge(part: Part) -> Verdict:
            ruling = self.files.rulebook.decide((name,), lambda r: (blanket or r.pattern != "*") and covers(r, part))
            return ruling.verdict() if ruling else ALLOW

        return together(map(judge, script.parts))

    def _own_ruling(self, subject: str) -> Ruling | None:
        return self.files.rulebook.decide(
            (self.action.tool,), lambda rule: bool(text_pattern(rule.pattern).fullmatch(subject))
        )

    def _review(self, script: Script) -> Verdict:
        review = CommandReview(
            self.files, self.action, script, self.stance, self.sandbox, self.sandbox_works, self.exposed
        )
        return review.verdict()
