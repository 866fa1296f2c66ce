/** The session that the panel shows. Others may be running too, so each keeps its transcript. */

import * as vscode from "vscode";
import { editorDiagnostics } from "../editor/diagnostics";
import { messageOf, showFailure } from "../notices";
import {
  MODES,
  type AgentEvent,
  type Place,
  type Requests,
  type Status,
  type Turn,
  type UndoOptions,
} from "../protocol";
import type { Server } from "../server/server";
import type { Entry } from "./bridge";

const LAST_SESSION = "session";
const SLASH_COMMAND = /^\/(?![A-Z])[\p{L}\p{N}][\p{L}\p{N}_:-]*(\s|$)/u;

export class Conversation {
  readonly changed = new vscode.EventEmitter<void>();
  readonly appended = new vscode.EventEmitter<Entry>();
  readonly replaced = new vscode.EventEmitter<void>();
  sessionId?: string;
  status?: Status;
  fault?: string;

  private readonly transcripts = new Map<string, Entry[]>();
  /** Each session's running turn. */
  private readonly turns = new Map<string, string>();

  private connected = false;
  /** Which of `/agents`, `/mode` and `/model` the user has used. */
  private readonly switched = new Set<string>();
  private resumed = Promise.resolve();

  constructor(
    private readonly server: Server,
    private readonly memory: vscode.Memento,
  ) {
    server.events.event((event) => this.hear(event));
    server.patches.event((patch) => {
      const name = vscode.workspace.asRelativePath(vscode.Uri.parse(patch.uri), false);
      this.append(patch.sessionId, { ...patch, type: "patch", name });
    });
    server.changed.event(() => (this.resumed = this.followServer().catch(showFailure)));
  }

  get entries(): Entry[] {
    return this.transcripts.get(this.sessionId ?? "") ?? [];
  }

  get working(): boolean {
    return this.isWorking(this.sessionId);
  }

  isWorking(sessionId = ""): boolean {
    return this.turns.has(sessionId);
  }

  async send(text: string, context: Place[]): Promise<void> {
    await this.resumed;
    const running = this.turns.get(this.sessionId ?? "");
    const diagnostics = editorDiagnostics(this.server);
    const { sessionId, turnId } = await this.chat({ text, context, sessionId: this.sessionId, diagnostics });
    const isCommand = SLASH_COMMAND.test(text);
    if (isCommand || turnId === running)
      this.append(sessionId, { type: isCommand ? "command" : "queued", turnId, text });
    // A command can answer from another session, which may have a past.
    if (isCommand && sessionId !== this.sessionId) await this.open(sessionId);
    else this.show(sessionId);
  }

  /** For a button. Only a failure shows in the transcript, as the effect is answer enough. */
  async command(text: string, session = { sessionId: this.sessionId }): Promise<void> {
    const { sessionId } = await this.chat({ text, ...session });
    this.show(sessionId);
  }

  /** A session that is at work goes on in the background. */
  startNew(): Promise<void> {
    return this.command("/clear", { sessionId: this.working ? undefined : this.sessionId });
  }

  /** Asking for its history also makes it the session that code actions go on with. */
  async open(sessionId: string): Promise<void> {
    const { events } = await this.server.request("agent/session/history", { sessionId });
    const heard = this.transcripts.get(sessionId) ?? [];
    // What was heard live has more in it, such as the diffs.
    if (!heard.some(({ type }) => type === "turnStarted")) this.replace(sessionId, [...events, ...heard]);
    this.show(sessionId);
  }

  /** The shown session's turn, or else those in the background. */
  async cancel(): Promise<void> {
    const sessions = [...this.turns.keys()].filter((id) => id === this.sessionId || !this.working);
    await Promise.all(sessions.map((sessionId) => this.server.request("agent/cancel", { sessionId })));
  }

  async undo(options: UndoOptions): Promise<void> {
    const sessionId = this.sessionId;
    if (!sessionId) throw new Error("This chat has no turns yet.");
    const { text } = await this.server.request("agent/undo", { sessionId, ...options });

    this.append(sessionId, { type: "reply", text });
  }

  private chat(params: Requests["agent/chat"][0]): Promise<Turn> {
    const [, setting] = /^\/(agents|model?)\s+\S/.exec(params.text) ?? [];
    if (setting) this.switched.add(setting);
    return this.server.request("agent/chat", params);
  }

  private hear(event: AgentEvent): void {
    const { sessionId, turnId, type } = event;
    if (type === "turnStarted") this.turns.set(sessionId, turnId);
    const inTurn = this.turns.get(sessionId) === turnId;
    if (type === "turnEnded" && inTurn) this.turns.delete(sessionId);
    this.append(sessionId, event);
    // A code action or a fix on save can begin a session.
    if (type === "turnStarted" || !this.sessionId) this.show(sessionId);
    // A command from an attached terminal comes as a notice, in the session that it leads to.
    if (type === "notice" && !inTurn && sessionId !== this.sessionId) this.open(sessionId).catch(showFailure);
    if (type === "rewound") this.forget(sessionId);
    if (type === "turnStarted" || type === "turnEnded") this.changed.fire();
    if (type === "responded" || type === "turnEnded") void this.refresh();
  }

  private forget(sessionId: string): void {
    this.transcripts.delete(sessionId);
    if (sessionId === this.sessionId) this.open(sessionId).catch(showFailure);
  }

  private replace(sessionId: string, entries: Entry[]): void {
    this.transcripts.set(sessionId, entries);
    if (sessionId === this.sessionId) this.replaced.fire();
  }

  append(sessionId: string, entry: Entry): void {
    const entries = this.transcripts.get(sessionId) ?? [];
    this.transcripts.set(sessionId, entries);
    const last = entries.at(-1);
    if ((entry.type === "text" || entry.type === "reasoning") && last?.type === entry.type) {
      entries[entries.length - 1] = { ...last, text: last.text + entry.text };
    } else {
      entries.push(entry);
    }
    if (sessionId === this.sessionId) this.appended.fire(entry);
  }

  private show(sessionId: string | undefined): void {
    if (sessionId === this.sessionId) return;
    this.sessionId = sessionId;
    void this.memory.update(LAST_SESSION, sessionId);
    this.replaced.fire();
    this.changed.fire();
    void this.refresh();
  }

  private async refresh(): Promise<void> {
    if (!this.server.ready) return;
    try {
      this.status = await this.server.request("agent/status", { sessionId: this.sessionId });
      this.fault = undefined;
    } catch (error) {
      this.fault = messageOf(error);
    }
    this.changed.fire();
  }

  private async followServer(): Promise<void> {
    const wasConnected = this.connected;
    this.connected = this.server.ready;
    if (this.connected) return wasConnected ? this.refresh() : this.resume();
    for (const sessionId of this.turns.keys()) this.append(sessionId, { type: "interrupted" });
    this.turns.clear();
    this.changed.fire();
  }

  private async resume(): Promise<void> {
    const last = this.memory.get<string>(LAST_SESSION);
    const before = this.status;
    // A session in which nothing was said is not stored.
    if (last) await this.open(last).catch(() => this.show(undefined));
    await this.refresh();
    if (!before || !this.status) return;
    // A new server knows of no switch. That must not loosen the mode, or send code to another provider.
    // Every other profile only narrows `build`.
    if (this.switched.has("agents") && this.status.profile === "build" && before.profile !== "build") {
      await this.command(`/agents ${before.profile}`);
    }
    const order = Object.keys(MODES);
    const loosened = order.indexOf(before.mode) < order.indexOf(this.status.mode);
    if (loosened && (this.switched.has("mode") || before.mode === "plan")) await this.command(`/mode ${before.mode}`);
    if (this.switched.has("model") && before.model !== this.status.model) await this.command(`/model ${before.model}`);
  }
}
