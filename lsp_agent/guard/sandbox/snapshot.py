"""Put back what had to be left writable: git's settings, and under Landlock all that is protected in the workspace.

The user may have made the change. So what is replaced is kept, and a file that runs nothing is put back only if it
has gone.
"""

import contextlib
import os
import shutil
import stat
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import astuple

from lsp_agent.guard.sandbox.git_settings import SETTINGS_FILES, run_nothing
from lsp_agent.guard.sandbox.layout import files_in, is_within
from lsp_agent.guard.sandbox.site import place_to_keep
from lsp_agent.system.files import signature_of, write_file

_MAX_BYTES = 1 << 20
_MAX_COPIED, _MAX_LISTED = 200, 5000
"""Of the files in one folder."""
# The rest of a repository is large, and runs nothing.
_RUN_BY_GIT = (*SETTINGS_FILES, "hooks")
_SAMPLE_HOOK = ".sample"

_Copy = tuple[bytes, int]
"""A file's bytes and its mode."""
_NOTHING: _Copy = (b"", 0)


class Snapshot(NamedTuple):
    """It holds only plain values, so that another process can be left it."""

    data: list[str]
    """The paths that run nothing."""
    settings: list[str]
    """Git's, which it may change in plain ways."""
    approved: list[str]
    state: str
    repositories: list[str]
    listed: list[str]
    """The paths in which every file is known, so that any other is new."""
    signatures: dict[str, tuple[int, ...] | None]
    copies: dict[str, _Copy]

    def restore(self, spared: Collection[str] = ()) -> list[str]:
        gone = tuple(f"{path}/" for path in self.repositories if not os.path.isdir(path))
        files = {*self.signatures, *(file for path in self.listed for file in _files(path))} - {*self.approved, *spared}
        return [f"{path} was moved or removed while the command ran. Tell the user." for path in gone] + [
            f"{file} is protected, but changed while the command ran. {self._put_back(file)}"
            for file in sorted(files)
            if not file.startswith(gone) and not file.endswith(_SAMPLE_HOOK) and self._has_changed(file)
        ]

    def _has_changed(self, file: str) -> bool:
        if file in self.settings and (now := _copy(file) if os.path.lexists(file) else _NOTHING):
            return not run_nothing({*now[0].splitlines()} - {*self.copies.get(file, _NOTHING)[0].splitlines()})
        if file in self.copies:
            return _copy(file) != self.copies[file]
        return _signature(file) != self.signatures.get(file)

    def _put_back(self, file: str) -> str:
        """We are outside the sandbox, so nothing is written through a link that the command may have made."""
        copy, folder = self.copies.get(file), os.path.dirname(file)
        is_data = any(is_within(file, path) for path in self.data)
        if os.path.realpath(folder) != folder or (not copy and (is_data or file in self.signatures)):
            return "It was left as it is. Tell the user."
        kept = ""
        try:
            if os.path.lexists(file):
                aside = place_to_keep(file, self.state)
                if is_data and copy:
                    write_file(aside, *copy)
                    return f"Its earlier text is kept as {aside}. Tell the user."
                kept = f", and the changed file is kept as {shutil.move(file, aside)}"
            if copy:
                write_file(Path(file), *copy)
        except OSError as error:
            return f"It could not be put back ({error.strerror}){kept}. Tell the user."
        return f"That was undone{kept}."


def _signature(file: str) -> tuple[int, ...] | None:
    return astuple(signature) if (signature := signature_of(file)) else None


def take_snapshot(paths: list[str], data: list[str], git: list[str], approved: list[str], state: str) -> Snapshot:
    """`git` are the folders of the repositories in which it may work."""
    settings = [f"{folder}/{name}" for folder in git for name in SETTINGS_FILES]
    repositories = [path for path in paths if path.endswith(".git") and os.path.isdir(path)]
    snapshot = Snapshot(data, settings, approved, state, repositories, [], {}, {})
    for path in (*paths, *settings):
        for part in [f"{path}/{name}" for name in _RUN_BY_GIT] if path in repositories else [path]:
            files = _files(part)
            snapshot.listed.extend([part] if len(files) < _MAX_LISTED else [])
            snapshot.signatures.update((file, _signature(file)) for file in files)
            copied = (file for file in files[:_MAX_COPIED] if not file.endswith(_SAMPLE_HOOK))
            snapshot.copies.update((file, copy) for file in copied if (copy := _copy(file)))
    return snapshot


def _files(path: str) -> list[str]:
    return files_in(path, _MAX_LISTED)


def _copy(file: str) -> _Copy | None:
    """None if it is large, or is reached through a link."""
    if os.path.realpath(file) == file and os.path.isfile(file):
        with contextlib.suppress(OSError), open(file, "rb") as opened:
            if (status := os.fstat(opened.fileno())).st_size <= _MAX_BYTES:
                return opened.read(), stat.S_IMODE(status.st_mode)
    return None
