import * as vscode from "vscode";
import type { Commands } from "../commands";
import type { Keys } from "./keys";
import type { Program } from "./program";
import type { Server } from "./server";
import { SECTION } from "./settings";

export function setupCommands(server: Server, program: Program, keys: Keys): Commands {
  return {
    install: () => server.install(),
    locate: () => program.locate(),
    restart: () => server.restart(),
    showLog: () => server.log.show(),
    openSettings: () => vscode.commands.executeCommand("workbench.action.openSettings", `${SECTION}.`),
    openFolder: () => vscode.commands.executeCommand("vscode.openFolder"),
    manageTrust: () => vscode.commands.executeCommand("workbench.trust.manage"),
    // Keys reach the server in its environment, so a change takes a restart.
    setKey: async () => (await keys.ask(await server.request("agent/status", {}))) && server.restart(),
    forgetKeys: () => keys.forget().then(() => server.restart()),
  };
}
