import * as vscode from "vscode";
import type { ReviewScope } from "../protocol";
import { rangeOf, type Review } from "./review";

export function hunkAtCursor(review: Review): ReviewScope {
  const editor = vscode.window.activeTextEditor;
  const file = review.of(editor?.document.uri);
  const hunk = editor && file?.hunks.find((each) => rangeOf(each, editor.document).contains(editor.selection.active));
  if (!file || !hunk) throw new Error("The cursor is not in one of the agent's changes.");
  return { uri: file.uri, hunkId: hunk.id };
}

/** On through the other files, and round to the start. */
export async function goToHunk(review: Review, direction: 1 | -1): Promise<void> {
  const editor = vscode.window.activeTextEditor;
  const files = review.files.filter(({ state }) => state !== "deleted");
  const here = review.of(editor?.document.uri);
  const hunks = direction > 0 ? here?.hunks : here?.hunks.toReversed();
  const near =
    editor &&
    hunks?.find((hunk) => direction * (rangeOf(hunk, editor.document).start.line - editor.selection.active.line) > 0);
  const file = near ? here : files.at(here ? (files.indexOf(here) + direction) % files.length : 0);
  const hunk = near ?? file?.hunks.at(direction > 0 ? 0 : -1);
  if (file && hunk) await showLine(file.uri, hunk.line);
}

export function showLine(uri: string, line: number): Thenable<vscode.TextEditor> {
  return vscode.window.showTextDocument(vscode.Uri.parse(uri), { selection: new vscode.Range(line, 0, line, 0) });
}
