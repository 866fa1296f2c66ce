"""`/commit`. We choose the files and screen them; the model only writes the message."""

import re
import shlex
from functools import partial
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from lsp_agent.agent.agent import Agent
from lsp_agent.agent.dialogue import Dialogue
from lsp_agent.agent.effects import Effects, RefusedError
from lsp_agent.agent.forms import fill_in
from lsp_agent.agent.memory.screening import holds_key
from lsp_agent.agent.tool import Arguments, Command, Tool
from lsp_agent.agent.turn import Turn, inert, note
from lsp_agent.commands.host import CommandError, Host, Reply, require_idle
from lsp_agent.guard.courses import Fixed
from lsp_agent.guard.sandbox.grant import Grant
from lsp_agent.system.files import signature_of
from lsp_agent.tools.git.looking import GitArguments
from lsp_agent.tools.git.repository import Repository, literally
from lsp_agent.tools.running.launcher import Launch, Launcher
from lsp_agent.tools.shell import BashArguments

_MAX_FILES = 300
_SHOWN_CHARACTERS = 40_000
_HOOK_SECONDS = 600
_CONFLICTS = ("DD", "AA", "AU", "UA", "DU", "UD", "UU")


class _Message(Struct):
    message: Annotated[str, Meta(max_length=10_000, pattern=r"^\s*[^\s\x00][^\x00]*$")]


class _Pending(NamedTuple):
    """What is staged, or if nothing is, all that has changed."""

    names: list[str]
    staged: bool
    left_out: list[str]
    patch: str
    signatures: list[object]


async def commit(host: Host, agent: Agent, hint: str) -> Reply:
    require_idle(agent)
    services = host.services
    return Reply(
        "",
        chore=lambda turn, dialogue: _Committing(turn, services.launcher, services.effects(turn)).run(dialogue, hint),
    )


class _Committing:
    """One is made for each commit."""

    def __init__(self, turn: Turn, launcher: Launcher, effects: Effects) -> None:
        self._turn, self._launcher, self._effects, self._workspace = turn, launcher, effects, effects.workspace

    async def run(self, dialogue: Dialogue, hint: str) -> str:
        if self._turn.mode == "plan":
            raise CommandError("Plan mode only reads. Switch with /mode first.")
        await self._perform("git", GitArguments("diff"), Command("git diff", self._look, course=Fixed("look")))
        pending, message = self._pending, await self._message(dialogue, hint)
        adding = [] if pending.staged else [["add", "-A", "--", *map(literally, pending.names)]]
        steps = [*adding, ["commit", "-q", "-m", message]]
        text = " && ".join(shlex.join(["git", *step]) for step in steps)
        # The key that signs is out of the sandbox's reach.
        command = Command(text, partial(self._commit, steps), "no_sandbox" if self._signs else None)
        outcome = await self._perform("bash", BashArguments(text), command)
        self._turn.add(note(f"<context>\nThe user ran /commit.\n{inert(outcome)}\n</context>"))
        return outcome

    async def _look(self, grant: Grant | None) -> str:
        repository = self._repository = await Repository.open(self._launcher, grant)
        self._pending = await self._survey()
        self._signs = "true" in await repository.git("config", "--type=bool", "commit.gpgSign", missing_ok=True)
        self._subjects = await repository.git("log", "-10", "--format=%s", "--ignore-missing", "HEAD", "--")
        return ", ".join(self._pending.names)

    async def _survey(self) -> _Pending:
        repository = self._repository
        prefix = (await repository.git("rev-parse", "--show-prefix")).removesuffix("\n")
        options = ("--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty")
        entries = [(entry[:2], entry[3:]) for entry in (await repository.git("status", *options)).split("\0")[:-1]]
        _refuse("These have conflicts", [name for state, name in entries if state in _CONFLICTS])
        staged = [(state, name) for state, name in entries if state[0] not in " ?"]
        _refuse("These are staged outside the workspace", [name for _, name in staged if not name.startswith(prefix)])
        states = {name.removeprefix(prefix): state for state, name in staged or entries if name.startswith(prefix)}
        kept = (name for name, state in states.items() if state[0 if staged else 1] != "D")
        # A name that ends in a slash is another repository.
        left_out = [name for name in kept if repository.withholds(name) or name.endswith("/")]
        _refuse("These are staged and may hold secrets. Unstage them", left_out if staged else [])
        names = [name for name in states if name not in left_out]
        buffers = self._workspace.buffers
        unsaved = [name for name in names if (buffer := buffers.get(self._workspace.resolve(name))) and buffer.unsaved]
        _refuse("These have unsaved changes in the editor. Save them", unsaved)
        if not names:
            _refuse("All that has changed may hold secrets", left_out)
            raise CommandError("There is nothing to commit.")
        if len(names) > _MAX_FILES:
            raise CommandError(f"{len(names):,} files have changed, and /commit takes {_MAX_FILES}. Use git itself.")
        head = await repository.state_at("HEAD")
        patch = (await repository.patch(["--no-renames", *(["--cached"] if staged else []), head])).text
        patch += "".join(self._as_patch(name) for name in names if states[name] == "??")
        _refuse("These add what looks like a key or a token", self._with_keys(patch))
        signatures = [] if staged else [signature_of(repository.root / name) for name in names]
        return _Pending(names, bool(staged), left_out, patch, [*signatures])

    def _as_patch(self, name: str) -> str:
        path = self._workspace.root / name
        lines = [] if path.is_symlink() else self._workspace.read_or_empty(path).plain_lines
        return "".join([f"diff --git {name} {name}\nnew file\n", *(f"+{line}\n" for line in lines)])

    def _with_keys(self, patch: str) -> list[str]:
        found = []
        for section in re.split(r"(?m)^diff --git ", patch)[1:]:
            heading = section.partition("\n")[0]
            name = heading[: len(heading) // 2]
            added = "\n".join(re.findall(r"(?m)^\+(.*)", section))
            # Secrets that we know of have been blanked in git's output, so a blank that the file lacks was one.
            text = self._workspace.read_or_empty(self._workspace.root / name).text
            if holds_key(added) or any(blank in added and blank not in text for blank in ("[key]", "[secret]")):
                found.append(name)
        return found

    async def _message(self, dialogue: Dialogue, hint: str) -> str:
        request = (
            'Write the commit message for the changes below, as JSON: {"message": "..."}. Give a short subject and, if '
            "it helps, a body that says why. Follow the style of the latest subjects. Add no attribution.\n"
            + (f"The user says: {hint}\n" if hint else "")
            + f"Latest subjects:\n{self._subjects}\nFiles: {', '.join(self._pending.names)}\n\n"
            + self._pending.patch[: min(_SHOWN_CHARACTERS, self._turn.room)]
        )
        message = (await fill_in(_Message, inert(request), self._turn, dialogue)).message.strip()
        if holds_key(message):
            raise CommandError("Nothing was committed, as the model's message holds what looks like a key.")
        attribution = dialogue.settings.commit_attribution.replace("{model}", dialogue.settings.model)
        return f"{message}\n\n{attribution}".rstrip()

    async def _commit(self, steps: list[list[str]], grant: Grant | None) -> str:
        if await self._survey() != self._pending:
            raise CommandError("Nothing was committed, as files changed meanwhile. Run /commit again.")
        git = await self._launcher.installed("git")
        for step in steps:
            launch = Launch([git, *step], grant, self._workspace.root)
            ending = await self._launcher.finish(launch, _HOOK_SECONDS, self._turn.room)
            ending.result(
                f"`git {step[0]}` failed, so nothing was committed. What is staged stays so.\n{ending.output}"
            )
        options = ("--no-color", "--no-ext-diff", "--no-textconv", "--format=Committed %h%d%n%B", "--stat=200")
        made = await self._repository.git("show", *options, "HEAD", "--")
        left_out = f"\nLeft out, as secrets or other repositories: {', '.join(self._pending.left_out)}"
        return re.sub(r"\n{3,}", "\n\n", made.rstrip()) + left_out * bool(self._pending.left_out)

    async def _perform(self, name: str, arguments: Arguments, command: Command) -> str:
        """As if the model had called that tool, so that the same rules and hooks hold."""

        async def propose(given: Arguments, turn: Turn) -> Command:
            if given is not arguments:
                raise CommandError("A hook wants to amend the command, which /commit cannot let it do. Use git itself.")
            return command

        try:
            return await self._effects.perform_aside(Tool(name, "", type(arguments), propose, "command"), arguments)
        except RefusedError as error:
            raise CommandError(f"Nothing was committed. {error}") from None


def _refuse(why: str, names: list[str]) -> None:
    if names:
        raise CommandError(f"Nothing was committed. {why}: {', '.join(names)}")
