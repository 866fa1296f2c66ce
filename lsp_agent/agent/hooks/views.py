"""Show a call to a hook as the agent that it was written for would have made it.

Claude Code's hooks know `Edit` and `Write`, with one absolute `file_path` each. Codex's know `apply_patch`, with the
patch as its `command`. Both know `Bash`. So whichever tool makes a change, a hook that guards or formats files sees it.
Likewise, whichever tool runs a command, a hook that guards `Bash` sees that.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from lsp_agent.agent.calls import Invocation, Use, with_arguments
from lsp_agent.agent.tool import Loose, ToolError
from lsp_agent.guard.actions import Action
from lsp_agent.workspace.change import Change, FileEdit
from lsp_agent.workspace.files import Workspace

_NAMES = {"bash": "Bash", "read": "Read", "write": "Write", "edit": "Edit", "grep": "Grep", "glob": "Glob"}
_NAMES |= {"web_fetch": "WebFetch", "web_search": "WebSearch"}
_THEIR_FIELDS = {"background": "run_in_background", "reason": "description", "patch": "command"}


class CallView(NamedTuple):
    name: str
    input: dict[str, Any]
    action: Action
    """The part of the call that it shows."""
    literal: bool = True
    """Its fields are the call's own arguments, so a hook can amend them."""

    @property
    def names(self) -> list[str]:
        """Those by which a matcher can ask for it."""
        return [self.name, self.action.tool, *(["Edit", "Write"] if self.name == "apply_patch" else [])]

    def response(self, output: str, *, success: bool, for_codex: bool) -> dict[str, Any] | str:
        if for_codex:
            return output
        if self.name == "Bash":
            return {"stdout": output, "stderr": "", "interrupted": False}
        file = {"filePath": self.input["file_path"]} if "file_path" in self.input else {}
        return {**file, "success": success, "output": output}


def views(use: Use, workspace: Workspace, *, for_codex: bool) -> list[CallView]:
    tool = use.action.tool
    if use.change and for_codex and tool != "apply_patch":
        return [
            CallView("apply_patch", {"command": "\n".join(_patch(use.change, workspace))}, use.action, literal=False)
        ]
    if use.change and not for_codex and tool not in _NAMES:
        return [_file_view(edit, use.action) for edit in use.change.edits]
    given = {name: value for name, value in use.invocation.arguments.given.items() if value is not None}
    if tool in _NAMES or tool == "apply_patch":
        given = {_THEIR_FIELDS.get(name, name): value for name, value in given.items()}
        given |= {name: str(workspace.resolve(given[name])) for name in ("file_path", "path") if name in given}
        if tool == "bash":
            given["timeout"] = round(given["timeout"] * 1000)
    own = CallView(_NAMES.get(tool, tool), given, use.action)
    if use.action.effect == "command" and tool != "bash":
        return [own, CallView("Bash", {"command": use.action.script}, replace(use.action, tool="bash"), literal=False)]
    return [own]


def amended(use: Use, shown: list[CallView], updated: dict[str, Any]) -> Invocation | None:
    """The call with a hook's `updatedInput`. None if that changes nothing."""
    if any(view.input | updated == view.input for view in shown):
        return None
    if not all(view.literal for view in shown):
        other = "bash" if use.action.effect == "command" else "another editing tool"
        raise ToolError(f"A hook wants to amend this call, and cannot through {use.action.tool}. Use {other}.")
    values = use.invocation.arguments.given
    if isinstance(use.invocation.arguments, Loose):
        return with_arguments(use.invocation, values | updated)
    for name in values:
        theirs = name if name in updated else _THEIR_FIELDS.get(name, name)
        if theirs in updated:
            in_milliseconds = (use.action.tool, name) == ("bash", "timeout") and isinstance(updated[name], int | float)
            values[name] = updated[theirs] / 1000 if in_milliseconds else updated[theirs]
    return with_arguments(use.invocation, values)


def _file_view(edit: FileEdit, action: Action) -> CallView:
    action, file = replace(action, paths=(edit.path,)), {"file_path": str(edit.path)}
    if not edit.before:
        return CallView("Write", {**file, "content": edit.after.plain if edit.after else ""}, action, literal=False)
    old, new = edit.before.plain_lines, edit.after.plain_lines if edit.after else []
    if edit.hunks:
        first, last = edit.hunks[0], edit.hunks[-1]
        old, new = old[first.start : last.end], new[first.new_start : last.new_end]
    return CallView("Edit", {**file, "old_string": "\n".join(old), "new_string": "\n".join(new)}, action, literal=False)


def _patch(change: Change, workspace: Workspace) -> Iterator[str]:
    yield "*** Begin Patch"
    for edit in change.edits:
        name = workspace.name(edit.path)
        if not edit.after:
            yield f"*** Delete File: {name}"
        elif not edit.before:
            yield from (f"*** Add File: {name}", *(f"+{line}" for line in edit.added_lines))
        else:
            yield f"*** Update File: {name}"
            yield from ("@@" if line.startswith("@@") else line for line in list(edit.diff(name))[2:])
    yield "*** End Patch"
