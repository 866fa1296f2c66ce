"""A backend can open only a file that exists, so an approved target is made empty, and removed if it goes unused."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

_UNUSED = 0
"""A modification time that no write leaves."""


class Placeholders:
    def __init__(self) -> None:
        self._folders: dict[Path, list[Path]] = {}
        """Those made for each file, innermost first."""

    def make(self, targets: Iterable[Path]) -> list[Path]:
        made = []
        for file in targets:
            with contextlib.suppress(OSError):
                folders = [folder for folder in file.parents if not folder.exists()]
                file.parent.mkdir(parents=True, exist_ok=True)
                file.touch(exist_ok=False)
                os.utime(file, (_UNUSED, _UNUSED))
                self._folders[file] = folders
                made.append(file)
        return made

    def clear(self, files: Iterable[Path] | None = None) -> None:
        for file in list(self._folders) if files is None else files:
            folders = self._folders.pop(file, [])
            with contextlib.suppress(OSError):
                if (status := file.stat()).st_mtime == _UNUSED and not status.st_size:
                    file.unlink()
                    for folder in folders:
                        folder.rmdir()
