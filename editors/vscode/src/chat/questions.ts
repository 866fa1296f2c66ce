import * as vscode from "vscode";
import type { Answer, Ask } from "../protocol";
import type { Question } from "./bridge";

/** What the server is waiting to be told, oldest first. */
export class Questions {
  readonly changed = new vscode.EventEmitter<void>();
  private readonly waiting = new Map<number, { question: Question; settle: (answer: Answer) => void }>();
  private asked = 0;

  get current(): Question | undefined {
    return this.waiting.values().next().value?.question;
  }

  ask(ask: Ask, withdrawn: vscode.CancellationToken): Promise<Answer> {
    const id = ++this.asked;
    return new Promise((settle) => {
      this.waiting.set(id, { question: { ...ask, id }, settle });
      withdrawn.onCancellationRequested(() => this.answer(id, { answer: "reject" }));
      this.changed.fire();
    });
  }

  answer(id: number, answer: Answer): void {
    this.waiting.get(id)?.settle(answer);
    if (this.waiting.delete(id)) this.changed.fire();
  }

  drop(): void {
    for (const id of this.waiting.keys()) this.answer(id, { answer: "reject" });
  }
}
