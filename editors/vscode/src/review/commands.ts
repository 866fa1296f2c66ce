import * as vscode from "vscode";
import type { Commands } from "../commands";
import type { InlinePrompt } from "../editor/inline-prompt";
import { inert } from "../notices";
import type { ReviewScope } from "../protocol";
import type { Server } from "../server/server";
import { goToHunk, hunkAtCursor, showLine } from "./navigation";
import type { Originals } from "./originals";
import { rangeOf, type Review } from "./review";

const RESULT_MILLISECONDS = 5000;
const COMMENT_HINT = "What should be different?";

export function reviewCommands(server: Server, review: Review, originals: Originals, prompt: InlinePrompt): Commands {
  function lookUp({ uri, hunkId }: ReviewScope) {
    const file = uri ? review.of(vscode.Uri.parse(uri)) : undefined;
    return { file, hunk: file?.hunks.find(({ id }) => id === hunkId) };
  }

  /** A button in an editor's title names its file. A key or the palette means the active one. */
  function fileScope(uri = vscode.window.activeTextEditor?.document.uri): ReviewScope {
    const file = review.of(uri);
    if (!file) throw new Error("This file has no changes to review.");
    return { uri: file.uri };
  }

  async function settle(verdict: "accept" | "reject", scope: ReviewScope): Promise<void> {
    const { text } = await server.request(`agent/review/${verdict}`, scope);
    if (review.holds(scope)) void vscode.window.showWarningMessage(inert(text));
    else vscode.window.setStatusBarMessage(inert(text), RESULT_MILLISECONDS);
  }

  async function comment(scope: ReviewScope): Promise<void> {
    const send = (text: string) => server.request("agent/review/comment", { ...scope, text });
    const [{ file, hunk }, editor] = [lookUp(scope), vscode.window.activeTextEditor];
    if (hunk && editor && review.of(editor.document.uri) === file) {
      return prompt.open(editor, rangeOf(hunk, editor.document), COMMENT_HINT, send);
    }
    const text = await vscode.window.showInputBox({ title: "Comment on these changes", placeHolder: COMMENT_HINT });
    if (text?.trim()) await send(text);
  }

  async function compare(scope: ReviewScope): Promise<void> {
    const { file, hunk } = lookUp(scope);
    if (file) await originals.compare(file, hunk?.line);
  }

  async function showChange(scope: ReviewScope): Promise<void> {
    const { file } = lookUp(scope);
    if (file) await (file.state === "deleted" ? originals.compare(file) : showLine(file.uri, file.hunks[0]?.line ?? 0));
  }

  return {
    accept: (scope: ReviewScope) => settle("accept", scope),
    reject: (scope: ReviewScope) => settle("reject", scope),
    comment,
    compare,
    showChange,
    acceptHunk: () => settle("accept", hunkAtCursor(review)),
    rejectHunk: () => settle("reject", hunkAtCursor(review)),
    commentOnHunk: () => comment(hunkAtCursor(review)),
    acceptFile: (uri?: vscode.Uri) => settle("accept", fileScope(uri)),
    rejectFile: (uri?: vscode.Uri) => settle("reject", fileScope(uri)),
    commentOnFile: () => comment(fileScope()),
    compareFile: (uri?: vscode.Uri) => compare(fileScope(uri)),
    acceptAll: () => settle("accept", {}),
    rejectAll: () => settle("reject", {}),
    compareAll: () => originals.compareAll(),
    nextHunk: () => goToHunk(review, 1),
    previousHunk: () => goToHunk(review, -1),
  };
}
