"""`/review`: a read-only sub-agent reads a diff, and what it finds is marked in the editor, each with a fix."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec import Struct

from lsp_agent.agent.agent import Agent
from lsp_agent.agent.dialogue import Dialogue
from lsp_agent.agent.forms import FormError, read_form
from lsp_agent.agent.session import Aside
from lsp_agent.agent.subagents import Assignment
from lsp_agent.agent.turn import Turn, inert, note
from lsp_agent.commands.host import CommandError, Host, Reply
from lsp_agent.commands.places import write_place
from lsp_agent.models.keys import without_keys
from lsp_agent.text.document import displayable
from lsp_agent.text.markdown import code, fenced
from lsp_agent.text.phrases import count, one_line
from lsp_agent.tools.git.looking import NO_DIFFERENCES, GitArguments, git_tools
from lsp_agent.workspace.annotations import Annotation, Severity
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.files import Workspace

_COMMIT = re.compile(r"[0-9a-f]{7,64}|HEAD|@|.*([~^]\d*|@\{\d+\})")
_SEVERITIES: dict[str, Severity] = {"error": "error", "information": "information"}
_REQUEST = """\
Review {what}. Its diff is below; read the code around it, its callers and any untracked file that is named. Report \
only faults that this change brings in and that its author would want to fix: wrong behaviour, lost data, security, a \
missed case. Make sure of each in the code.{caveat} No remarks on style. End with only this JSON:
{{"summary": "a sentence or two", "findings": [{{"file": "path", "line": 1, "code": "that line, as it stands", \
"severity": "error, warning or information", "message": "what goes wrong, when, and how to mend it"}}]}}

{diff}"""
_NOT_CHECKED_OUT = " The files that you read may be of another commit; git's show takes COMMIT:FILE."


class _Finding(Struct):
    file: str
    message: str
    line: int | str | None = None
    code: str | None = None
    severity: str | None = None


class _Review(Struct):
    findings: list[_Finding]
    summary: str = ""


async def review(host: Host, agent: Agent, argument: str) -> Reply:
    if argument == "clear":
        host.services.annotations.publish("review", ())
        return Reply("The review's marks are gone.")
    if len(argument.split()) > 1:
        raise CommandError("/review takes one commit, branch or range, or nothing for the working tree.")
    return Reply("", chore=partial(_review, host, argument))


async def _review(host: Host, target: str, turn: Turn, dialogue: Dialogue) -> str:
    services, workspace = host.services, host.services.workspace
    what, diff = await _changes(host, turn, target)
    if not diff:
        return f"There is nothing to review in {what}."
    shown = fenced(services.spill.fit(without_keys(displayable(diff)), turn.room), "diff")
    request = _REQUEST.format(what=what, diff=shown, caveat=_NOT_CHECKED_OUT if target else "")
    job = await services.crew(turn).run(Assignment(request, "explore", f"review {what}"))
    if job.failure:
        raise CommandError(f"The review did not finish. {job.failure}")
    try:
        found = read_form(job.ended.text, _Review)
    except FormError:
        services.annotations.publish("review", ())
        told = f"The review of {what} is not in a form that can be marked:\n\n{job.ended.text}"
    else:
        placed = [_placed(finding, workspace, trust_number=not target) for finding in found.findings]
        services.annotations.publish("review", (mark for mark, is_there in placed if is_there))
        marks = [mark for mark, _ in placed]
        lines = (f"- {code(_place(mark, workspace))} ({mark.severity}): {one_line(mark.message)}" for mark in marks)
        told = "\n".join([f"{count(len(marks), 'finding')} in {what}. {found.summary}".strip(), *lines])
    told, title = displayable(told), displayable(f"/review {target}".strip())
    turn.add(Aside(title, told), note(f"<context>\nThe user ran /review.\n{inert(told)}\n</context>"))
    return told


async def _changes(host: Host, turn: Turn, target: str) -> tuple[str, str]:
    """A branch is the base of the one in use, unless that has nothing of its own. Then it is itself reviewed."""
    effects, tool = host.services.effects(turn), git_tools(host.services.launcher)[0]

    async def diff(revision: str) -> str:
        """Remarks may follow git's word, such as that a file is unsaved."""
        found = await effects.perform_aside(tool, GitArguments("diff", revision))
        return "" if found == NO_DIFFERENCES or (revision and found.startswith(NO_DIFFERENCES)) else found

    if not target:
        return "the working tree", "\n".join([await diff(""), *_unsaved(effects.workspace)]).strip()
    if ".." in target:
        # With two dots, what the first has gained since they parted would read as taken out by the second.
        return target, await diff(re.sub(r"\.{2,3}", "...", target, count=1))
    if _COMMIT.fullmatch(target):
        return f"commit {target}", await effects.perform_aside(tool, GitArguments("show", target))
    if ours := await diff(f"{target}...HEAD"):
        return f"this branch, since it left {target}", ours
    return f"branch {target}", await diff(f"HEAD...{target}")


def _unsaved(workspace: Workspace) -> Iterator[str]:
    """What the editor holds beyond the disk, which is all that git sees."""
    for path, buffer in workspace.buffers.items():
        if buffer.unsaved and _is_in_view(path, workspace):
            yield "[Typed on top of that, and not yet saved:]"
            yield from FileEdit(path, buffer.saved, buffer.document).diff(workspace.name(path))


def _placed(finding: _Finding, workspace: Workspace, *, trust_number: bool) -> tuple[Annotation, bool]:
    """With whether the file has that line.

    Models miscount, and a commit's lines have moved since or are gone. So the nearest that reads as quoted is taken.
    """
    number, quoted = re.search(r"\d{1,9}", str(finding.line)), (finding.code or "").strip().partition("\n")[0].strip()
    path, said = workspace.resolve(finding.file.replace("\0", "")), max(int(number[0]) - 1, 0) if number else 0
    severity = _SEVERITIES.get((finding.severity or "").lower(), "warning")
    remedy = f"Fix what the review found here, if it holds: {finding.message}"
    mark = Annotation(path, said, finding.message, severity, remedy)
    lines = workspace.read_or_empty(path).plain_lines if _is_in_view(path, workspace) else []
    spellings = {quoted, quoted.removeprefix("+").strip()} - {""}
    if alike := [index for index, line in enumerate(lines) if line.strip() in spellings]:
        return mark._replace(line=min(alike, key=lambda index: abs(index - said))), True
    return (mark._replace(line=min(said, len(lines) - 1)), True) if any(lines) and trust_number else (mark, False)


def _is_in_view(path: Path, workspace: Workspace) -> bool:
    return path.is_relative_to(workspace.root) and not workspace.withholds(path)


def _place(mark: Annotation, workspace: Workspace) -> str:
    return write_place(workspace.name(mark.path), range(mark.line, mark.line + 1))
