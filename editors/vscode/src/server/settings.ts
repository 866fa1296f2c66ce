/** The server counts the editor's settings as the user's own, so nothing here may come from the workspace. */

import * as vscode from "vscode";

export const SECTION = "lspAgent";
const SERVER_KEYS = {
  model: "model",
  baseUrl: "base_url",
  mode: "mode",
  fixOnSave: "fix_on_save",
  inlineCompletion: "inline_completion",
  subagents: "subagents",
  listen: "listen",
};
const READ_AT_START = ["path", "inlineCompletion", "listen", "settings"];

/** Undefined unless the user set it, as a default would override their config.toml. */
export function userSetting<T>(name: string): T | undefined {
  return vscode.workspace.getConfiguration(SECTION).inspect<T>(name)?.globalValue;
}

export function setUserSetting(name: string, value: unknown): Thenable<void> {
  return vscode.workspace.getConfiguration(SECTION).update(name, value, vscode.ConfigurationTarget.Global);
}

/** The server keeps these until it exits, so they must not hold a setting that can be cleared meanwhile. */
export function startingSettings(): object {
  return settingsAmong(READ_AT_START);
}

export function serverSettings(): object {
  return settingsAmong(Object.keys(SERVER_KEYS));
}

export function needsRestart(change: vscode.ConfigurationChangeEvent): boolean {
  return READ_AT_START.some((name) => change.affectsConfiguration(`${SECTION}.${name}`));
}

function settingsAmong(names: string[]): object {
  const named = Object.entries(SERVER_KEYS)
    .filter(([name]) => names.includes(name))
    .map(([name, key]) => [key, userSetting(name)])
    .filter(([, value]) => value !== undefined && value !== "");
  return { ...userSetting<object>("settings"), ...Object.fromEntries(named), proxy: false };
}
