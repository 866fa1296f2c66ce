import * as vscode from "vscode";
import { inert } from "../notices";
import type { Status } from "../protocol";

/** Each key is stored under its provider's own variable, so that a switch of model cannot send it to another. */
export class Keys {
  constructor(private readonly secrets: vscode.SecretStorage) {}

  async environment(): Promise<NodeJS.ProcessEnv> {
    const variables = await this.secrets.keys();
    return Object.fromEntries(await Promise.all(variables.map(async (name) => [name, await this.secrets.get(name)])));
  }

  /** False if the user gave none. */
  async ask({ model, keyVariable, problem }: Status): Promise<boolean> {
    if (!keyVariable) throw new Error(problem ?? `${model} takes no key.`);
    const key = await vscode.window.showInputBox({
      title: `API key for ${inert(model)}`,
      prompt: "It is kept in VS Code's secret storage.",
      password: true,
      ignoreFocusOut: true,
      validateInput: (text) =>
        /^[!-~]*$/.test(text.trim()) ? null : "A key has only ASCII characters, and no spaces.",
    });
    if (!key?.trim()) return false;
    await this.secrets.store(keyVariable, key.trim());
    return true;
  }

  async forget(): Promise<void> {
    await Promise.all((await this.secrets.keys()).map((name) => this.secrets.delete(name)));
  }
}
