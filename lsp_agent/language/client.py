"""Whom the servers talk to, and what they are told about it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from lsp_agent.language.spec import ServerSpec, merged
from lsp_agent.language.tokens import LEGEND
from lsp_agent.system.wire import METHOD_NOT_FOUND, Json, RpcError
from lsp_agent.text.document import Encoding

if TYPE_CHECKING:
    from lsp_agent.language.server import LanguageServer

# What the agent needs of every server, whatever the editor can show.
_OUR_NEEDS = {
    "textDocument": {
        "synchronization": {"didSave": True, "willSave": False, "willSaveWaitUntil": False},
        "diagnostic": {"relatedDocumentSupport": False},
        "publishDiagnostics": {"versionSupport": True, "dataSupport": True},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
        "codeAction": {
            "codeActionLiteralSupport": {"codeActionKind": {"valueSet": ["quickfix", "refactor", "source"]}},
            "dataSupport": True,
            "isPreferredSupport": True,
        },
        "callHierarchy": {},
        "implementation": {},
    },
    "workspace": {
        "applyEdit": True,
        "workspaceEdit": {
            "documentChanges": True,
            "resourceOperations": ["create", "rename", "delete"],
            "snippetEditSupport": False,
        },
        "configuration": True,
        "workspaceFolders": True,
        "didChangeWatchedFiles": {"dynamicRegistration": True, "relativePatternSupport": True},
        "diagnostics": {"refreshSupport": True},
    },
    "window": {"workDoneProgress": True},
    "experimental": {"serverStatusNotification": True},
}


class Client:
    """Nobody, as in a headless run. An editor's front end overrides this."""

    encoding: Encoding = "utf-16"
    capabilities: Mapping[str, Json] = {}
    folders: Sequence[Path] = ()
    """Workspace folders beyond the first."""
    settings: Mapping[str, Json] = {}
    """What the editor last pushed, for the servers."""

    async def configuration(self, items: list[Json]) -> list[Json]:
        return [None] * len(items)

    def relay(self, server: "LanguageServer", method: str, params: Json, is_request: bool) -> Json:
        """Take a message that a server meant for the editor."""
        if method == "workspace/applyEdit":
            return {"applied": False, "failureReason": "There is no editor."}
        if is_request and not method.startswith(("window/", "client/")) and not method.endswith("/refresh"):
            raise RpcError(f"Method not found: {method}", METHOD_NOT_FOUND)
        return None

    def child_capabilities(self, spec: ServerSpec) -> Json:
        """The editor's own, so that answers suit it. All is static, since the editor was told all at the start."""
        editors = _static({name: part for name, part in self.capabilities.items() if name != "notebookDocument"})
        # Where both give a list, the editor's is the fuller.
        capabilities = merged(_OUR_NEEDS, editors, _without_lists(_OUR_NEEDS))
        capabilities["general"] = {
            **editors.get("general", {}),
            "positionEncodings": list(dict.fromkeys([self.encoding, "utf-16"])),
        }
        # Given the choice, ty registers late too, and until then would seem not to cover the project.
        capabilities = merged(
            capabilities, {"textDocument": {"diagnostic": {"dynamicRegistration": spec.registers_pull}}}
        )
        if tokens := capabilities["textDocument"].get("semanticTokens"):
            tokens |= {**LEGEND, "requests": {"full": True, "range": True}}
        return capabilities


def _static(value: Json) -> Json:
    if not isinstance(value, dict):
        return value
    return {key: _static(part) for key, part in value.items() if key != "dynamicRegistration"}


def _without_lists(value: Json) -> Json:
    if not isinstance(value, dict):
        return value
    return {key: _without_lists(part) for key, part in value.items() if not isinstance(part, list)}
