/** The language client, and the LSP that it speaks for us. */

import * as vscode from "vscode";
import * as lsp from "vscode-languageclient/node";
import { inert } from "../notices";
import { awaitReloads, save } from "./buffers";
import { serverSettings, startingSettings } from "./settings";

const SHOW = new Map([
  [lsp.MessageType.Error as lsp.MessageType, vscode.window.showErrorMessage],
  [lsp.MessageType.Warning, vscode.window.showWarningMessage],
]);

export class AgentClient extends lsp.LanguageClient {
  constructor(program: string, env: NodeJS.ProcessEnv, root: vscode.Uri, log: vscode.LogOutputChannel) {
    super(
      "lspAgent",
      "lsp-agent",
      { command: program, args: ["serve"], options: { cwd: root.fsPath, env } },
      {
        documentSelector: [{ scheme: "file" }],
        outputChannel: log,
        revealOutputChannelOn: lsp.RevealOutputChannelOn.Never,
        // The panel reports a server that has stopped, and offers to start it again.
        initializationFailedHandler: () => false,
        errorHandler: {
          error: () => ({ action: lsp.ErrorAction.Continue, handled: true }),
          closed: () => ({ action: lsp.CloseAction.DoNotRestart, handled: true }),
        },
        middleware: {
          workspace: {
            handleApplyEdit: async (params, next) => {
              await awaitReloads(params.edit);
              return next(params, new vscode.CancellationTokenSource().token);
            },
            // By default the client would answer with any section of the project's .vscode/settings.json.
            configuration: ({ items }) =>
              items.map(({ section }) => (section === "lsp-agent" ? serverSettings() : null)),
          },
        },
        initializationOptions: startingSettings,
      },
    );
    this.onRequest("agent/save", save);
    this.onNotification(lsp.ShowMessageNotification.type, ({ type, message }) => {
      void (SHOW.get(type) ?? vscode.window.showInformationMessage)(inert(message));
    });
  }

  protected override fillInitializeParams(params: lsp.InitializeParams): void {
    super.fillInitializeParams(params);
    params.capabilities.experimental = { agent: true };
    // Our status bar item shows the turn.
    params.capabilities.window = { ...params.capabilities.window, workDoneProgress: false };
  }
}
