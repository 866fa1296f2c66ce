"""`/commit`. We choose the files and screen them; the model only writes the message."""

import re
import shlex
from functools import partial
from typing import Annotated

from msgspec import Meta, Struct

from lsp_agent.agent.agent import Agent
from lsp_agent.agent.dialogue import Dialogue
from lsp_agent.agent.effects import RefusedError
from lsp_agent.agent.forms import fill_in
from lsp_agent.agent.memory.screening import holds_key
from lsp_agent.agent.tool import Arguments, Command, Tool
from lsp_agent.agent.turn import Turn, inert, note
from lsp_agent.commands.host import CommandError, Host, Reply
from lsp_agent.commands.uncommitted import Uncommitted, find_uncommitted
from lsp_agent.guard.courses import Fixed
from lsp_agent.guard.sandbox.grant import Grant
from lsp_agent.tools.git.looking import GitArguments
from lsp_agent.tools.git.repository import Repository, literally
from lsp_agent.tools.running.launcher import Launch
from lsp_agent.tools.shell import BashArguments

_SHOWN_CHARACTERS = 40_000
_HOOK_SECONDS = 600


class _Message(Struct):
    message: Annotated[str, Meta(max_length=10_000, pattern=r"^\s*[^\s\x00][^\x00]*$")]


async def commit(host: Host, agent: Agent, hint: str) -> Reply:
    return Reply("", chore=lambda turn, dialogue: _Committing(host, turn).run(dialogue, hint))


class _Committing:
    """One is made for each commit. It looks as the `git` tool would, and commits as `bash` would."""

    # These are known once it has looked.
    _repository: Repository
    _pending: Uncommitted
    _signs: bool
    _subjects: str

    def __init__(self, host: Host, turn: Turn) -> None:
        self._turn, self._effects = turn, host.services.effects(turn)
        self._launcher, self._workspace = host.services.launcher, host.services.workspace

    async def run(self, dialogue: Dialogue, hint: str) -> str:
        if self._turn.mode == "plan":
            raise CommandError("Plan mode only reads. Switch with /mode first.")
        if hint:
            await self._turn.screen(hint)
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
        self._pending = await find_uncommitted(self._repository, self._workspace)
        self._signs = "true" in await repository.git("config", "--type=bool", "commit.gpgSign", missing_ok=True)
        self._subjects = await repository.git("log", "-10", "--format=%s", "--ignore-missing", "HEAD", "--")
        return ", ".join(self._pending.names)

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
        if await find_uncommitted(self._repository, self._workspace) != self._pending:
            raise CommandError("Nothing was committed, as files changed meanwhile. Run /commit again.")
        git = await self._launcher.installed("git")
        for step in steps:
            launch = Launch([git, *step], grant, self._workspace.root)
            ending = await self._launcher.finish(launch, _HOOK_SECONDS, self._turn.room)
            if_failed = f"`git {step[0]}` failed, so nothing was committed. What is staged stays so."
            ending.result(f"{if_failed}\n{ending.output}")
        options = ("--no-color", "--no-ext-diff", "--no-textconv", "--format=Committed %h%d%n%B", "--stat=200")
        made = await self._repository.git("show", *options, "HEAD", "--")
        told, left_out = re.sub(r"\n{3,}", "\n\n", made.rstrip()), ", ".join(self._pending.left_out)
        return f"{told}\nLeft out, as secrets or other repositories: {left_out}" if left_out else told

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
