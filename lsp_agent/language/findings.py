"""The outcome of a check, and how it is worded for the model."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from lsp_agent.language.diagnostics import Diagnostic
from lsp_agent.text.phrases import clipped, count
from lsp_agent.workspace.files import Workspace

Status = Literal["clean", "errors", "pending", "unavailable"]

MAX_LISTED = 20
MAX_BYTES = 4000


class Check(Struct):
    new: list[Diagnostic] = []
    fixed: list[Diagnostic] = []
    pending: list[str] = []
    """The servers that have not answered yet."""
    unavailable: list[str] = []
    """Why part of the change could not be checked."""
    remarks: list[str] = []

    @property
    def status(self) -> Status:
        if self.new:
            return "errors"
        return "pending" if self.pending else "unavailable" if self.unavailable else "clean"

    def describe(self, workspace: Workspace) -> str:
        lines = []
        if self.new:
            lines += [f"{count(len(self.new), 'new error')}:", list_errors(self.new, workspace)]
        elif self.status == "clean":
            lines.append("No new errors.")
        if self.fixed:
            lines.append(f"{count(len(self.fixed), 'error')} fixed.")
        lines += (f"{server} has not finished. What it finds will follow." for server in self.pending)
        lines += (f"Not checked: {reason}" for reason in self.unavailable)
        return "\n".join([*lines, *self.remarks])


def list_errors(errors: Sequence[Diagnostic], workspace: Workspace) -> str:
    """Within the caps, every file shows its first error before any shows its second."""
    seen: Counter[Path] = Counter()
    ranked = []
    for place, error in enumerate(errors):
        seen[error.path] += 1
        ranked.append((seen[error.path], place))
    shown: dict[int, str] = {}
    size = 0
    for _, place in sorted(ranked)[:MAX_LISTED]:
        error, name = errors[place], workspace.name(errors[place].path)
        entry = f"{clipped(error.describe_to_model(name), 500)}\n    {clipped(error.source_line, 160)}"
        if workspace.withholds(error.path):
            entry = f"{name}:{error.position.line + 1}: an error in a file that you may not read"
        size += len(entry.encode(errors="replace"))
        if size > MAX_BYTES:
            break
        shown[place] = entry
    lines = [shown[place] for place in sorted(shown)]
    if rest := [error for place, error in enumerate(errors) if place not in shown]:
        files = count(len({error.path for error in rest}), "file")
        lines.append(f"...and {len(rest)} more in {files}. The lsp tool's diagnostics operation lists all.")
    return "\n".join(lines)
