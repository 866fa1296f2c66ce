"""`/review`: a read-only sub-agent reads a diff, and what it finds is marked in the editor, each with a fix."""

import re
from functools import partial

from msgspec import Struct

from lsp_agent.agent.agent import Agent
from lsp_agent.agent.dialogue import Dialogue
from lsp_agent.agent.forms import FormError, read_form
from lsp_agent.agent.subagents import Assignment
from lsp_agent.agent.turn import Turn, inert, note
from lsp_agent.commands.host import CommandError, Host, Reply, require_idle
from lsp_agent.commands.places import write_place
from lsp_agent.language.findings import count
from lsp_agent.models.keys import without_keys
from lsp_agent.text.document import displayable
from lsp_agent.text.markdown import code, fenced, one_line
from lsp_agent.tools.git.looking import NO_DIFFERENCES, GitArguments, git_tools
from lsp_agent.workspace.annotations import Annotation
from lsp_agent.workspace.files import Workspace

_COMMIT = re.compile(r"[0-9a-f]{7,64}|(HEAD|@).*|.*[~^]\d*")
_MOST_FINDINGS = 50
_REQUEST = """\
Review {what}. Its diff is below; read the code around it, its callers and any untracked file that is named. Report \
only faults that this change brings in and that its author would want to fix: wrong behaviour, lost data, security, a \
missed case. Make sure of each in the code. No remarks on style. End with only this JSON:
{{"summary": "a sentence or two", "findings": [{{"file": "path", "line": 1, "code": "that line, as it stands", \
"severity": "error, warning or information", "message": "what goes wrong, when, and how to mend it"}}]}}

{diff}"""


class _Finding(Struct):
    file: str
    message: str
    line: int = 1
    code: str = ""
    severity: str = "warning"


class _Review(Struct):
    findings: list[_Finding]
    summary: str = ""


async def review(host: Host, agent: Agent, argument: str) -> Reply:
    if argument == "clear":
        host.services.annotations.publish("review", ())
        return Reply("The review's marks are gone.")
    require_idle(agent)
    if len(argument.split()) > 1:
        raise CommandError("/review takes one commit, branch or range, or nothing for the working tree.")
    return Reply("", chore=partial(_review, host, argument))


async def _review(host: Host, target: str, turn: Turn, dialogue: Dialogue) -> str:
    services, workspace = host.services, host.services.pool.workspace
    what, diff = await _changes(host, turn, target)
    if diff == NO_DIFFERENCES:
        return f"There is nothing to review in {what}."
    request = _REQUEST.format(
        what=what, diff=fenced(services.spill.fit(without_keys(displayable(diff)), turn.room), "diff")
    )
    job = await services.crew(turn).run(Assignment(request, "explore", f"review {what}"))
    if job.failure:
        raise CommandError(f"The review did not finish. {job.failure}")
    try:
        found = read_form(job.ended.text, _Review)
    except FormError:
        services.annotations.publish("review", ())
        told = f"The review of {what} is not in a form that can be marked:\n\n{job.ended.text}"
    else:
        marks = [_mark(finding, workspace) for finding in found.findings[:_MOST_FINDINGS]]
        services.annotations.publish("review", (mark for mark in marks if _can_be_shown(mark, workspace)))
        lines = (f"- {code(_place(mark, workspace))} ({mark.severity}): {one_line(mark.message)}" for mark in marks)
        told = "\n".join([f"{count(len(marks), 'finding')} in {what}. {found.summary}".strip(), *lines])
    turn.add(note(f"<context>\nThe user ran /review.\n{inert(told)}\n</context>"))
    return displayable(told)


async def _changes(host: Host, turn: Turn, target: str) -> tuple[str, str]:
    """A branch is the base of the one in use, unless that has nothing of its own. Then it is itself reviewed."""
    git = partial(host.services.effects(turn).perform_aside, git_tools(host.services.launcher)[0])
    if not target:
        return "the working tree", await git(GitArguments("diff"))
    if ".." in target:
        return target, await git(GitArguments("diff", target))
    if _COMMIT.fullmatch(target):
        return f"commit {target}", await git(GitArguments("show", target))
    if (ours := await git(GitArguments("diff", f"{target}...HEAD"))) != NO_DIFFERENCES:
        return f"this branch, since it left {target}", ours
    return f"branch {target}", await git(GitArguments("diff", f"HEAD...{target}"))


def _mark(finding: _Finding, workspace: Workspace) -> Annotation:
    """Models miscount lines, and a commit's have moved since. So the nearest that reads as quoted is taken."""
    path, said, quoted = workspace.resolve(finding.file), max(finding.line - 1, 0), finding.code.strip()
    mark = Annotation(path, said, displayable(finding.message), "warning")
    if finding.severity in ("error", "information"):
        mark = mark._replace(severity="error" if finding.severity == "error" else "information")
    if _can_be_shown(mark, workspace):
        lines = workspace.read_or_empty(path).plain_lines
        alike = (number for number, line in enumerate(lines) if quoted and line.strip() == quoted)
        mark = mark._replace(
            line=min(alike, key=lambda number: abs(number - said), default=min(said, max(len(lines) - 1, 0)))
        )
    return mark._replace(remedy=f"Fix what the review found here, if it holds: {mark.message}")


def _can_be_shown(mark: Annotation, workspace: Workspace) -> bool:
    return mark.path.is_relative_to(workspace.root) and not workspace.withholds(mark.path) and mark.path.is_file()


def _place(mark: Annotation, workspace: Workspace) -> str:
    return write_place(workspace.name(mark.path), range(mark.line, mark.line + 1))
