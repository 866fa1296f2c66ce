/** The server's `agent/*` extension of LSP, as docs/protocol.md gives it. */

import type { Diagnostic, Range } from "vscode-languageclient";

/** Strictest first. */
export const MODES = {
  plan: { icon: "checklist", summary: "Reads and plans, and changes nothing" },
  agent: { icon: "shield", summary: "Asks before edits and commands" },
  auto: { icon: "zap", summary: "Edits and runs sandboxed commands; you review afterwards" },
  yolo: { icon: "flame", summary: "Asks only about secrets and protected paths" },
};
export type Mode = keyof typeof MODES;

export interface Turn {
  sessionId: string;
  turnId: string;
}

export interface Usage {
  input: number;
  cached: number;
  output: number;
  costUsd: number | null;
}

export interface Todo {
  content: string;
  status: "pending" | "in_progress" | "completed";
}

export interface Ending {
  status: "completed" | "failed" | "cancelled" | "step_limit";
  text: string;
  error: string | null;
  usage: Usage;
  changedFiles: string[];
}

export type CheckStatus = "clean" | "errors" | "pending" | "unavailable";

export type AgentEvent = Turn &
  (
    | { type: "turnStarted" | "steered" | "text" | "reasoning" | "notice" | "hookStarted"; text: string }
    | { type: "retrying"; reason: string; attempt: number; delay: number }
    | { type: "responded" | "rewound" | "compacting" }
    | { type: "toolStarted"; callId: string; tool: string; title: string }
    | { type: "toolEnded"; callId: string; failed: boolean; output: string; diff: string }
    | { type: "checked"; status: CheckStatus; text: string }
    | { type: "todosChanged"; todos: Todo[] }
    | ({ type: "turnEnded" } & Ending)
  );

export interface PatchProgress extends Turn {
  callId: string;
  uri: string;
  state: "streaming" | "applied" | "failed";
  added: number;
  removed: number;
}

export interface Ask extends Turn {
  callId: string;
  kind: "permission" | "question" | "plan" | "trust";
  tool: string;
  title: string;
  reason: string;
  detail: string;
  uris: string[];
  options: { id: string; label: string }[];
}

export interface Answer {
  answer: string;
  feedback?: string;
}

export interface Status {
  model: string;
  models: string[];
  mode: Mode;
  profile: string;
  usage: Usage;
  contextTokens: number;
  contextWindow: number | null;
  problem: string | null;
  keyVariable: string | null;
}

export interface Hunk {
  id: string;
  turnId: string;
  line: number;
  count: number;
  removed: string[];
  touched: boolean;
}

export interface ReviewFile {
  uri: string;
  state: "changed" | "created" | "deleted";
  hunks: Hunk[];
}

/** With no field set, it is the whole review. */
export interface ReviewScope {
  hunkId?: string;
  uri?: string;
  turnId?: string;
}

export interface Place {
  uri: string;
  range?: Range;
}

export interface FileDiagnostics {
  uri: string;
  diagnostics: Diagnostic[];
}

export interface Completions {
  start: number;
  items: { label: string; detail: string }[];
}

export interface UndoOptions {
  turnId?: string;
  rewind?: boolean;
  redo?: boolean;
}

type InSession = { sessionId?: string };

/** Each request's params and result. */
export interface Requests {
  "agent/chat": [InSession & { text: string; context?: Place[]; diagnostics?: FileDiagnostics[] }, Turn];
  "agent/codeAction": [
    InSession & { textDocument: { uri: string }; range: Range; instruction: string; diagnostics: Diagnostic[] },
    Turn,
  ];
  "agent/cancel": [{ sessionId: string }, null];
  "agent/undo": [{ sessionId: string } & UndoOptions, { text: string }];
  "agent/status": [InSession, Status];
  "agent/complete": [{ text: string }, Completions];
  "agent/session/list": [object, { sessions: { sessionId: string; title: string; updated: number }[] }];
  "agent/session/history": [{ sessionId: string }, { events: AgentEvent[] }];
  "agent/review/list": [object, { files: ReviewFile[] }];
  "agent/review/accept": [ReviewScope, { text: string }];
  "agent/review/reject": [ReviewScope, { text: string }];
  "agent/review/comment": [ReviewScope & { text: string }, Turn];
  "agent/review/original": [{ uri: string }, { text: string }];
}
