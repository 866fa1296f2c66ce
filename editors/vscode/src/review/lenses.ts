import * as vscode from "vscode";
import { commandId } from "../commands";
import type { Hunk, ReviewFile, ReviewScope } from "../protocol";
import { rangeOf, type Review } from "./review";

type Offer = [title: string, command: string, scope: ReviewScope];

export class Lenses implements vscode.CodeLensProvider {
  readonly onDidChangeCodeLenses: vscode.Event<void>;

  constructor(private readonly review: Review) {
    this.onDidChangeCodeLenses = review.changed.event;
  }

  provideCodeLenses(document: vscode.TextDocument): vscode.CodeLens[] {
    const file = this.review.of(document.uri);
    if (!file) return [];
    const top = new vscode.Range(0, 0, 0, 0);
    const wider = [...(file.hunks.length > 1 ? forAll("file", { uri: file.uri }) : []), ...this.forTurn(file)];
    return [
      ...file.hunks.flatMap((hunk) => forHunk(file, hunk).map((offer) => lens(rangeOf(hunk, document), offer))),
      ...wider.map((offer) => lens(top, offer)),
    ];
  }

  /** Offered where the file's hunks are one turn's, and that turn changed other files too. */
  private forTurn(file: ReviewFile): Offer[] {
    const [turnId, ...others] = new Set(file.hunks.map((hunk) => hunk.turnId));
    const reach = this.review.files.filter(({ hunks }) => hunks.some((hunk) => hunk.turnId === turnId));
    return reach.length > 1 && !others.length ? forAll("turn", { turnId }) : [];
  }
}

function forHunk({ uri }: ReviewFile, { id, removed, touched }: Hunk): Offer[] {
  const scope = { uri, hunkId: id };
  const offers: (Offer | false)[] = [
    ["$(check) Accept", "accept", scope],
    !touched && ["$(discard) Reject", "reject", scope],
    ["$(comment) Comment", "comment", scope],
    removed.length > 0 && [`$(diff) ${removed.length} removed`, "compare", scope],
  ];
  return offers.filter((offer) => offer !== false);
}

function forAll(what: string, scope: ReviewScope): Offer[] {
  return [
    [`$(check-all) Accept ${what}`, "accept", scope],
    [`Reject ${what}`, "reject", scope],
    [`Comment on ${what}`, "comment", scope],
  ];
}

function lens(range: vscode.Range, [title, command, scope]: Offer): vscode.CodeLens {
  // An ordinary space after an icon would be dropped.
  return new vscode.CodeLens(range, {
    title: title.replace(") ", ")\u00a0"),
    command: commandId(command),
    arguments: [scope],
  });
}
