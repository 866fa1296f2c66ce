/** Builds the parts and joins them. The agent's logic is all in the server. */

import * as vscode from "vscode";
import { drawAttention } from "./chat/attention";
import { chatCommands } from "./chat/commands";
import { Conversation } from "./chat/conversation";
import { FirstRun } from "./chat/first-run";
import { Panel, VIEW } from "./chat/panel";
import { Questions } from "./chat/questions";
import { registerCommands } from "./commands";
import { Activity } from "./editor/activity";
import { inlineChat } from "./editor/inline-chat";
import { InlinePrompt } from "./editor/inline-prompt";
import { LiveProgress } from "./editor/live-progress";
import { statusBar } from "./editor/status-bar";
import { reviewCommands } from "./review/commands";
import { Lenses } from "./review/lenses";
import { Marks } from "./review/marks";
import { ORIGINAL, Originals } from "./review/originals";
import { Review } from "./review/review";
import { setupCommands } from "./server/commands";
import { Keys } from "./server/keys";
import { Program } from "./server/program";
import { Server } from "./server/server";

let stop = async () => {};

export function activate(context: vscode.ExtensionContext): void {
  const { window, workspace, languages } = vscode;
  const program = new Program(context);
  const keys = new Keys(context.secrets);
  const questions = new Questions();
  const server = new Server(program, keys, (ask, withdrawn) => questions.ask(ask, withdrawn));
  const conversation = new Conversation(server, context.workspaceState);
  const review = new Review(server);
  const firstRun = new FirstRun(context.globalState);
  const panel = new Panel(context.extensionUri, server, conversation, questions, review, firstRun);
  const activity = new Activity(server);
  const progress = new LiveProgress(activity, questions);
  const prompt = new InlinePrompt();
  const marks = new Marks(review);
  const originals = new Originals(server, review);

  drawAttention(server, questions, panel);
  server.changed.event(() => server.ready || questions.drop());
  context.subscriptions.push(
    server.log,
    progress,
    prompt,
    marks,
    statusBar(server, conversation, questions, activity),
    window.registerWebviewViewProvider(VIEW, panel, { webviewOptions: { retainContextWhenHidden: true } }),
    languages.registerCodeLensProvider({ scheme: "file" }, new Lenses(review)),
    workspace.registerTextDocumentContentProvider(ORIGINAL, originals),
    workspace.onDidGrantWorkspaceTrust(() => server.restart()),
    workspace.onDidChangeConfiguration((change) => server.reconfigure(change)),
    window.onDidChangeVisibleTextEditors(() => (marks.draw(), progress.draw())),
    window.onDidChangeActiveTextEditor(() => (review.followEditor(), progress.draw(), panel.update())),
    window.onDidChangeTextEditorVisibleRanges(() => (progress.draw(), panel.update())),
    window.onDidChangeTextEditorSelection(() => panel.update()),
    ...registerCommands({
      ...setupCommands(server, program, keys),
      ...chatCommands(server, conversation, panel),
      ...reviewCommands(server, review, originals, prompt),
      inlineChat: () => inlineChat(server, conversation, prompt, progress),
      answerFixOnSave: (choice?: "suggest" | "apply") => firstRun.answerFixOnSave(choice),
      closeInline: () => prompt.close(),
      submitInline: (reply: vscode.CommentReply) => prompt.send(reply),
    }),
  );

  stop = () => server.stop();
  void server.restart();
  void firstRun.greet(() => panel.reveal());
}

export function deactivate(): Promise<void> {
  return stop();
}
