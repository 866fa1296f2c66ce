"""For a backend that cannot protect paths inside a writable folder: put them back afterwards.

The user may have made the change. So what is replaced is kept, and a file that runs nothing is put back only if it
has gone.
"""

import contextlib
import os
import shutil
import stat
import tempfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lsp_agent.guard.sandbox.layout import files_in, is_within
from lsp_agent.system.files import write_file

_MAX_BYTES = 1 << 20
# The rest of a repository is large, and runs nothing.
_RUN_BY_GIT = ("config", "config.worktree", "commondir", "hooks")


class _Copy(NamedTuple):
    place: str
    """Where it really is, which differs if a link is put on the way."""
    data: bytes
    mode: int


_Taken = tuple[list[str], dict[str, tuple[str, bytes, int]]]


class Snapshot:
    def __init__(
        self,
        paths: Sequence[str],
        data: Collection[str],
        approved: Collection[str],
        state: str,
        taken: _Taken | None = None,
    ) -> None:
        """`data` are those of the paths that run nothing."""
        self._paths, self._data, self._approved, self._state = paths, data, approved, state
        self._repositories = (
            taken[0] if taken else [path for path in paths if path.endswith(".git") and os.path.isdir(path)]
        )
        self._copies = {file: _Copy(*copy) for file, copy in (taken[1].items() if taken else self._read())}

    @property
    def saved(self) -> tuple[Any, ...]:
        """Plain values, from which another process can make the same snapshot."""
        copies = {file: (*copy,) for file, copy in self._copies.items()}
        return self._paths, self._data, self._approved, self._state, (self._repositories, copies)

    def restore(self) -> list[str]:
        gone = tuple(f"{path}/" for path in self._repositories if not os.path.isdir(path))
        now = dict(self._read())
        changed = sorted(file for file in self._copies.keys() | now.keys() if self._copies.get(file) != now.get(file))
        return [f"{path} was moved or removed while the command ran. Tell the user." for path in gone] + [
            f"{file} is protected, but changed while the command ran. {self._put_back(file)}"
            for file in changed
            if not file.startswith(gone)
        ]

    def _read(self) -> Iterator[tuple[str, _Copy]]:
        for path in self._paths:
            for part in [f"{path}/{name}" for name in _RUN_BY_GIT] if path in self._repositories else [path]:
                for file in files_in(part):
                    if file not in self._approved and not file.endswith(".sample"):
                        with contextlib.suppress(OSError), open(file, "rb") as opened:
                            mode = stat.S_IMODE(os.fstat(opened.fileno()).st_mode)
                            yield file, _Copy(os.path.realpath(file), opened.read(_MAX_BYTES), mode)

    def _put_back(self, file: str) -> str:
        """We are outside the sandbox, so nothing is written through a link that the command may have made."""
        copy, folder = self._copies.get(file), os.path.dirname(file)
        is_data = any(is_within(file, path) for path in self._data)
        unsafe = os.path.realpath(folder) != folder or (copy and (copy.place != file or len(copy.data) == _MAX_BYTES))
        if unsafe or (is_data and not copy):
            return "It was left as it is. Tell the user."
        kept = ""
        try:
            if os.path.lexists(file):
                os.makedirs(self._state, 0o700, exist_ok=True)
                aside = Path(tempfile.mkdtemp(prefix="kept-", dir=self._state), os.path.basename(file))
                if is_data and copy:
                    write_file(aside, copy.data, copy.mode)
                    return f"Its earlier text is kept as {aside}. Tell the user."
                kept = f", and the changed file is kept as {shutil.move(file, aside)}"
            if copy:
                write_file(Path(file), copy.data, copy.mode)
        except OSError as error:
            return f"It could not be put back ({error.strerror}){kept}. Tell the user."
        return f"That was undone{kept}."
