"""Bounded, evictable data on disk."""

from pathlib import Path
from typing import Any

import diskcache
from diskcache.core import MODE_PICKLE


class _NoPickle(diskcache.Disk):  # type: ignore[misc]
    """Loading a pickle runs code, and anything that can write to the folder could plant one."""

    def fetch(self, mode: int, filename: str, value: Any, read: bool) -> Any:
        if mode == MODE_PICKLE:
            raise OSError("pickled values are refused")
        return super().fetch(mode, filename, value, read)

    def get(self, key: Any, raw: bool) -> Any:
        if not raw:
            raise OSError("pickled keys are refused")
        return super().get(key, raw)


def open_cache(folder: Path, size_limit: int) -> diskcache.Cache:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return diskcache.Cache(str(folder), disk=_NoPickle, size_limit=size_limit)
