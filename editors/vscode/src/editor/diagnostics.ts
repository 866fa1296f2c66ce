/** What VS Code's other extensions report, for the model. */

import * as vscode from "vscode";
import type { Diagnostic } from "vscode-languageclient";
import type { FileDiagnostics } from "../protocol";
import type { Server } from "../server/server";

export function diagnosticsOf(server: Server, uri: vscode.Uri): Diagnostic[] {
  return vscode.languages
    .getDiagnostics(uri)
    .filter(({ severity }) => severity <= vscode.DiagnosticSeverity.Warning)
    .map((diagnostic) => server.running.code2ProtocolConverter.asDiagnostic(diagnostic));
}

export function editorDiagnostics(server: Server): FileDiagnostics[] {
  return vscode.languages
    .getDiagnostics()
    .filter(([uri]) => uri.scheme === "file" && vscode.workspace.getWorkspaceFolder(uri))
    .map(([uri]) => ({ uri: uri.toString(), diagnostics: diagnosticsOf(server, uri) }))
    .filter(({ diagnostics }) => diagnostics.length);
}
