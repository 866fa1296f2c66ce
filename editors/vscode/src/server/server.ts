/** The server's life, and what it says. Listeners stay in place across restarts. */

import * as vscode from "vscode";
import { DidChangeConfigurationNotification, State } from "vscode-languageclient/node";
import type { Availability } from "../chat/bridge";
import { setContext } from "../commands";
import { messageOf } from "../notices";
import type { AgentEvent, Answer, Ask, PatchProgress, Requests, ReviewFile } from "../protocol";
import { AgentClient } from "./client";
import type { Keys } from "./keys";
import type { Program } from "./program";
import { needsRestart, SECTION, serverSettings } from "./settings";

const PROTOCOL_VERSION = 1;

export class Server {
  readonly log = vscode.window.createOutputChannel("lsp-agent", { log: true });
  readonly changed = new vscode.EventEmitter<Availability>();
  readonly events = new vscode.EventEmitter<AgentEvent>();
  readonly patches = new vscode.EventEmitter<PatchProgress>();
  readonly reviews = new vscode.EventEmitter<ReviewFile>();
  availability: Availability = { state: "starting" };
  private client?: AgentClient;
  private transitions = Promise.resolve();

  constructor(
    private readonly program: Program,
    private readonly keys: Keys,
    private readonly ask: (ask: Ask, withdrawn: vscode.CancellationToken) => Promise<Answer>,
  ) {}

  get ready(): boolean {
    return this.availability.state === "ready";
  }

  get running(): AgentClient {
    if (!this.client || !this.ready) throw new Error("The server is not running. The chat panel says why.");
    return this.client;
  }

  async request<M extends keyof Requests>(method: M, params: Requests[M][0]): Promise<Requests[M][1]> {
    return this.running.sendRequest(method, params);
  }

  restart(): Promise<void> {
    return (this.transitions = this.transitions.then(async () => {
      this.become({ state: "starting" });
      await this.stop();
      this.become(await this.start().catch((error) => ({ state: "failed", detail: messageOf(error) })));
    }));
  }

  async install(): Promise<void> {
    this.become({ state: "installing" });
    await this.stop();
    try {
      await this.program.install();
    } catch (error) {
      return this.become({ state: "missing", detail: messageOf(error) });
    }
    await this.restart();
  }

  async reconfigure(change: vscode.ConfigurationChangeEvent): Promise<void> {
    if (needsRestart(change)) return this.restart();
    if (!this.ready || !change.affectsConfiguration(SECTION)) return;
    const settings = { "lsp-agent": serverSettings() };
    await this.running.sendNotification(DidChangeConfigurationNotification.type, { settings });
    this.changed.fire(this.availability);
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    await client?.dispose().catch((error) => this.log.warn(messageOf(error)));
  }

  private async start(): Promise<Availability> {
    const root = vscode.workspace.workspaceFolders?.[0]?.uri;
    if (!root) return { state: "noFolder" };
    if (!vscode.workspace.isTrusted) return { state: "untrusted" };
    const program = await this.program.find();
    if (!program) return { state: "missing" };

    const environment = { ...process.env, ...(await this.keys.environment()) };
    const client = (this.client = new AgentClient(program, environment, root, this.log));
    client.onNotification("agent/event", (event: AgentEvent) => this.events.fire(event));
    client.onNotification("agent/patchProgress", (patch: PatchProgress) => this.patches.fire(patch));
    client.onNotification("agent/review/changed", (file: ReviewFile) => this.reviews.fire(file));
    client.onRequest("agent/ask", this.ask);
    client.onDidChangeState(({ oldState }) => {
      if (oldState === State.Running && this.client === client) {
        this.become({ state: "failed", detail: "It stopped unexpectedly." });
      }
    });
    await client.start().catch((error) => {
      throw new Error(`${program} did not start: ${messageOf(error)}`);
    });
    if (client.initializeResult?.capabilities.experimental?.agent === PROTOCOL_VERSION) return { state: "ready" };
    await this.stop();
    return { state: "missing", detail: `${program} is not a version that this extension can talk to.` };
  }

  private become(availability: Availability): void {
    this.availability = availability;
    setContext("ready", this.ready);
    this.changed.fire(availability);
  }
}
