/** A text box between the lines of an editor. A comment thread is the only one that VS Code lends to extensions. */

import * as vscode from "vscode";

type Submit = (text: string, range: vscode.Range) => Promise<unknown>;

export class InlinePrompt {
  private controller?: vscode.CommentController;
  private submit?: Submit;

  /** The controller lives only as long as the box, so that no editor keeps a gutter for comments. */
  async open(editor: vscode.TextEditor, range: vscode.Range, placeHolder: string, submit: Submit): Promise<void> {
    this.dispose();
    const controller = (this.controller = vscode.comments.createCommentController("lspAgent", "lsp-agent"));
    this.submit = submit;
    controller.options = { prompt: placeHolder, placeHolder };
    await new Promise((asked) => {
      controller.commentingRangeProvider = {
        provideCommentingRanges: (document) => {
          if (document !== editor.document) return [];
          setTimeout(asked);
          return [new vscode.Range(range.start.line, 0, range.end.line, Number.MAX_SAFE_INTEGER)];
        },
      };
    });
    // Only a thread that VS Code opens itself gets the focus, and it opens one on the selection.
    editor.selection = new vscode.Selection(range.start, range.end);
    await vscode.commands.executeCommand("workbench.action.addComment");
  }

  /** The box stays, with its text, if the request is refused. */
  async send({ text, thread }: vscode.CommentReply): Promise<void> {
    if (!text.trim() || !thread.range) return;
    await this.submit?.(text, thread.range);
    await this.close();
  }

  async close(): Promise<void> {
    await vscode.commands.executeCommand("workbench.action.focusActiveEditorGroup");
    this.dispose();
  }

  dispose(): void {
    this.controller?.dispose();
    this.controller = this.submit = undefined;
  }
}
