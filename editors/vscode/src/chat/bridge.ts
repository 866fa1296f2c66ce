/** What passes between the extension and the page in its panel. */

import type { AgentEvent, Answer, Ask, Completions, PatchProgress, Place, ReviewFile, Status } from "../protocol";

export interface Availability {
  state: "starting" | "ready" | "noFolder" | "untrusted" | "missing" | "installing" | "failed";
  detail?: string;
}

/** A transcript is the server's events, and what only this end knows. */
export type Entry =
  | AgentEvent
  | ({ type: "patch"; name: string } & PatchProgress)
  | { type: "command" | "queued"; turnId: string; text: string }
  | { type: "reply" | "answered"; text: string }
  | { type: "interrupted" };

export interface Attachment extends Place {
  label: string;
}

export interface ChangedFile {
  uri: string;
  name: string;
  state: ReviewFile["state"];
  added: number;
  removed: number;
  turnIds: string[];
}

export type Question = Ask & { id: number };

export interface PanelState {
  availability: Availability;
  status?: Status;
  /** Why there is no status, such as a mistake in the settings. */
  fault?: string;
  working: boolean;
  question?: Question;
  changes: ChangedFile[];
  /** What the user is looking at in the editor. */
  inView?: Attachment;
  offersFixOnSave?: boolean;
}

export type ToPage =
  | { type: "state"; state: PanelState }
  | { type: "entries"; entries: Entry[]; replace: boolean }
  | { type: "completions"; text: string; completions: Completions }
  | { type: "attach"; attachment: Attachment }
  | { type: "unsent"; text: string; context: Attachment[]; reason: string }
  | { type: "focus" };

export type FromPage =
  | { type: "loaded" }
  | { type: "send"; text: string; context: Attachment[] }
  | { type: "complete"; text: string }
  | { type: "answer"; id: number; answer: Answer }
  | { type: "run"; command: string; argument?: unknown };
