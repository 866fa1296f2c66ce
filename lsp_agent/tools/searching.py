"""`grep` and `glob`."""

import os
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from lsp_agent.agent.tool import Arguments, Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.system.aside import aside_if_many
from lsp_agent.workspace.files import Workspace
from lsp_agent.workspace.search import MAX_OUTPUT_BYTES, Search

NO_MATCHES, NO_FILES = "No matches.", "No files match."
TOO_MANY = f"[The search stopped at {MAX_OUTPUT_BYTES >> 20} MB of results. Narrow it.]"


class GlobArguments(Arguments, frozen=True):
    pattern: Annotated[str, Meta(min_length=1)]
    path: Annotated[str, Meta(description="Where to search; the workspace by default")] = "."

    @property
    def subject(self) -> str:
        return self.pattern if self.path == "." else f"{self.pattern} in {self.path}"

    @property
    def reads(self) -> str:
        return self.path


class GrepArguments(GlobArguments, frozen=True):
    glob: Annotated[str, Meta(description="Only files that match, such as *.{ts,tsx}")] | None = None


def searching_tools(workspace: Workspace, search: Search) -> list[Tool[Any]]:
    prefix = os.path.join(workspace.root, "")

    def name(file: str) -> str:
        return file.removeprefix(prefix).replace(os.sep, "/")

    def existing(name: str) -> Path:
        path = workspace.resolve(name)
        if not path.exists() and path not in workspace.buffers:
            raise ToolError(f"{name} does not exist.")
        if path.exists() and not (path.is_dir() or path.is_file()):
            raise ToolError(f"{name} is not a regular file.")
        return path

    async def grep(arguments: GrepArguments, turn: Turn) -> str:
        target = existing(arguments.path)
        matches = await search.grep(arguments.pattern, target, arguments.glob)
        # Even whether a secret matches is withheld. The guard has judged the target itself.
        files = (file for file in matches.lines if not workspace.withholds(file, target))
        rows = (f"{name(file)}:{line}" for file in files for line in matches.lines[file])
        lines = await aside_if_many(sum(map(len, matches.lines.values())), list, rows)
        return "\n".join(lines if matches.complete else [TOO_MANY, *lines]) or NO_MATCHES

    async def glob(arguments: GlobArguments, turn: Turn) -> str:
        listing = await search.glob(existing(arguments.path), arguments.pattern)
        names = list(map(name, listing.files))
        return "\n".join(names if listing.complete else [TOO_MANY, *names]) or NO_FILES

    return [
        Tool(
            "grep",
            "Search file contents for a ripgrep regular expression; (?i) ignores case. Skips ignored files.",
            GrepArguments,
            grep,
            "read",
        ),
        Tool(
            "glob",
            "List the files that match a pattern such as src/**/*.py. Skips ignored files.",
            GlobArguments,
            glob,
            "read",
        ),
    ]
