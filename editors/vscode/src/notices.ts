/** VS Code's own widgets read markup in plain strings. Text from a model or a project goes through here first. */

import * as vscode from "vscode";

/** Notifications turn `[label](command:…)` into a link, and labels turn `$(name)` into an icon. */
export function inert(text: string): string {
  return text.replace(/([\]$])\(/g, "$1\u200b(");
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function showFailure(error: unknown): void {
  void vscode.window.showErrorMessage(`lsp-agent: ${inert(messageOf(error))}`);
}
