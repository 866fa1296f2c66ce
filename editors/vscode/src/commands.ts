import * as vscode from "vscode";
import { showFailure } from "./notices";

export type Commands = Record<string, (...args: never[]) => unknown>;

/** The prefix is not `lsp-agent`, under which the language client registers the server's own commands. */
export function commandId(name: string): string {
  return `lspAgent.${name}`;
}

export function registerCommands(commands: Commands): vscode.Disposable[] {
  return Object.entries(commands).map(([name, run]) =>
    vscode.commands.registerCommand(commandId(name), async (...args: never[]) => {
      try {
        await run(...args);
      } catch (error) {
        showFailure(error);
      }
    }),
  );
}

/** For the `when` clauses of package.json. */
export function setContext(name: string, value: unknown): void {
  void vscode.commands.executeCommand("setContext", `lspAgent.${name}`, value);
}
