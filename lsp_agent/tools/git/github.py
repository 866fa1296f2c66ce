"""`github`: issues, pull requests and checks, through `gh`.

The sandbox hides gh's login from every command. So the token is fetched outside it, and given to this one gh alone,
which runs away from the project and from any settings that a command could have written.
"""

import asyncio
import os
import re
import shlex
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta

from lsp_agent.agent.memory.screening import holds_key
from lsp_agent.agent.tool import Arguments, Command, Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.config.settings import Text
from lsp_agent.guard.courses import Fixed
from lsp_agent.guard.sandbox.grant import Grant
from lsp_agent.tools.git.repository import Repository
from lsp_agent.tools.running.launcher import Launch, Launcher

_SECONDS = 120
_MAX_BYTES = 8 << 20
_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_QUIET = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "GH_TELEMETRY": "false", "GH_DEBUG": "", "DEBUG": ""}
_REMOTE = re.compile(
    r"^(\S+)\t(?:\w+://)?(?:\S*@)?(\w[\w.-]*)(?::\d+)?[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/? \(fetch\)", re.MULTILINE
)

_SSH_ALIAS = re.compile(r"ssh\.github\.com|github\.com[-_].*|[^.]*github[^.]*")

_HEADING = r'"#\(.number) \(.state) \(.title) (\(.author.login))"'
_SAID = r'"\n\(.author.login)\(.state // "" | if . == "" then . else " " + . end): \(.body)"'
_BRANCHES = r'"\(.headRefName) into \(.baseRefName)"'
_FILES = r'(.files[] | "\(.path) +\(.additions) -\(.deletions)")'


class _Operation(NamedTuple):
    command: str
    takes: tuple[str, ...]
    """The arguments that it takes. Those with a `?` can be left out."""
    fields: str = ""
    """What it reads. An operation that reads nothing publishes."""
    layout: str = ""
    """For jq."""


_LISTING = ("state?", "search?"), "number,state,title,author", f".[] | {_HEADING}"
_OPERATIONS = {
    "list_issues": _Operation("issue list", *_LISTING),
    "list_prs": _Operation("pr list", *_LISTING),
    "view_issue": _Operation(
        "issue view",
        ("number",),
        "number,state,title,author,url,body,comments",
        f"{_HEADING}, .url, .body, (.comments[] | {_SAID})",
    ),
    "view_pr": _Operation(
        "pr view",
        ("number?",),
        "number,state,title,author,url,body,comments,reviews,files,headRefName,baseRefName",
        f"{_HEADING}, .url, {_BRANCHES}, .body, {_FILES}, (.reviews[], .comments[] | {_SAID})",
    ),
    "checks": _Operation("pr checks", ("number?",), "bucket,name,link", r'.[] | "\(.bucket) \(.name) \(.link)"'),
    "create_issue": _Operation("issue create", ("title", "body")),
    "create_pr": _Operation("pr create", ("title", "body", "base?", "head?", "draft?")),
    "comment_issue": _Operation("issue comment", ("number", "body")),
    "comment_pr": _Operation("pr comment", ("number", "body")),
}


class GithubArguments(Arguments, frozen=True):
    operation: Literal[
        "list_issues",
        "view_issue",
        "create_issue",
        "comment_issue",
        "list_prs",
        "view_pr",
        "checks",
        "create_pr",
        "comment_pr",
    ]
    number: Annotated[int, Meta(ge=1, description="view_pr and checks default to this branch's pull request")] = 0
    repo: Annotated[str, Meta(pattern=r"^\w[\w.-]*/[\w.-]+\Z", description="OWNER/NAME, if not this project's")] = ""
    state: Literal["open", "closed", "all"] | None = None
    search: Text = ""
    title: Annotated[Text, Meta(max_length=256)] = ""
    body: Annotated[Text, Meta(max_length=20_000)] = ""
    base: Text = ""
    head: Annotated[Text, Meta(description="A branch that has been pushed; this one by default")] = ""
    draft: bool = False

    @property
    def subject(self) -> str:
        return " ".join(str(part) for part in (self.operation, self.repo, self.number, self.title) if part)


def github_tools(launcher: Launcher) -> list[Tool[Any]]:
    async def github(arguments: GithubArguments, turn: Turn) -> Command:
        operation, program = _OPERATIONS[arguments.operation], await launcher.installed("gh")
        _check(arguments, operation)
        usual = (await launcher.processes.environment()).get("GH_HOST") or "github.com"
        host, repo, branch = await _whereabouts(launcher, usual, arguments.repo)
        words = [*operation.command.split(), *_options(arguments, operation, branch), f"--repo={host}/{repo}"]

        async def run(grant: Grant | None) -> str:
            token = await _token(launcher, program, host, usual=host == usual)
            reading = [f"--json={operation.fields}", f"--jq={operation.layout}"] if operation.fields else []
            variables = {**_QUIET, "GH_HOST": host, **dict.fromkeys(_TOKENS, token)}
            variables |= {"GH_CONFIG_DIR": "/nonexistent"} if grant else {}
            launch = Launch([program, *words, *reading], grant, _nowhere(launcher), variables)
            ending = await launcher.finish(launch, _SECONDS, _MAX_BYTES)
            return ending.result(ending.output.replace(token, "[key]").rstrip() or "None.")

        return Command(shlex.join(["gh", *words]), run, course=Fixed("fetch" if operation.fields else "publish"))

    description = "GitHub issues, pull requests (PRs) and CI checks, through gh: list, view, create and comment."
    return [Tool("github", description, GithubArguments, github, "command")]


def _check(arguments: GithubArguments, operation: _Operation) -> None:
    given = {name for name in arguments.__struct_fields__ if getattr(arguments, name)} - {"operation", "repo"}
    taken = {name.rstrip("?") for name in operation.takes}
    needed = {name for name in operation.takes if "?" not in name}
    if not needed <= given <= taken:
        raise ToolError(f"{arguments.operation} takes: {', '.join(operation.takes)}, repo?.")
    if holds_key(f"{arguments.title}\n{arguments.body}\n{arguments.search}"):
        raise ToolError("The text holds what looks like a key or a token, so it was not sent.")


def _options(arguments: GithubArguments, operation: _Operation, branch: str) -> list[str]:
    """Each value is joined to its option, so that none can be taken for another."""
    options = []
    for name in operation.takes:
        value = getattr(arguments, name.rstrip("?"))
        if name in ("number?", "head?") and not (value := value or branch):
            raise ToolError(f"No branch is checked out, so give the {name.rstrip('?')}.")
        if value:
            options.append(str(value) if name.startswith("number") else f"--{name.rstrip('?')}={value}")
    return options


async def _whereabouts(launcher: Launcher, usual_host: str, repo: str) -> tuple[str, str, str]:
    """The host, the repository and the branch. Of the remotes, gh's own choice: its default, upstream, origin."""
    try:
        repository = await Repository.open(launcher, None)
    except ToolError:
        if not repo:
            raise
        return usual_host, repo, ""
    chosen = await repository.git("config", "--get-regexp", r"^remote\..*\.gh-resolved$", "^base$", missing_ok=True)
    order = [*re.findall(r"^remote\.(.*)\.gh-resolved", chosen, re.MULTILINE), "upstream", "github", "origin"]
    listed = _REMOTE.findall(await repository.git("remote", "-v"))
    remotes = [(name, "github.com" if _SSH_ALIAS.fullmatch(host) else host, own) for name, host, own in listed]
    remotes.sort(key=lambda remote: (remote[1] != usual_host, [*order, remote[0]].index(remote[0])))
    if not (remotes or repo):
        raise ToolError("The repository has no remote on GitHub. Give repo as OWNER/NAME.")
    _, host, own = remotes[0] if remotes else ("", usual_host, repo)
    return host, repo or own, (await repository.branch()).lstrip("-")


async def _token(launcher: Launcher, program: str, host: str, *, usual: bool) -> str:
    """gh would send a token from the environment to any host, and a repository can name any as its remote."""
    variables = _QUIET | ({} if usual else dict.fromkeys(_TOKENS, ""))
    command = [program, "auth", "token", f"--hostname={host}"]
    try:
        # Not through the launcher, which would blank a token that an MCP server has been given too.
        async with asyncio.timeout(_SECONDS):
            finished = await launcher.processes.run(command, _nowhere(launcher), variables=variables)
    except TimeoutError:
        raise ToolError(f"gh did not give its token within {_SECONDS} s.") from None
    if finished.code or not finished.stdout.strip():
        raise ToolError(f"gh is not logged in to {host}. The user can run `gh auth login`.")
    return os.fsdecode(finished.stdout.strip())


def _nowhere(launcher: Launcher) -> Path:
    return Path(launcher.root.anchor or os.sep)
