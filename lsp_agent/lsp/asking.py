"""Put the guard's questions to the user, by the best means that their editor has."""

import asyncio
import contextlib

from pydantic import ValidationError

from lsp_agent.guard.gate import Answer, Question
from lsp_agent.lsp.editor import EditorLink
from lsp_agent.protocol import methods
from lsp_agent.protocol.messages import AskParams, AskResult
from lsp_agent.system.wire import RpcError, dig

_DIFF_LINES = 20


class Asker:
    def __init__(self, editor: EditorLink) -> None:
        self._editor = editor
        self._waiting: asyncio.Future[Answer] | None = None

    async def ask(self, question: Question) -> Answer:
        """A command can answer too, whether or not a dialog is showing."""
        self._waiting = asyncio.get_running_loop().create_future()
        dialog = asyncio.create_task(self._put(question))
        try:
            return await self._waiting
        finally:
            dialog.cancel()

    def answer(self, answer: Answer) -> bool:
        """False if nothing is being asked."""
        if self._waiting is None or self._waiting.done():
            return False
        self._waiting.set_result(answer)
        return True

    async def _put(self, question: Question) -> None:
        editor = self._editor
        asked, detail = _describe(question)
        with contextlib.suppress(RpcError, ValidationError):
            if editor.extended:
                reply = await editor.connection.call(methods.ASK.name, self._params(question).wire())
                self.answer(AskResult.model_validate(reply).answer)
                return
        with contextlib.suppress(RpcError):
            actions = [{"title": "Allow"}, {"title": "Reject"}]
            message = f"{detail}\n\nlsp-agent: {asked}".lstrip("\n")
            chosen = await editor.connection.call(
                "window/showMessageRequest", {"type": 3, "message": message, "actions": actions}
            )
            self.answer("allow" if dig(chosen, "title") == "Allow" else "reject")
            return
        # The detail comes last, as an editor without dialogs may show only one line.
        approve = editor.quirks.run_command.format("lsp-agent.approve")
        editor.show("warning", f"{asked} Answer with {approve} or .reject\n{detail}")

    def _params(self, question: Question) -> AskParams:
        action = question.action
        return AskParams(
            session_id=question.session_id,
            turn_id=question.turn_id,
            call_id=question.call_id,
            kind="permission",
            tool=action.tool,
            title=action.title,
            reason=question.reason,
            detail=action.detail,
            uris=list(map(self._editor.uri_of, action.paths)),
        )


def _describe(question: Question) -> tuple[str, str]:
    """The question and its detail. A command is shown whole. A long diff is cut, but still names each file."""
    action = question.action
    if action.effect == "command":
        return "Run this command?", action.detail
    lines = action.detail.splitlines()
    if hidden := lines[_DIFF_LINES:]:
        headers = (line for line in hidden if line.startswith(("--- a/", "+++ b/")))
        lines[_DIFF_LINES:] = [f"...and {len(hidden)} more lines", *headers]
    return f"Allow {action.title}? ({question.reason})", "\n".join(lines)
