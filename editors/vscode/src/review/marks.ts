/** The hunks, coloured in the editor. An extension cannot add lines, so old text goes beside the new and in a hover. */

import * as vscode from "vscode";
import type { Hunk } from "../protocol";
import { rangeOf, type Review } from "./review";

const LONGEST_OLD_TEXT = 120;
const colour = (id: string) => new vscode.ThemeColor(id);

export class Marks {
  private readonly added = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: colour("diffEditor.insertedLineBackground"),
    // High-contrast themes have no such background.
    borderColor: colour("editorGutter.addedBackground"),
    borderStyle: "solid",
    borderWidth: "0 0 0 2px",
    overviewRulerColor: colour("editorOverviewRuler.addedForeground"),
    overviewRulerLane: vscode.OverviewRulerLane.Full,
  });
  private readonly deleted = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    borderColor: colour("editorGutter.deletedBackground"),
    borderStyle: "solid",
    borderWidth: "2px 0 0 0",
    overviewRulerColor: colour("editorOverviewRuler.deletedForeground"),
    overviewRulerLane: vscode.OverviewRulerLane.Full,
  });
  private readonly oldText = vscode.window.createTextEditorDecorationType({
    after: {
      margin: "0 0 0 2em",
      color: colour("descriptionForeground"),
      backgroundColor: colour("diffEditor.removedTextBackground"),
      fontStyle: "italic",
    },
  });

  constructor(private readonly review: Review) {
    review.changed.event(() => this.draw());
  }

  draw(): void {
    for (const editor of vscode.window.visibleTextEditors) {
      const { document } = editor;
      // One without a column is part of a diff or a peek, which has colours of its own.
      const hunks = (editor.viewColumn && this.review.of(document.uri)?.hunks) || [];
      const mark = (hunk: Hunk) => ({ range: rangeOf(hunk, document), hoverMessage: removedLines(hunk) });
      editor.setDecorations(this.added, hunks.filter((hunk) => hunk.count).map(mark));
      editor.setDecorations(this.deleted, hunks.filter((hunk) => !hunk.count).map(mark));
      editor.setDecorations(
        this.oldText,
        hunks.flatMap((hunk) => besideNewLines(hunk, document)),
      );
    }
  }

  dispose(): void {
    for (const type of [this.added, this.deleted, this.oldText]) type.dispose();
  }
}

function removedLines({ removed }: Hunk): vscode.MarkdownString | undefined {
  if (!removed.length) return undefined;
  // No line can close the fence, as each starts with a minus.
  const lines = removed.map((line) => `-${line.replaceAll("\r", "")}`);
  return new vscode.MarkdownString(["```diff", ...lines, "```"].join("\n"));
}

/** One old line beside each new one. The last counts those that found no place. */
function besideNewLines(hunk: Hunk, document: vscode.TextDocument): vscode.DecorationOptions[] {
  const { start, end } = rangeOf(hunk, document);
  const old = hunk.removed.map((line) => line.trim()).filter(Boolean);
  return old.slice(0, end.line - start.line + 1).map((text, index, shown) => {
    const more = index === shown.length - 1 ? old.length - shown.length : 0;
    const contentText = `− ${text.slice(0, LONGEST_OLD_TEXT)}${more ? ` … and ${more} more` : ""}`;
    const at = document.lineAt(start.line + index).range.end;
    return { range: new vscode.Range(at, at), renderOptions: { after: { contentText } } };
  });
}
