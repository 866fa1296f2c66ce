import * as path from "node:path";
import * as vscode from "vscode";
import type { Commands } from "../commands";
import { attachmentOf } from "../editor/attachments";
import type { UndoOptions } from "../protocol";
import type { Server } from "../server/server";
import type { Conversation } from "./conversation";
import type { Panel } from "./panel";
import { pickMode, pickModel, pickSession } from "./pickers";

export function chatCommands(server: Server, conversation: Conversation, panel: Panel): Commands {
  return {
    openChat: () => panel.focus(),
    newChat: () => conversation.startNew().then(() => panel.focus()),
    history: async () => (await pickSession(server, conversation)) && panel.focus(),
    pickMode: () => pickMode(conversation),
    pickModel: () => pickModel(conversation),
    cancel: () => conversation.cancel(),
    undo: (options?: UndoOptions) => conversation.undo({ ...options }).then(() => panel.reveal()),
    redo: () => conversation.undo({ redo: true }).then(() => panel.reveal()),
    addToChat: (uri = vscode.window.activeTextEditor?.document.uri) =>
      uri && panel.focus({ type: "attach", attachment: attachmentOf(uri) }),
    openFile,
    openUri: (uri: string) => vscode.commands.executeCommand("vscode.open", vscode.Uri.parse(uri)),
  };
}

/** A path as the model writes it, with an optional line: `a/b.py:12` or `a/b.py#L12`. */
async function openFile(reference: string): Promise<void> {
  const [, name = "", line] = /^(.*?)(?:(?::|#L)(\d+)[-:L\d]*)?$/s.exec(reference) ?? [];
  const root = vscode.workspace.workspaceFolders?.[0]?.uri.fsPath ?? "";
  const uri = vscode.Uri.file(path.resolve(root, name));
  if (!vscode.workspace.getWorkspaceFolder(uri)) throw new Error(`${name} is outside the workspace.`);
  const found = await vscode.workspace.fs.stat(uri).then(Boolean, () => false);
  if (!found) return vscode.commands.executeCommand("workbench.action.quickOpen", path.basename(reference));
  const at = new vscode.Position(Math.max(Number(line ?? 1) - 1, 0), 0);
  await vscode.commands.executeCommand("vscode.open", uri, line ? { selection: new vscode.Range(at, at) } : {});
}
