import * as vscode from "vscode";
import type { Conversation } from "../chat/conversation";
import type { Server } from "../server/server";
import { diagnosticsOf } from "./diagnostics";
import type { InlinePrompt } from "./inline-prompt";
import type { LiveProgress } from "./live-progress";

export async function inlineChat(
  server: Server,
  conversation: Conversation,
  prompt: InlinePrompt,
  progress: LiveProgress,
): Promise<void> {
  const editor = vscode.window.activeTextEditor;
  if (editor?.document.uri.scheme !== "file") throw new Error("Inline chat needs a file. Open or save one first.");
  const uri = editor.document.uri;
  await prompt.open(editor, editor.selection, "Edit this code, or ask about it", async (instruction, range) => {
    const { turnId } = await server.request("agent/codeAction", {
      textDocument: { uri: uri.toString() },
      range: server.running.code2ProtocolConverter.asRange(range),
      instruction,
      diagnostics: diagnosticsOf(server, uri),
      sessionId: conversation.sessionId,
    });
    progress.startedAt(turnId, new vscode.Location(uri, range));
  });
}
