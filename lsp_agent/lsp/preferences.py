"""The settings in force for an editor. They are read again before each message, so a correction needs no restart."""

import asyncio
import contextlib

from lsp_agent.config.files import PROJECT_SETTINGS
from lsp_agent.config.layers import Configuration, load_configuration
from lsp_agent.config.settings import Settings, SettingsError
from lsp_agent.config.trust import trust_record
from lsp_agent.lsp.editor import EditorLink
from lsp_agent.system.files import signature_of
from lsp_agent.system.paths import settings_folder
from lsp_agent.system.wire import Json, RpcError, dig

SECTION = "lsp-agent"
_ANSWER_SECONDS = 10


class Preferences:
    def __init__(self, editor: EditorLink, initialization_options: Json) -> None:
        self._editor = editor
        self._options, self._section = _table(initialization_options), dict[str, Json]()
        self._shown: set[str] = set()
        self._fetching: asyncio.Task[None] | None = None
        self._read_from: object = None
        self.settings = Settings()
        """The last that were valid."""

    def reload(self) -> Configuration:
        sources = self._sources()
        configuration = load_configuration(self._editor.workspace.root, editor=self._options | self._section)
        self.settings, self._read_from = configuration.settings, sources
        return configuration

    def current(self) -> Settings:
        """No file is read unless something has changed."""
        return self.settings if self._sources() == self._read_from else self.reload().settings

    def _sources(self) -> object:
        root = self._editor.workspace.root
        files = settings_folder() / "config.toml", root / PROJECT_SETTINGS, trust_record(root)
        return self._section, *map(signature_of, files)

    async def fetched(self) -> None:
        """Raises SettingsError rather than fall back, which could send code to a provider that was not chosen."""
        if self._fetching and (await asyncio.wait([self._fetching], timeout=_ANSWER_SECONDS))[1]:
            raise SettingsError(f"The editor has not answered the request for its `{SECTION}` settings.")

    def fetch(self, pushed: Json) -> "asyncio.Task[None]":
        """Take the editor's section, as it pushed it or by asking. The very next message already waits for it."""
        self._fetching = asyncio.create_task(self._fetch(_table(dig(pushed, SECTION))))
        return self._fetching

    async def _fetch(self, pushed: dict[str, Json]) -> None:
        if pushed:
            self._section = pushed
        elif self._editor.can("workspace.configuration"):
            item = {"section": SECTION, "scopeUri": self._editor.uri_of(self._editor.workspace.root)}
            with contextlib.suppress(RpcError):
                answer = await self._editor.connection.call("workspace/configuration", {"items": [item]})
                self._section = _table(answer[0] if isinstance(answer, list) and answer else None)

    def warn_once(self, problem: str | SettingsError) -> None:
        if str(problem) not in self._shown:
            self._shown.add(str(problem))
            self._editor.show("warning", f"lsp-agent: {problem}")


def _table(value: Json) -> dict[str, Json]:
    """Helix sends its one `config` table both ways, so the section may be inside the options."""
    table = value if isinstance(value, dict) else {}  # Lua's empty table arrives as a list.
    return _table(table[SECTION]) if SECTION in table else table
