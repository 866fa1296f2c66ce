import * as vscode from "vscode";
import { inert } from "../notices";
import { MODES } from "../protocol";
import type { Server } from "../server/server";
import type { Conversation } from "./conversation";

const ANOTHER_MODEL = "Another model…";

export async function pickMode(conversation: Conversation): Promise<void> {
  const items = Object.entries(MODES).map(([mode, { icon, summary }]) => ({
    label: mode,
    iconPath: new vscode.ThemeIcon(icon),
    description: mode === conversation.status?.mode ? "current" : "",
    detail: summary,
  }));
  const picked = await vscode.window.showQuickPick(items, { placeHolder: "How much may the agent do without asking?" });
  if (picked) await conversation.command(`/mode ${picked.label}`);
}

export async function pickModel(conversation: Conversation): Promise<void> {
  const { model, models = [] } = conversation.status ?? {};
  const items = [...models, ANOTHER_MODEL].map((label) => ({ label, description: label === model ? "current" : "" }));
  const picked = await vscode.window.showQuickPick(items, { placeHolder: "Choose a model" });
  const chosen =
    picked?.label === ANOTHER_MODEL
      ? await vscode.window.showInputBox({ title: "Model", placeHolder: "PROVIDER/MODEL", value: model })
      : picked?.label;
  if (chosen) await conversation.command(`/model ${chosen}`);
}

export async function pickSession(server: Server, conversation: Conversation): Promise<boolean> {
  const { sessions } = await server.request("agent/session/list", {});
  const items = sessions.map(({ sessionId, title, updated }) => ({
    sessionId,
    label: inert(title),
    iconPath: new vscode.ThemeIcon(conversation.isWorking(sessionId) ? "loading~spin" : "comment"),
    description: new Date(updated * 1000).toLocaleString(vscode.env.language, {
      dateStyle: "medium",
      timeStyle: "short",
    }),
  }));
  const placeHolder = items.length ? "Go on with an earlier chat" : "This folder has no chats yet";
  const picked = await vscode.window.showQuickPick(items, { placeHolder, matchOnDescription: true });
  if (picked) await conversation.open(picked.sessionId);
  return picked !== undefined;
}
