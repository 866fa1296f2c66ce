/** VS Code refuses to save a buffer whose file has changed since it was read. These keep the user out of that conflict. */

import * as vscode from "vscode";
import { TextDocumentEdit, type WorkspaceEdit } from "vscode-languageclient/node";

const RELOAD_MILLISECONDS = 1500;

/** A buffer that is past the version holds the user's typing, which is theirs to save. */
export async function save({ uri, version }: { uri: string; version: number }): Promise<{ saved: boolean }> {
  const document = documentAt(uri);
  if (!document) return { saved: false };
  const alreadyWritten = document.isDirty && (await matchesFile(document));
  return { saved: document.version === version && !alreadyWritten && (!document.isDirty || (await document.save())) };
}

/** VS Code reloads a clean buffer shortly after a command changes its file, unless an edit gets there first. */
export async function awaitReloads({ documentChanges = [] }: WorkspaceEdit): Promise<void> {
  for (const { textDocument } of documentChanges.filter((change) => TextDocumentEdit.is(change))) {
    const document = documentAt(textDocument.uri);
    if (!document || document.isDirty || (await matchesFile(document)) !== false) continue;
    if (document.version === textDocument.version) await nextChange(document);
  }
}

function documentAt(uri: string): vscode.TextDocument | undefined {
  return vscode.workspace.textDocuments.find((document) => document.uri.toString() === uri);
}

/** Undefined if the file cannot be read. */
async function matchesFile(document: vscode.TextDocument): Promise<boolean | undefined> {
  const plain = (text: string) => text.replace(/\r\n?/g, "\n");
  try {
    const bytes = await vscode.workspace.fs.readFile(document.uri);
    // Each edit waits for this, and VS Code's decoder takes a trip to the window and back.
    const { encoding } = document;
    const text = encoding.startsWith("utf8")
      ? new TextDecoder().decode(bytes)
      : await vscode.workspace.decode(bytes, { encoding });
    return plain(text) === plain(document.getText());
  } catch {
    return undefined;
  }
}

async function nextChange(document: vscode.TextDocument): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<void>();
  const timer = setTimeout(resolve, RELOAD_MILLISECONDS);
  const listener = vscode.workspace.onDidChangeTextDocument((change) => change.document === document && resolve());
  await promise;
  clearTimeout(timer);
  listener.dispose();
}
