/** Fold a session's entries into the items that are drawn. An item that changes is replaced, never altered. */

import type { Entry } from "../src/chat/bridge";
import type { CheckStatus, Ending, Todo } from "../src/protocol";

export interface Call {
  kind: "call";
  callId: string;
  tool: string;
  title: string;
  state: "writing" | "running" | "done" | "failed";
  patches: Record<string, { added: number; removed: number }>;
  output: string;
  diff: string;
}

export type Item =
  | Call
  | { kind: "user" | "command" | "reply" | "error" | "text" | "reasoning" | "notice" | "hook"; text: string }
  | { kind: "check"; status: CheckStatus; text: string }
  | { kind: "ending"; turnId: string; ending: Ending };

type Words = { kind: "text" | "reasoning"; text: string };

/** What the title of a call starts with if a sub-agent makes it. */
export const SUB_AGENT = /^\[\d+\] /;

export class Transcript {
  items: Item[] = [];
  /** Messages sent during the turn that have yet to reach the model. */
  queued: string[] = [];
  todos: Todo[] = [];
  private turnId?: string;
  /** A slash command such as /compact starts a turn, which would show it a second time. */
  private echoed?: string;
  private heardEarly?: string;
  /** Of the response that is arriving. The calls of sub-agents come in between, and a retry makes it void. */
  private arriving: Words[] = [];
  private readonly halves = new Map<string, Item>();

  add(entry: Entry): void {
    switch (entry.type) {
      case "turnStarted":
        this.turnId = entry.turnId;
        if (this.todos.every(({ status }) => status === "completed")) this.todos = [];
        return this.echoed === entry.turnId ? undefined : this.show({ kind: "user", text: entry.text });
      case "queued":
        // The model can have heard it before the server's receipt arrives.
        if (entry.turnId === this.turnId && entry.text !== this.heardEarly) this.queued.push(entry.text);
        this.heardEarly = undefined;
        return;
      case "steered":
        if (this.queued.shift() === undefined) this.heardEarly = entry.text;
        this.arriving = [];
        return this.show({ kind: "user", text: entry.text });
      case "answered":
        return this.show({ kind: "user", text: entry.text });
      case "text":
      case "reasoning":
        return this.stream(entry.type, entry.text);
      case "responded":
        return void (this.arriving = []);
      case "retrying": {
        const isVoid = new Set<Item>(this.arriving.splice(0));
        this.items = this.items.filter((item) => (item.kind === "call" ? item.title : !isVoid.has(item)));
        return this.show({
          kind: "notice",
          text: `Trying again in ${Math.ceil(entry.delay)} s, after: ${entry.reason}`,
        });
      }
      case "patch": {
        const { name, added, removed } = entry;
        return this.amend(entry.callId, (call) => ({
          patches: { ...call.patches, [name]: { added, removed } },
          state: entry.state === "failed" ? "failed" : call.state,
        }));
      }
      case "toolStarted":
        if (!SUB_AGENT.test(entry.title)) this.arriving = [];
        return this.amend(entry.callId, () => ({ tool: entry.tool, title: entry.title, state: "running" }));
      case "toolEnded":
        return this.amend(entry.callId, () => ({
          state: entry.failed ? "failed" : "done",
          output: entry.output,
          diff: entry.diff,
        }));
      case "checked":
        return this.show({ kind: "check", status: entry.status, text: entry.text });
      case "todosChanged":
        this.todos = entry.todos;
        return;
      case "compacting":
        return this.show({ kind: "notice", text: "Summarising the conversation to make room." });
      case "hookStarted":
        return this.show({ kind: "hook", text: entry.text });
      case "notice":
      case "reply":
        return this.show({ kind: entry.type, text: entry.text });
      case "command":
        if (entry.turnId === this.turnId) return;
        this.echoed = entry.turnId;
        return this.pair(entry.turnId, { kind: "command", text: entry.text });
      case "turnEnded":
        return this.end(entry.turnId, entry);
      case "interrupted":
        this.stop();
        return this.show({ kind: "error", text: "The server stopped during this turn." });
    }
  }

  private show(...items: Item[]): void {
    this.items.push(...items);
  }

  private stream(kind: "text" | "reasoning", text: string): void {
    const earlier = this.arriving.at(-1)?.kind === kind ? this.arriving.pop() : undefined;
    const words = { kind, text: (earlier?.text ?? "") + text };
    this.arriving.push(words);
    this.items[earlier ? this.items.lastIndexOf(earlier) : this.items.length] = words;
  }

  /** Some providers use a call's id again in a later step, so a call that has its result is left alone. */
  private amend(callId: string, change: (call: Call) => Partial<Call>): void {
    const index = this.items.findLastIndex((item) => item.kind === "call" && item.callId === callId && !item.output);
    const blank: Call = {
      kind: "call",
      callId,
      tool: "edit",
      title: "",
      state: "writing",
      patches: {},
      output: "",
      diff: "",
    };
    const before = (this.items[index] as Call | undefined) ?? blank;
    const call = { ...before, ...change(before) };
    if (index >= 0) return void (this.items[index] = call);
    // An edit is shown while it is written, before the calls that come ahead of it have started.
    const waiting = this.items.findIndex((item) => item.kind === "call" && item.state === "writing");
    this.items.splice(waiting < 0 || call.state === "writing" ? this.items.length : waiting, 0, call);
  }

  /** A typed command and its reply can arrive in either order. A lone reply is shown only if it has news. */
  private pair(turnId: string, half: Item, hasNews = false): void {
    const other = this.halves.get(turnId);
    if (other) this.show(...(half.kind === "command" ? [half, other] : [other, half]));
    else if (hasNews) this.show(half);
    else this.halves.set(turnId, half);
  }

  private end(turnId: string, ending: Ending): void {
    const ran = turnId === this.turnId;
    if (ran) this.stop();
    if (ending.error) this.show({ kind: "error", text: ending.error });
    if (ran) this.show({ kind: "ending", turnId, ending });
    else if (!ending.error) this.pair(turnId, { kind: "reply", text: ending.text }, ending.changedFiles.length > 0);
  }

  private stop(): void {
    const unfinished = (item: Item): item is Call =>
      item.kind === "call" && ["writing", "running"].includes(item.state);
    this.items = this.items.map((item) => (unfinished(item) ? { ...item, state: "failed" } : item));
    this.items.push(...this.queued.splice(0).map((text): Item => ({ kind: "user", text })));
    this.turnId = undefined;
    this.arriving = [];
  }
}
