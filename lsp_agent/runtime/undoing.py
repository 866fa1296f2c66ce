"""Undo by itself. It reads no settings, as a broken file may be just what the user wants to take back."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from lsp_agent.agent.undo import Undo
from lsp_agent.workspace.files import Workspace
from lsp_agent.workspace.instances import Instances
from lsp_agent.workspace.journal import Journal
from lsp_agent.workspace.writer import Writer


@contextlib.contextmanager
def open_undo(database: sqlite3.Connection, root: Path) -> Iterator[Undo]:
    workspace = Workspace(root)
    with contextlib.closing(Instances(workspace)) as instances:
        journal = Journal(database, workspace, instances)
        yield Undo(workspace, journal, Writer(workspace, journal, instances, None))
