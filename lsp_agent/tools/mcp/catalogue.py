"""What a server offers. It is kept on disk, so that a server is started only to be used."""

import contextlib
import hashlib
import sqlite3
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from lsp_agent.extensions.mcp import Declared, plain_name
from lsp_agent.models.messages import ToolSchema

_CACHE_BYTES = 64 << 20
_CACHE_SECONDS = 7 * 24 * 3600


class Prompt(Struct, frozen=True):
    name: str
    description: str
    arguments: dict[str, bool]
    """Whether each is required."""


class Catalogue(Struct, frozen=True):
    """Its tools and prompts have the server's own names."""

    tools: list[ToolSchema] = []
    prompts: list[Prompt] = []
    has_resources: bool = False
    instructions: str = ""


def public_names(server: str, names: Iterable[str]) -> dict[str, str]:
    """The server's own names, by those that models and rules use. Of `a.b` and `a_b`, the first gets a suffix."""
    public: dict[str, str] = {}
    for name in sorted(dict.fromkeys(names), key=lambda name: plain_name(name) != name):
        usual = f"mcp__{server}__{plain_name(name)}"
        public[f"{usual}_{_digest(name.encode(errors='replace'))[:6]}" if usual in public else usual] = name
    return public


class Catalogues:
    """A cache that cannot be read or written only means that servers are asked."""

    def __init__(self, folder: Path, root: Path) -> None:
        self._folder, self._root = folder, root

    @cached_property
    def _cache(self) -> Any:
        from lsp_agent.system.cache import open_cache

        return open_cache(self._folder, _CACHE_BYTES)

    def get(self, server: Declared) -> Catalogue | None:
        with contextlib.suppress(OSError, sqlite3.Error, msgspec.DecodeError):
            return msgspec.json.decode(self._cache.get(self._key(server), b""), type=Catalogue)
        return None

    def set(self, server: Declared, catalogue: Catalogue) -> None:
        with contextlib.suppress(OSError, sqlite3.Error):
            self._cache.set(self._key(server), msgspec.json.encode(catalogue), expire=_CACHE_SECONDS)

    def close(self) -> None:
        if "_cache" in vars(self):
            self._cache.close()

    def _key(self, server: Declared) -> str:
        """One command may be different programs in different projects."""
        return _digest(ascii((server.entry, self._root if server.trusted else None)).encode())


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
