/** The code that goes along with a message. */

import * as path from "node:path";
import * as vscode from "vscode";
import type { Attachment } from "../chat/bridge";

/** The file's selection if it has one, or else all of it. */
export function attachmentOf(uri: vscode.Uri): Attachment {
  const editor = vscode.window.activeTextEditor;
  const whole = { uri: uri.toString(), label: path.basename(uri.fsPath) };
  if (editor?.document.uri.toString() !== whole.uri || editor.selection.isEmpty) return whole;
  const { start, end } = editor.selection;
  const [first, last] = [start.line + 1, end.line + Math.sign(end.character)];
  return { ...whole, range: plain(start, end), label: `${whole.label}:${first}${last > first ? `-${last}` : ""}` };
}

/** The selection, or else the lines on screen. Only the project's files go along unasked. */
export function attachmentInView(): Attachment | undefined {
  const editor = vscode.window.activeTextEditor;
  if (editor?.document.uri.scheme !== "file" || vscode.workspace.getWorkspaceFolder(editor.document.uri)?.index !== 0) {
    return undefined;
  }
  const [top, bottom] = [editor.visibleRanges.at(0), editor.visibleRanges.at(-1)];
  return { range: top && bottom && plain(top.start, bottom.end), ...attachmentOf(editor.document.uri) };
}

function plain(start: vscode.Position, end: vscode.Position): Attachment["range"] {
  return { start: { line: start.line, character: start.character }, end: { line: end.line, character: end.character } };
}
