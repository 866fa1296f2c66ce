/** What happens only once for a user. */

import * as vscode from "vscode";
import { setUserSetting, userSetting } from "../server/settings";

export class FirstRun {
  readonly changed = new vscode.EventEmitter<void>();

  constructor(private readonly memory: vscode.Memento) {}

  get offersFixOnSave(): boolean {
    return !this.memory.get("offeredFixOnSave") && !userSetting("fixOnSave");
  }

  /** Declining sets nothing, so that config.toml still decides. */
  async answerFixOnSave(choice?: "suggest" | "apply"): Promise<void> {
    if (choice) await setUserSetting("fixOnSave", choice);
    await this.memory.update("offeredFixOnSave", true);
    this.changed.fire();
  }

  async greet(greeting: () => Promise<void>): Promise<void> {
    if (this.memory.get("greeted")) return;
    await this.memory.update("greeted", true);
    await greeting();
  }
}
