"""The requests that are proxied: what each needs of a server, and how several servers' answers become one."""

from typing import Literal, NamedTuple

from lsp_agent.language.tokens import LEGEND
from lsp_agent.system.wire import Json


class Feature(NamedTuple):
    capability: str
    merge: Literal["first", "all", "one"] = "first"
    """The first answer that says anything; all of them joined; or only the first capable server is asked."""
    returns: bool = False
    """Its items come back in a later request, so each is marked with the server that made it."""
    nothing: Json = None
    """The answer when no server has the feature."""
    triggers: tuple[str, ...] = ()
    """The fields of the capability that list the characters for which the server wants to be asked."""


_SIGNATURE_TRIGGERS = ("triggerCharacters", "retriggerCharacters")
FEATURES = {
    "textDocument/completion": Feature("completionProvider", "all", triggers=("triggerCharacters",)),
    "textDocument/signatureHelp": Feature("signatureHelpProvider", triggers=_SIGNATURE_TRIGGERS),
    "textDocument/hover": Feature("hoverProvider"),
    "textDocument/declaration": Feature("declarationProvider"),
    "textDocument/definition": Feature("definitionProvider"),
    "textDocument/typeDefinition": Feature("typeDefinitionProvider"),
    "textDocument/implementation": Feature("implementationProvider"),
    "textDocument/references": Feature("referencesProvider"),
    "textDocument/documentHighlight": Feature("documentHighlightProvider"),
    "textDocument/documentSymbol": Feature("documentSymbolProvider"),
    "textDocument/codeAction": Feature("codeActionProvider", "all", returns=True),
    "textDocument/codeLens": Feature("codeLensProvider", "all", returns=True),
    "textDocument/documentLink": Feature("documentLinkProvider", "all", returns=True),
    "textDocument/inlayHint": Feature("inlayHintProvider", "all", returns=True),
    "textDocument/inlineValue": Feature("inlineValueProvider", "all"),
    "textDocument/documentColor": Feature("colorProvider", "all", nothing=()),
    "textDocument/colorPresentation": Feature("colorProvider", nothing=()),
    "textDocument/formatting": Feature("documentFormattingProvider", "one"),
    "textDocument/rangeFormatting": Feature("documentRangeFormattingProvider", "one"),
    "textDocument/onTypeFormatting": Feature(
        "documentOnTypeFormattingProvider", "one", triggers=("firstTriggerCharacter", "moreTriggerCharacter")
    ),
    "textDocument/prepareRename": Feature("renameProvider.prepareProvider", "one"),
    "textDocument/rename": Feature("renameProvider", "one"),
    "textDocument/foldingRange": Feature("foldingRangeProvider"),
    "textDocument/selectionRange": Feature("selectionRangeProvider"),
    "textDocument/linkedEditingRange": Feature("linkedEditingRangeProvider"),
    "textDocument/moniker": Feature("monikerProvider"),
    "textDocument/semanticTokens/full": Feature("semanticTokensProvider.full", "one"),
    "textDocument/semanticTokens/range": Feature("semanticTokensProvider.range", "one"),
    "textDocument/prepareCallHierarchy": Feature("callHierarchyProvider", returns=True),
    "textDocument/prepareTypeHierarchy": Feature("typeHierarchyProvider", returns=True),
    "workspace/symbol": Feature("workspaceSymbolProvider", "all", returns=True),
    "workspace/willCreateFiles": Feature("workspace.fileOperations.willCreate", "all"),
    "workspace/willRenameFiles": Feature("workspace.fileOperations.willRename", "all"),
    "workspace/willDeleteFiles": Feature("workspace.fileOperations.willDelete", "all"),
}

# These carry an item from an earlier answer, and go to the server that made it.
FOLLOW_UPS = {
    "completionItem/resolve": "completionProvider.resolveProvider",
    "codeAction/resolve": "codeActionProvider.resolveProvider",
    "codeLens/resolve": "codeLensProvider.resolveProvider",
    "documentLink/resolve": "documentLinkProvider.resolveProvider",
    "inlayHint/resolve": "inlayHintProvider.resolveProvider",
    "workspaceSymbol/resolve": "workspaceSymbolProvider.resolveProvider",
    "callHierarchy/incomingCalls": "callHierarchyProvider",
    "callHierarchy/outgoingCalls": "callHierarchyProvider",
    "typeHierarchy/supertypes": "typeHierarchyProvider",
    "typeHierarchy/subtypes": "typeHierarchyProvider",
}

FILE_NOTIFICATIONS = {
    "workspace/didCreateFiles": "workspace.fileOperations.didCreate",
    "workspace/didRenameFiles": "workspace.fileOperations.didRename",
    "workspace/didDeleteFiles": "workspace.fileOperations.didDelete",
}


def offered_capabilities() -> dict[str, Json]:
    """All that any server may turn out to do, since none has started and Helix registers nothing later."""
    resolving = {"resolveProvider": True}
    any_file = {"filters": [{"scheme": "file", "pattern": {"glob": "**/*"}}]}
    operations = [method for method in (*FEATURES, *FILE_NOTIFICATIONS) if method.endswith("Files")]
    return {
        **{feature.capability: True for feature in FEATURES.values() if "." not in feature.capability},
        **{capability.partition(".")[0]: resolving for capability in FOLLOW_UPS.values() if "." in capability},
        "completionProvider": resolving | {"triggerCharacters": list(".:>\"'`/@<#(*[")},
        "signatureHelpProvider": {"triggerCharacters": list("(,<{"), "retriggerCharacters": list(")>}")},
        "documentOnTypeFormattingProvider": {"firstTriggerCharacter": "\n", "moreTriggerCharacter": list("{};.=<>(|+")},
        "renameProvider": {"prepareProvider": True},
        # Deltas are left out: they are edits to numbers that we have rewritten.
        "semanticTokensProvider": {"legend": LEGEND, "full": True, "range": True},
        "workspace": {
            "fileOperations": {
                method.removeprefix("workspace/").removesuffix("Files"): any_file for method in operations
            }
        },
    }
