import * as vscode from "vscode";
import type { Conversation } from "../chat/conversation";
import type { Questions } from "../chat/questions";
import { commandId } from "../commands";
import { inert } from "../notices";
import type { Server } from "../server/server";
import type { Activity } from "./activity";

const LONGEST_ACTIVITY = 40;

export function statusBar(
  server: Server,
  conversation: Conversation,
  questions: Questions,
  activity: Activity,
): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Right);
  item.name = "lsp-agent";
  item.command = commandId("openChat");

  function text(): string {
    const doing = [...activity.turns.values()].at(-1);
    if (questions.current) return "$(bell-dot) lsp-agent needs your answer";
    if (doing) return `$(loading~spin) ${inert(doing.text.slice(0, LONGEST_ACTIVITY))}`;
    if (server.availability.state === "starting") return "$(sparkle) lsp-agent";
    if (!server.ready || conversation.fault || conversation.status?.problem) return "$(warning) lsp-agent";
    return `$(sparkle) ${conversation.status?.mode ?? "lsp-agent"}`;
  }

  for (const part of [server, conversation, questions, activity]) {
    part.changed.event(() => {
      item.text = text();
      item.tooltip = ["Open the lsp-agent chat", conversation.status?.model].filter(Boolean).join("\n");
      item.backgroundColor = questions.current && new vscode.ThemeColor("statusBarItem.warningBackground");
      item.show();
    });
  }
  return item;
}
