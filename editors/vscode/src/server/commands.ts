import * as vscode from "vscode";
import type { Conversation } from "../chat/conversation";
import type { Commands } from "../commands";
import type { Keys } from "./keys";
import type { Program } from "./program";
import type { Server } from "./server";
import { SECTION } from "./settings";

export function setupCommands(server: Server, program: Program, keys: Keys, conversation: Conversation): Commands {
  return {
    install: () => server.install(),
    locate: () => program.locate(),
    restart: () => server.restart(),
    showLog: () => server.log.show(),
    openSettings: () => vscode.commands.executeCommand("workbench.action.openSettings", `${SECTION}.`),
    openFolder: () => vscode.commands.executeCommand("vscode.openFolder"),
    manageTrust: () => vscode.commands.executeCommand("workbench.trust.manage"),
    // Keys reach the server in its environment, so a change takes a restart, which forgets a switch of model.
    setKey: async () => {
      const before = await server.request("agent/status", {});
      if (!(await keys.ask(before))) return;
      await server.restart();
      await conversation.resumed;
      if (conversation.status?.model !== before.model) await conversation.command(`/model ${before.model}`);
    },
    forgetKeys: () => keys.forget().then(() => server.restart()),
  };
}
