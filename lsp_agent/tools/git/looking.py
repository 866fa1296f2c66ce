"""`git`: status, diff, log, blame and show. It changes nothing, so it needs no approval in any mode."""

import os
import re
import shlex
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from itertools import groupby
from operator import itemgetter
from typing import Annotated, Any, Literal

from msgspec import Meta

from lsp_agent.agent.tool import Arguments, Command, Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.config.settings import Text
from lsp_agent.guard.courses import Fixed
from lsp_agent.guard.sandbox.grant import Grant
from lsp_agent.tools.git.repository import Patch, Repository, literally
from lsp_agent.tools.running.capture import with_notes
from lsp_agent.tools.running.launcher import Launcher

NO_DIFFERENCES = "No differences."
_NAMED = 30
# Its commit, number, author, time, summary and text.
_BLAMED_LINE = re.compile(
    r"^(\w{8})\w+ \d+ (\d+).*\nauthor (.*)\n.*\nauthor-time (-?\d+)\n(?:.*\n)*?summary (.*)\n(?:.*\n)*?\t(.*)",
    re.MULTILINE,
)


class GitArguments(Arguments, frozen=True):
    operation: Literal["status", "diff", "log", "blame", "show"]
    revision: Annotated[Text, Meta(description="A commit; for diff and log also A..B; for show also COMMIT:FILE")] = ""
    path: Annotated[Text, Meta(description="A file or folder, from the workspace root")] = ""
    staged: Annotated[bool, Meta(description="For diff: only what is staged")] = False
    offset: Annotated[int, Meta(ge=1, le=10**9, description="The first line of blame, or commit of log")] = 1
    limit: Annotated[int, Meta(ge=1, le=10**6, description="Lines of blame (200), or commits of log (20)")] = 0

    @property
    def subject(self) -> str:
        return shlex.join(filter(None, [self.operation, self.revision, self.path]))

    @property
    def reads(self) -> str | None:
        return self.file_at_revision or self.path or None

    @property
    def file_at_revision(self) -> str:
        return self.revision.partition(":")[2] if self.operation == "show" else ""


async def _status(repository: Repository, asked: GitArguments, path: str) -> str:
    options = ("--short", "--branch", "--untracked-files=normal", "--ignore-submodules=dirty")
    status = await repository.git("-c", "color.status=false", "status", *options, "--", literally(path))
    return status if status.count("\n") > 1 else f"{status}Nothing has changed."


async def _diff(repository: Repository, asked: GitArguments, path: str) -> str:
    compared = await (repository.span(asked.revision) if asked.revision else repository.state_at("HEAD"))
    text = _shown(await repository.patch(["--cached", compared] if asked.staged else [compared], path))
    if asked.staged or ".." in compared:
        return text
    options = ("-z", "--others", "--exclude-standard", "--directory", "--no-empty-directory")
    untracked = (await repository.git("ls-files", *options, "--", literally(path))).split("\0")[:-1]
    return with_notes(text, _naming("Untracked, so not shown", untracked))


async def _log(repository: Repository, asked: GitArguments, path: str) -> str:
    limit, span = asked.limit or 20, await repository.span(asked.revision)
    options = ("--no-color", "--format=%h %as %an: %s%d", f"--skip={asked.offset - 1}", f"--max-count={limit + 1}")
    paths = [literally(path)] if asked.path else []
    lines = (await repository.git("log", *options, span, "--", *paths)).split("\n")[:-1]
    more = [f"There are more, from offset {asked.offset + limit}."] if lines[limit:] else []
    return with_notes("\n".join(lines[:limit]) or "No commits.", more)


async def _blame(repository: Repository, asked: GitArguments, path: str) -> str:
    _require_readable(repository, path)
    limit, at = asked.limit or 200, [await repository.commit(asked.revision)] if asked.revision else []
    options = ("--line-porcelain", "--no-textconv", "--no-ignore-revs-file", f"-L{asked.offset},+{limit + 1}")
    blamed = _BLAMED_LINE.findall(await repository.git("blame", *options, *at, "--", path))
    lines = []
    for (commit, author, seconds, summary), rows in groupby(blamed[:limit], key=itemgetter(0, 2, 3, 4)):
        day = datetime.fromtimestamp(int(seconds), UTC).date()
        lines.append(f"{commit} {day} {author}: {summary}" if commit.strip("0") else "Not committed")
        lines += (f"{number}\t{text.rstrip()}" for _, number, *_, text in rows)
    return with_notes("\n".join(lines), [f"It goes on, from offset {asked.offset + limit}."] if blamed[limit:] else [])


async def _show(repository: Repository, asked: GitArguments, path: str) -> str:
    commit = await repository.commit(asked.revision.partition(":")[0] or "HEAD")
    if asked.file_at_revision:
        _require_readable(repository, path)
        text = await repository.git("cat-file", "blob", f"{commit}:./{path}")
        return "It is a binary file." if "\0" in text else text
    heading = await repository.git("log", "-1", "--no-color", "--format=%h %as %an%d%n%B", commit, "--")
    patch = await repository.patch([await repository.state_at(f"{commit}^"), commit], path)
    return f"{heading.rstrip()}\n\n{_shown(patch)}"


_OPERATIONS: dict[str, Callable[[Repository, GitArguments, str], Awaitable[str]]] = {
    "status": _status,
    "diff": _diff,
    "log": _log,
    "blame": _blame,
    "show": _show,
}


def git_tools(launcher: Launcher) -> list[Tool[Any]]:
    async def git(arguments: GitArguments, turn: Turn) -> Command:
        if arguments.operation == "blame" and not arguments.path:
            raise ToolError("blame needs a path.")
        path = os.path.relpath(launcher.root / (arguments.reads or ""), launcher.root).replace(os.sep, "/")
        if path.split("/")[0] == "..":
            raise ToolError(f"{arguments.reads} is outside the workspace.")

        async def run(grant: Grant | None) -> str:
            repository = await Repository.open(launcher, grant)
            return (await _OPERATIONS[arguments.operation](repository, arguments, path)).rstrip() or "(empty)"

        return Command(f"git {arguments.subject}", run, course=Fixed("look"))

    description = (
        "Read the git repository: status, diff, log (commit history), blame, or show a commit. "
        "diff compares the working tree with HEAD, or with the revision."
    )
    return [Tool("git", description, GitArguments, git, "command")]


def _require_readable(repository: Repository, path: str) -> None:
    if repository.withholds(path):
        raise ToolError(f"{path} may hold secrets, or a rule withholds it, so git does not show it.")


def _shown(patch: Patch) -> str:
    notes = _naming("Changed too, but withheld or past the limit", patch.left_out)
    return with_notes(patch.text, notes) or NO_DIFFERENCES


def _naming(what: str, names: list[str]) -> list[str]:
    more = f" and {len(names) - _NAMED} more" if names[_NAMED:] else ""
    return [f"{what}: {', '.join(names[:_NAMED])}{more}."] if names else []
