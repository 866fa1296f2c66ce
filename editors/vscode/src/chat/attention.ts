/** Tell the user what the panel would show, while it is hidden. None of this takes the focus. */

import * as vscode from "vscode";
import { commandId } from "../commands";
import { inert } from "../notices";
import type { Server } from "../server/server";
import type { Panel } from "./panel";
import type { Questions } from "./questions";

const OPEN_CHAT = `[Open the chat](command:${commandId("openChat")})`;

export function drawAttention(server: Server, questions: Questions, panel: Panel): void {
  let dismiss = () => {};

  // Of all notifications, only one with progress stays for as long as it applies and then goes.
  function announceQuestion(): void {
    dismiss();
    const question = questions.current;
    if (!question || panel.visible) return;
    const { promise, resolve } = Promise.withResolvers<void>();
    dismiss = resolve;
    const title = `lsp-agent needs your answer. ${OPEN_CHAT}: ${inert(question.title)}`;
    void vscode.window.withProgress({ location: vscode.ProgressLocation.Notification, title }, () => promise);
  }

  questions.changed.event(announceQuestion);
  panel.visibilityChanged.event(announceQuestion);
  server.events.event((event) => {
    if (event.type !== "turnEnded" || panel.visible) return;
    if (event.error) {
      void vscode.window.showErrorMessage(`lsp-agent failed. ${OPEN_CHAT}: ${inert(event.error)}`);
    } else if (event.status !== "cancelled" && !event.changedFiles.length && event.usage.output) {
      // A turn that changed nothing has its whole result in the chat.
      void panel.reveal();
    }
  });
}
