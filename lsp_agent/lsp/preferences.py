"""The settings in force for an editor. They are read again before each message, so a correction needs no restart."""

import asyncio
import contextlib

from lsp_agent.config.layers import load_configuration
from lsp_agent.config.settings import Settings, SettingsError
from lsp_agent.lsp.editor import EditorLink
from lsp_agent.system.wire import Json, RpcError, dig

_SECTION = "lsp-agent"
_ANSWER_SECONDS = 3


class Preferences:
    def __init__(self, editor: EditorLink, initialization_options: Json) -> None:
        self._editor = editor
        self._options, self._section = _table(initialization_options), dict[str, Json]()
        self._shown: set[str] = set()
        self.settings = Settings()
        """The last that were valid."""

    def reload(self) -> Settings:
        """Raises SettingsError. Falling back to defaults could send code to a provider that was not chosen."""
        configuration = load_configuration(self._editor.workspace.root, editor=self._options | self._section)
        for warning in configuration.warnings:
            self.warn_once(warning)
        if configuration.settings != self.settings:
            self.settings = configuration.settings
        return self.settings

    async def fetch(self, pushed: Json = None) -> None:
        """Take the editor's `lsp-agent` section, as it pushed it or by asking."""
        if section := _table(dig(pushed, _SECTION)):
            self._section = section
        elif self._editor.can("workspace.configuration"):
            item = {"section": _SECTION, "scopeUri": self._editor.uri_of(self._editor.workspace.root)}
            with contextlib.suppress(RpcError, TimeoutError):
                async with asyncio.timeout(_ANSWER_SECONDS):
                    answer = await self._editor.connection.call("workspace/configuration", {"items": [item]})
                self._section = _table(answer[0] if isinstance(answer, list) and answer else None)

    def warn_once(self, problem: str | SettingsError) -> None:
        if str(problem) not in self._shown:
            self._shown.add(str(problem))
            self._editor.show("warning", f"lsp-agent: {problem}")


def _table(value: Json) -> dict[str, Json]:
    """Helix sends its one `config` table both ways, so the section may be inside the options."""
    table = value if isinstance(value, dict) else {}  # Lua's empty table arrives as a list.
    return _table(table[_SECTION]) if _SECTION in table else table
