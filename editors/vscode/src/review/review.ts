/** The server's list of hunks that await the user's word. */

import * as vscode from "vscode";
import type { ChangedFile } from "../chat/bridge";
import { setContext } from "../commands";
import { showFailure } from "../notices";
import type { Hunk, ReviewFile, ReviewScope } from "../protocol";
import type { Server } from "../server/server";

export class Review {
  readonly changed = new vscode.EventEmitter<void>();
  private readonly byUri = new Map<string, ReviewFile>();

  constructor(server: Server) {
    server.reviews.event((file) => this.take([file]));
    server.changed.event(() => {
      if (server.ready) {
        server.request("agent/review/list", {}).then(({ files }) => this.take(files), showFailure);
      } else {
        this.take(this.files.map((file) => ({ ...file, hunks: [] })));
      }
    });
  }

  get files(): ReviewFile[] {
    return [...this.byUri.values()];
  }

  get summary(): ChangedFile[] {
    return this.files.map(({ uri, state, hunks }) => ({
      uri,
      state,
      name: vscode.workspace.asRelativePath(vscode.Uri.parse(uri), false),
      added: hunks.reduce((sum, hunk) => sum + hunk.count, 0),
      removed: hunks.reduce((sum, hunk) => sum + hunk.removed.length, 0),
      turnIds: [...new Set(hunks.map((hunk) => hunk.turnId))],
    }));
  }

  of(uri: vscode.Uri | undefined): ReviewFile | undefined {
    return uri && this.byUri.get(uri.toString());
  }

  holds({ uri, hunkId, turnId }: ReviewScope): boolean {
    const hunks = this.files.filter((file) => !uri || file.uri === uri).flatMap((file) => file.hunks);
    return hunks.some((hunk) => (!hunkId || hunk.id === hunkId) && (!turnId || hunk.turnId === turnId));
  }

  followEditor(): void {
    setContext("fileHasChanges", this.of(vscode.window.activeTextEditor?.document.uri) !== undefined);
  }

  private take(files: ReviewFile[]): void {
    for (const file of files) {
      // The server's spelling of a file that is not open may differ from VS Code's.
      const key = vscode.Uri.parse(file.uri).toString();
      if (file.hunks.length) this.byUri.set(key, file);
      else this.byUri.delete(key);
    }
    setContext("hasChanges", this.byUri.size > 0);
    // A remote window spells `resourcePath` as the URI does.
    setContext(
      "changedPaths",
      this.files.map(({ uri }) => vscode.Uri.parse(uri)).flatMap((uri) => [uri.fsPath, uri.path]),
    );
    this.followEditor();
    this.changed.fire();
  }
}

/** A pure deletion has no lines of its own, so it is given the one after it. */
export function rangeOf(hunk: Hunk, document: vscode.TextDocument): vscode.Range {
  const last = hunk.line + Math.max(hunk.count, 1) - 1;
  const first = Math.min(hunk.line, document.lineCount - 1);
  return document.validateRange(new vscode.Range(first, 0, last, Number.MAX_SAFE_INTEGER));
}
