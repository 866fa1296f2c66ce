/** Each file as it would be without its hunks, for VS Code's diff editors. */

import * as path from "node:path";
import * as vscode from "vscode";
import type { ReviewFile } from "../protocol";
import type { Server } from "../server/server";
import type { Review } from "./review";

export const ORIGINAL = "lsp-agent-original";

export class Originals implements vscode.TextDocumentContentProvider {
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.changed.event;

  constructor(
    private readonly server: Server,
    private readonly review: Review,
  ) {
    review.changed.event(() => this.refresh());
  }

  async provideTextDocumentContent(original: vscode.Uri): Promise<string> {
    const uri = original.with({ scheme: "file" });
    const file = this.review.of(uri);
    if (!file) return (await vscode.workspace.openTextDocument(uri)).getText();
    return (await this.server.request("agent/review/original", { uri: file.uri })).text;
  }

  async compare(file: ReviewFile, line = file.hunks[0]?.line ?? 0): Promise<void> {
    const [uri, before, after] = sides(file);
    if (!before || !after) return vscode.commands.executeCommand("vscode.open", before ?? after);
    const [title, selection] = [`${path.basename(uri.fsPath)} (lsp-agent)`, new vscode.Range(line, 0, line, 0)];
    await vscode.commands.executeCommand("vscode.diff", before, after, title, { selection });
  }

  async compareAll(): Promise<void> {
    await vscode.commands.executeCommand("vscode.changes", "Changes by lsp-agent", this.review.files.map(sides));
  }

  private refresh(): void {
    for (const { uri } of vscode.workspace.textDocuments) if (uri.scheme === ORIGINAL) this.changed.fire(uri);
  }
}

function sides(file: ReviewFile): [uri: vscode.Uri, before: vscode.Uri | undefined, after: vscode.Uri | undefined] {
  const uri = vscode.Uri.parse(file.uri);
  return [
    uri,
    file.state === "created" ? undefined : uri.with({ scheme: ORIGINAL }),
    file.state === "deleted" ? undefined : uri,
  ];
}
