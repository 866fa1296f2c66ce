"""The user's verdicts on hunks, and the slash commands for them."""

import re
from collections.abc import Sequence

from lsp_agent.agent.agent import Agent
from lsp_agent.commands.host import CommandError, Host, Reply
from lsp_agent.commands.places import PLACE, read_place, write_place
from lsp_agent.system.cancelling import uninterrupted
from lsp_agent.text.phrases import count, list_names
from lsp_agent.workspace.review import Pending

TURN = "turn:"
_LISTED = 50


def accept_hunks(host: Host, hunks: Sequence[Pending]) -> Reply:
    host.services.review.accept(require(hunks))
    return Reply(f"Accepted {count(len(hunks), 'hunk')}.")


async def reject_hunks(host: Host, hunks: Sequence[Pending]) -> Reply:
    rejected, failures = await uninterrupted(host.services.review.reject(require(hunks)))
    gone = {hunk.mark.label for hunk in rejected}
    lines = [f"Rejected {count(len(rejected), 'hunk')}."] if rejected else []
    if kept := [_place(host, hunk) for hunk in hunks if hunk.mark.label not in gone and hunk.path not in failures]:
        lines.append(f"Not rejected, as you have typed there: {list_names(kept)}.")
    if failures:
        names = list_names(list(map(host.services.workspace.name, failures)))
        lines.append(f"Not rejected in {names}: {next(iter(failures.values()))}")
    return Reply(" ".join(lines), changed=list(dict.fromkeys(hunk.path for hunk in rejected)))


def comment_context(host: Host, hunks: Sequence[Pending]) -> str:
    described = host.services.review.describe(require(hunks)[:_LISTED])
    return "\n".join(["<context>", "The user is commenting on this change of yours:", *described, "</context>"])


def require(hunks: Sequence[Pending]) -> Sequence[Pending]:
    if not hunks:
        raise CommandError("No change is waiting for review there.")
    return hunks


async def changes(host: Host, agent: Agent, argument: str) -> Reply:
    hunks = host.services.review.hunks()
    lines = [f"{_place(host, hunk)} {size_of(hunk)}" for hunk in hunks[:_LISTED]]
    lines += [f"...and {len(hunks) - _LISTED} more."] if hunks[_LISTED:] else []
    return Reply("\n".join(lines) or "No change is waiting for review.")


async def accept(host: Host, agent: Agent, argument: str) -> Reply:
    return accept_hunks(host, _named(host, argument))


async def reject(host: Host, agent: Agent, argument: str) -> Reply:
    return await reject_hunks(host, _named(host, argument))


async def comment(host: Host, agent: Agent, argument: str) -> Reply:
    if not (parts := re.fullmatch(rf"@?({PLACE})\s+(.+)", argument, re.DOTALL)):
        raise CommandError("/comment takes FILE or FILE:LINE, and then what you have to say.")
    return Reply("", message=(parts[2], comment_context(host, _named(host, parts[1]))))


def hunks_at(hunks: Sequence[Pending], lines: range) -> list[Pending]:
    """Removed lines are found from the line on either side of the gap."""
    reaches = (range(mark.start - (mark.start == mark.end), max(mark.end, mark.start + 1)) for _, mark in hunks)
    return [hunk for hunk, at in zip(hunks, reaches, strict=True) if at.start < lines.stop and lines.start < at.stop]


def size_of(hunk: Pending) -> str:
    return f"(+{hunk.mark.end - hunk.mark.start} -{len(hunk.mark.removed.lines)})"


def _named(host: Host, place: str) -> list[Pending]:
    """The hunks of FILE, FILE:LINE or turn:ID. With no place, all of them."""
    if re.fullmatch(rf"{TURN}[0-9a-f]{{12}}", place):
        return host.services.review.hunks(turn=place.removeprefix(TURN))
    name, lines = read_place(place.removeprefix("@"))
    hunks = host.services.review.hunks(host.services.workspace.resolve(name) if place else None)
    return hunks_at(hunks, lines) if lines else hunks


def _place(host: Host, hunk: Pending) -> str:
    return write_place(host.services.workspace.name(hunk.path), range(hunk.mark.start, hunk.mark.start + 1))
