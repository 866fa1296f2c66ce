"""Judge a command part by part, and work out what the sandbox should let it do.

Rules for three names match a command: `bash` lets it run, `online` gives it the network, and `unsandboxed`
runs it outside the sandbox.
"""

import glob
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile
from pathlib import Path

from msgspec.structs import replace

from lsp_agent.config.settings import Rule, SandboxKind
from lsp_agent.guard.actions import ALLOW, Action, Stance, Verdict, allowing, together
from lsp_agent.guard.file_policy import FilePolicy
from lsp_agent.guard.patterns import could_match, literal, text_pattern
from lsp_agent.guard.programs import Word, Words, file_words, git_use, prefix_length, reach, without_git_options
from lsp_agent.guard.rulebook import Ruling
from lsp_agent.guard.sandbox.grant import Grant
from lsp_agent.guard.script import Folders, Part, Redirection, Script
from lsp_agent.system.paths import canonical

_DEVICES = re.compile(r"/dev/(null|zero|u?random|std(in|out|err)|fd/\d+)")
_TEMPORARY = re.compile(r"/tmp/[^/]+")
_MAX_MATCHES = 500
# Others, such as PATH, LD_PRELOAD or GIT_PAGER, can turn any command into another. Lower case is the script's own.
_HARMLESS_VARIABLE = re.compile(
    r"(LANG|LC_\w+|TZ|CI|DEBUG|COLUMNS|TERM|(NO|FORCE)_COLOR|NODE_ENV|RUST_(LOG|BACKTRACE)|CGO_ENABLED|GOOS|GOARCH"
    r"|PYTHON(UNBUFFERED|DONTWRITEBYTECODE|HASHSEED)|GIT_(AUTHOR|COMMITTER)_\w+|(?!npm_|\w*_proxy)[a-z_][a-z_\d]*)\+?=.*",
    re.DOTALL,
)


@dataclass
class CommandReview:
    """One is made for each judgement."""

    files: FilePolicy
    action: Action
    script: Script
    stance: Stance
    sandbox: SandboxKind
    sandbox_works: bool
    exposed: str | None
    """A secret that this sandbox cannot hide from a command that may write."""
    _reads: list[Path] = field(default_factory=list)
    _writes: list[Path] = field(default_factory=list)

    def verdict(self) -> Verdict:
        doing = [part for part in self.script.parts if not _only_reads(part)]
        outside = self._leaving(doing)
        confined = outside is None
        online = self._loosening("online", doing, "it asks for the network") if confined else None
        verdict = together(
            [
                *(self._judge_part(part, confined) for part in self.script.parts),
                *(verdict for part in self.script.parts for verdict in self._judge_arguments(part, confined)),
                *(verdict for each in self.script.redirections for verdict in self._judge_redirection(each, confined)),
                ALLOW if self.script.understood else self._judge_unknown(),
                *filter(None, [outside, online]),
            ]
        )
        writes = bool(doing or self._writes) or not self.script.understood
        grant = Grant(
            workspace=writes and self.sandbox == "workspace" and self.stance.mode != "plan",
            git=bool(doing) and all(map(_is_git, doing)) and self.script.understood and self.sandbox == "workspace",
            git_setup=any(_is_git(part) and git_use(part.words) == "setup" for part in doing),
            network=online is not None,
            reads=tuple(self._reads),
            writes=tuple(path for path in self._writes if self._is_shielded(path)),
        )
        named = (path for part in doing for word in part.words[1:] for path in _paths(word, part.folders))
        # A link can be removed or replaced, as well as written through.
        forms = (form for path in named for form in (canonical(path), canonical(path.parent) / path.name))
        inside = (path for path in forms if path.is_relative_to(self.files.root))
        return replace(
            verdict, grant=grant if confined else None, only_reads=not writes, named=(*{*inside, *self._writes},)
        )

    def _leaving(self, doing: Sequence[Part]) -> Verdict | None:
        """The verdict on running outside the sandbox, if that is where it would run."""
        if self.sandbox == "off":
            return self._in_plan("runs commands only in the sandbox") or ALLOW
        # Out there nothing hides secrets from a search, so a rule must cover that too.
        parts = [part for part in self.script.parts if part in doing or _searches(part)] or self.script.parts
        reason = "it asks to run outside the sandbox" if self.sandbox_works else "there is no sandbox to run it in"
        return self._loosening("unsandboxed", parts, reason)

    def _loosening(self, name: str, parts: Sequence[Part], reason: str) -> Verdict | None:
        """What the model asks for needs approval. What a rule gives needs no asking for."""
        rulings = [self._ruling(name, part) for part in parts if not part.wraps]
        given = rulings and self.script.understood and all(each and each.rule.action == "allow" for each in rulings)
        if name == "online":
            wanted = self.action.needs == "network"
        else:
            wanted = self.action.needs == "no_sandbox" or not self.sandbox_works
        if not wanted:
            return ALLOW if given and self.stance.mode != "plan" else None
        if refusal := self._in_plan("runs commands only in the sandbox, without the network"):
            return refusal
        restrictions = [each.verdict() for each in rulings if each and each.rule.action != "allow"]
        if given or (name == "online" and self.stance.mode == "yolo" and not restrictions):
            return ALLOW
        rules = tuple(rule for part in parts if not part.wraps for rule in _allowing(name, part))
        lasting = rules if self.script.understood else ()
        return together([*(replace(each, remember=lasting) for each in restrictions), Verdict("ask", reason, lasting)])

    def _judge_part(self, part: Part, confined: bool) -> Verdict:
        ruling = self._ruling("bash", part)
        if ruling and ruling.rule.action == "deny":
            return ruling.verdict()
        if not _only_reads(part) and (
            refusal := self._in_plan(f"runs only commands that read, not `{_spelled(part)}`")
        ):
            return refusal
        if doubt := self._doubt(part, ruling):
            return doubt
        if ruling:
            return ruling.verdict(_allowing("bash", part))
        if (
            given := self._ruling("unsandboxed", part) or self._ruling("online", part)
        ) and given.rule.action == "allow":
            return ALLOW
        if confined and (leak := self._leak) and (_searches(part) or not _only_reads(part)):
            return Verdict("ask", leak, _allowing("bash", part))
        if _only_reads(part) and self._is_held(part, confined):
            return ALLOW
        if _is_git(part) and git_use(part.words) == "setup" and confined:
            return Verdict("ask", f"`{_spelled(part)}` may change what git runs", _allowing("bash", part))
        if self.stance.mode == "yolo" or (self.stance.mode == "auto" and self.sandbox != "off"):
            return ALLOW
        why = (
            "there is no sandbox" if self.stance.mode == "auto" else f"{self.stance.mode} mode asks before each command"
        )
        return Verdict("ask", why, _allowing("bash", part), "mode")

    @property
    def _leak(self) -> str | None:
        script, secret = self.script, self.exposed
        if secret is None or self.sandbox != "workspace":
            return None
        redirects = any(each.writes and not _is_private(each.target.text, True) for each in script.redirections)
        writes = redirects or not script.understood or not all(map(_only_reads, script.parts))
        return f"this sandbox cannot hide {os.path.basename(secret)} from a command that writes" if writes else None

    def _is_held(self, part: Part, confined: bool) -> bool:
        """Whether a part that only reads can be left to the sandbox, or has no need of one."""
        if part.wraps or not part.words:
            return True
        visible = reach(part.words) == "nothing" or (None not in part.folders and all(w.known for w in part.words))
        return visible and (confined or (self.sandbox != "off" and not _searches(part)))

    def _doubt(self, part: Part, ruling: Ruling | None) -> Verdict | None:
        """`git $verb` may turn out to be what a rule forbids."""
        if not part.words or all(word.known for word in part.words):
            return None
        start = " ".join(word.text for word in takewhile(lambda word: word.known, without_git_options(part.words)))
        for rule in self.files.rulebook.restrictions("bash"):
            excepted = ruling and text_pattern(rule.pattern).fullmatch(_spelled(part))
            if could_match(rule.pattern, f"{start} ") and not rule.pattern.startswith("*") and not excepted:
                return Verdict("ask", f"`{_spelled(part)}` may come to match the rule {rule}")
        return None

    def _judge_unknown(self) -> Verdict:
        if refusal := self._in_plan("runs only commands that it can tell are read-only"):
            return refusal
        if (
            ruling := self.files.rulebook.decide(("bash",), lambda rule: rule.pattern == "*")
        ) and ruling.rule.action == "deny":
            return ruling.verdict()
        if self.stance.mode == "yolo" and not (self.files.rulebook.restrictions("bash") or self._leak):
            return ALLOW
        return Verdict("ask", "what it would run cannot be told from its text")

    def _judge_arguments(self, part: Part, confined: bool) -> Iterator[Verdict]:
        """A word that names a file is taken for a read of it. Only for a reader is it sure to be a file's name."""
        reads = reach(part.words) if part.words else "nothing"
        for word in () if reads == "nothing" or part.wraps else file_words(part.words):
            # As in `--env-file=.env`, `git show HEAD:.env` and `curl -d @.env`.
            for name in {word.text, re.split("[=:@]", word.text)[-1]}:
                for path in map(canonical, _paths(word._replace(text=name), part.folders)):
                    if os.path.lexists(path) and (reads or self.files.withholds(path)):
                        yield self._judge_read(path, confined)

    def _judge_redirection(self, redirection: Redirection, confined: bool) -> Iterator[Verdict]:
        target = redirection.target
        if _is_private(target.text, confined) and target.exact:
            return
        if not target.exact or (None in redirection.folders and not os.path.isabs(target.text)):
            self._writes += [self.files.root] if redirection.writes else []
            unasked = self.stance.mode == "yolo" or (self.stance.mode == "auto" and confined)
            yield self._in_plan("redirects only to files that it can name") or (
                ALLOW if unasked else Verdict("ask", f"which file `{target.text}` is cannot be told from the text")
            )
            return
        for path in map(canonical, _paths(target, redirection.folders)):
            if redirection.writes:
                self._writes.append(path)
                yield self.files.judge_write(path, self.stance)
            else:
                yield self._judge_read(path, confined)

    def _judge_read(self, path: Path, confined: bool) -> Verdict:
        if _is_private(str(path), confined) and not self.files.withholds(path):
            return ALLOW
        self._reads += [path] if self.files.withholds(path) else []
        return self.files.judge_read(path, self.stance)

    def _is_shielded(self, path: Path) -> bool:
        """Whether the sandbox would stop a write that the guard has judged. Yolo mode opens nothing by itself."""
        if path == self.files.root or self.sandbox == "read-only":
            return False
        if path.is_relative_to(self.files.root):
            return self.files.shield(str(path)) is not None
        strict = self.files.judge_write(path, replace(self.stance, mode="auto"))
        return self.stance.mode != "yolo" or strict.answer == "allow"

    def _ruling(self, name: str, part: Part) -> Ruling | None:
        return self.files.rulebook.decide((name,), lambda rule: covers(rule, part))

    def _in_plan(self, what: str) -> Verdict | None:
        return Verdict("deny", f"plan mode {what}") if self.stance.mode == "plan" else None


def covers(rule: Rule, part: Part) -> bool:
    """An allow rule must match the command as it stands. Any other also sees through a path and git's options."""
    spellings = [_spelled(part), *filter(None, [part.source] if not part.variables else [])]
    if rule.action != "allow" and part.words:
        first, *rest = without_git_options(part.words)
        spellings += (
            " ".join([os.path.basename(first.text), *(w.text for w in words)]) for words in (rest, part.words[1:])
        )
    elif not part.words and _only_reads(part):
        return False
    return any(map(text_pattern(rule.pattern).fullmatch, spellings))


def is_harmless(assignment: str) -> bool:
    return bool(_HARMLESS_VARIABLE.fullmatch(assignment))


def _spelled(part: Part, words: Words | None = None) -> str:
    variables = (variable for variable in part.variables if not is_harmless(variable))
    texts = (shlex.quote(word.text) if re.search(r"\s|^$", word.text) else word.text for word in words or part.words)
    return " ".join([*variables, *texts])


def _allowing(name: str, part: Part) -> tuple[Rule]:
    length = prefix_length(part.words) if part.words else None
    return allowing(name, f"{literal(_spelled(part, part.words[:length]))}{' *' if length else ''}")


def _only_reads(part: Part) -> bool:
    harmless = all(map(is_harmless, part.variables))
    return harmless and (part.wraps or not part.words or reach(part.words) is not None)


def _searches(part: Part) -> bool:
    """Whether it may read files that its text does not name."""
    if not part.words or part.wraps:
        return False
    reads = reach(part.words)
    return reads == "unnamed" or (reads != "nothing" and not all(word.known for word in part.words))


def _is_git(part: Part) -> bool:
    return bool(part.words) and part.words[0].text == "git" and all(map(is_harmless, part.variables))


def _is_private(name: str, confined: bool) -> bool:
    """A device, or a file in the sandbox's own temp folder."""
    return bool(_DEVICES.fullmatch(name) or (confined and _TEMPORARY.fullmatch(name)))


def _paths(word: Word, folders: Folders) -> set[Path]:
    if not word.known or not word.text or _DEVICES.fullmatch(word.text) or len(word.text) > 4096:
        return set()
    starts = [folder for folder in folders if folder] or ([Path("/")] if os.path.isabs(word.text) else [])
    if not word.wild:
        return {start / word.text for start in starts}
    return {start / name for start in starts for name in islice(glob.iglob(word.text, root_dir=start), _MAX_MATCHES)}
