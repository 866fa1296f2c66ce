/** A label in the editor while the agent writes an edit to that file, works on a request made there, or waits. */

import * as vscode from "vscode";
import type { Questions } from "../chat/questions";
import { counts, type Activity } from "./activity";

export class LiveProgress {
  private readonly label = vscode.window.createTextEditorDecorationType({
    after: { margin: "0 0 0 2em", fontStyle: "italic", color: new vscode.ThemeColor("textLink.foreground") },
  });
  /** Where each turn was asked for, if that was in an editor. */
  private readonly origins = new Map<string, vscode.Location>();

  constructor(
    private readonly activity: Activity,
    private readonly questions: Questions,
  ) {
    for (const part of [activity, questions]) part.changed.event(() => this.draw());
  }

  startedAt(turnId: string, origin: vscode.Location): void {
    this.origins.set(turnId, origin);
    this.draw();
  }

  draw(): void {
    for (const editor of vscode.window.visibleTextEditors) editor.setDecorations(this.label, this.labelsOf(editor));
  }

  dispose(): void {
    this.label.dispose();
  }

  private labelsOf(editor: vscode.TextEditor): vscode.DecorationOptions[] {
    const { document, selection, visibleRanges } = editor;
    const [turnId, doing] =
      [...this.activity.turns].find(([id]) => this.origins.get(id)?.uri.toString() === document.uri.toString()) ?? [];
    const patch = this.activity.patchOf(document.uri);
    // Zen mode and Do Not Disturb hide every other sign of a question.
    const waiting = editor === vscode.window.activeTextEditor && "waiting for your answer in the chat";
    const text = this.questions.current ? waiting : patch ? `editing ${counts(patch)}` : doing?.text;
    if (!text) return [];
    const wanted = this.origins.get(turnId ?? "")?.range.start ?? selection.active;
    const top = visibleRanges[0];
    const onScreen = !top || visibleRanges.some((range) => range.contains(wanted));
    const line = onScreen ? wanted.line : (top.start.line + top.end.line) >> 1;
    const end = document.validatePosition(new vscode.Position(line, Number.MAX_SAFE_INTEGER));
    return [{ range: new vscode.Range(end, end), renderOptions: { after: { contentText: `✦ lsp-agent: ${text}` } } }];
  }
}
