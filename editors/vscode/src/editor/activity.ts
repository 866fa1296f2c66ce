/** What the agent is doing right now, in a few words. */

import * as path from "node:path";
import * as vscode from "vscode";
import type { AgentEvent, PatchProgress } from "../protocol";
import type { Server } from "../server/server";

export interface Doing {
  text: string;
  /** The files that the model is writing an edit to, by URI. */
  patches: Map<string, PatchProgress>;
}

export class Activity {
  readonly changed = new vscode.EventEmitter<void>();
  readonly turns = new Map<string, Doing>();

  constructor(server: Server) {
    server.events.event((event) => {
      if (event.type === "turnStarted") this.turns.set(event.turnId, { text: "", patches: new Map() });
      if (event.type === "turnEnded" && this.turns.delete(event.turnId)) this.changed.fire();
      this.say(event.turnId, describe(event));
    });
    server.patches.event((patch) => {
      const [uri, patches] = [vscode.Uri.parse(patch.uri), this.turns.get(patch.turnId)?.patches];
      if (patch.state === "streaming") patches?.set(uri.toString(), patch);
      else patches?.delete(uri.toString());
      const text = `${path.basename(uri.fsPath)} ${counts(patch)}`;
      if (!this.say(patch.turnId, text)) this.changed.fire();
    });
    server.changed.event(() => {
      if (!server.ready) this.turns.clear();
      this.changed.fire();
    });
  }

  patchOf(uri: vscode.Uri): PatchProgress | undefined {
    return [...this.turns.values()].map(({ patches }) => patches.get(uri.toString())).find(Boolean);
  }

  private say(turnId: string, text: string | undefined): boolean {
    const doing = this.turns.get(turnId);
    if (!doing || !text || text === doing.text) return false;
    doing.text = text;
    this.changed.fire();
    return true;
  }
}

export function counts({ added, removed }: PatchProgress): string {
  return `+${added} −${removed}`;
}

function describe(event: AgentEvent): string | undefined {
  switch (event.type) {
    case "turnStarted":
    case "reasoning":
      return "Thinking";
    case "text":
      return "Answering";
    case "toolStarted":
      return event.title;
    case "toolEnded":
      return "Working";
    case "compacting":
      return "Summarising";
    case "retrying":
      return "Retrying";
  }
}
