/** The chat view. Its page keeps no state that matters, and can be loaded again at any time. */

import * as vscode from "vscode";
import { commandId } from "../commands";
import { attachmentInView } from "../editor/attachments";
import { messageOf, showFailure } from "../notices";
import type { Answer } from "../protocol";
import type { Review } from "../review/review";
import type { Server } from "../server/server";
import type { Entry, FromPage, ToPage } from "./bridge";
import type { Conversation } from "./conversation";
import type { FirstRun } from "./first-run";
import { loadPage } from "./page";
import type { Questions } from "./questions";

export const VIEW = "lspAgent.chat";
const BATCH_MILLISECONDS = 30;

export class Panel implements vscode.WebviewViewProvider {
  readonly visibilityChanged = new vscode.EventEmitter<void>();
  private view?: vscode.WebviewView;
  private loaded = Promise.withResolvers<void>();
  private unsent: Entry[] | "all" = "all";
  private sentState = "";
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly extension: vscode.Uri,
    private readonly server: Server,
    private readonly conversation: Conversation,
    private readonly questions: Questions,
    private readonly review: Review,
    private readonly firstRun: FirstRun,
  ) {
    conversation.appended.event((entry) => {
      if (this.unsent !== "all") this.unsent.push(entry);
      this.update();
    });
    conversation.replaced.event(() => {
      this.unsent = "all";
      this.update();
    });
    for (const part of [server, conversation, questions, review, firstRun]) part.changed.event(() => this.update());
  }

  get visible(): boolean {
    return this.view?.visible ?? false;
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    this.view = view;
    view.webview.onDidReceiveMessage((message: FromPage) => this.receive(message).catch(showFailure));
    view.onDidChangeVisibility(() => this.visibilityChanged.fire());
    view.onDidDispose(() => {
      [this.view, this.loaded] = [undefined, Promise.withResolvers()];
      this.visibilityChanged.fire();
    });
    loadPage(view.webview, this.extension);
    this.visibilityChanged.fire();
  }

  async reveal(): Promise<void> {
    if (!this.visible) await vscode.commands.executeCommand(`${VIEW}.focus`, { preserveFocus: true });
  }

  /** Only for what the user asked for just now. */
  async focus(...first: ToPage[]): Promise<void> {
    await vscode.commands.executeCommand(`${VIEW}.focus`);
    await this.loaded.promise;
    for (const message of [...first, { type: "focus" } as const]) this.post(message);
  }

  update(): void {
    this.timer ??= setTimeout(() => this.flush(), BATCH_MILLISECONDS);
  }

  private flush(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    if (!this.view) return void (this.unsent = "all");
    const { status, fault, working, entries } = this.conversation;
    if (this.unsent === "all") this.post({ type: "entries", entries, replace: true });
    else if (this.unsent.length) this.post({ type: "entries", entries: this.unsent, replace: false });
    this.unsent = [];

    const [availability, question] = [this.server.availability, this.questions.current];
    const state = {
      availability,
      status,
      fault,
      working,
      question,
      changes: this.review.summary,
      inView: attachmentInView(),
      offersFixOnSave: this.firstRun.offersFixOnSave,
    };
    const serialised = JSON.stringify(state);
    if (serialised === this.sentState) return;
    this.sentState = serialised;
    this.post({ type: "state", state });
    this.view.badge = { value: question ? 1 : 0, tooltip: question ? "Waiting for your answer" : "" };
  }

  /** What the user says to the model belongs in the transcript. A plain yes or no shows in the call itself. */
  private answer(id: number, answer: Answer): void {
    const question = this.questions.current;
    if (question?.id !== id) return;
    const chosen = question.kind === "question" && question.options.find((option) => option.id === answer.answer);
    const text = [chosen && chosen.label, answer.feedback?.trim()].filter(Boolean).join(". ");
    if (text) this.conversation.append(question.sessionId, { type: "answered", text });
    this.questions.answer(id, answer);
  }

  private post(message: ToPage): void {
    void this.view?.webview.postMessage(message);
  }

  private async receive(message: FromPage): Promise<void> {
    switch (message.type) {
      case "loaded":
        [this.unsent, this.sentState] = ["all", ""];
        this.flush();
        return this.loaded.resolve();
      case "send":
        return this.conversation
          .send(message.text, message.context)
          .catch((error) => this.post({ ...message, type: "unsent", reason: messageOf(error) }));
      case "complete": {
        const { text } = message;
        const completions = await this.server
          .request("agent/complete", { text })
          .catch(() => ({ start: 0, items: [] }));
        return this.post({ type: "completions", text, completions });
      }
      case "answer":
        return this.answer(message.id, message.answer);
      case "run":
        return vscode.commands.executeCommand(commandId(message.command), message.argument);
    }
  }
}
