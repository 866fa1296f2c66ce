"""Put the guard's questions to the user, by the best means that their editor has."""

import asyncio
import contextlib

from pydantic import ValidationError

from lsp_agent.guard.questions import Answer, Origin, Question
from lsp_agent.lsp.editor import EditorLink
from lsp_agent.protocol import commands, methods
from lsp_agent.protocol.messages import AskOption, AskParams, AskResult
from lsp_agent.system.wire import RpcError, dig

_DIFF_LINES = 20


class Asker:
    def __init__(self, editor: EditorLink) -> None:
        self._editor = editor
        self._waiting: asyncio.Future[Answer] | None = None

    async def ask(self, question: Question, origin: Origin) -> Answer:
        """A command can answer too, whether or not a dialog is showing."""
        self._waiting = asyncio.get_running_loop().create_future()
        dialog = asyncio.create_task(self._put(question, origin))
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

    async def _put(self, question: Question, origin: Origin) -> None:
        editor = self._editor
        asked, detail = _describe(question)
        with contextlib.suppress(RpcError, ValidationError):
            if editor.extended:
                reply = await editor.connection.call(methods.ASK.name, self._params(question, origin).wire())
                result = AskResult.model_validate(reply)
                self.answer(Answer(result.answer, result.feedback))
                return
        with contextlib.suppress(RpcError):
            if choices := {option.label: option.id for option in question.options}:
                message, actions = f"{detail}\n\nlsp-agent: {asked}".lstrip("\n"), [{"title": t} for t in choices]
                chosen = await editor.connection.call(
                    "window/showMessageRequest", {"type": 3, "message": message, "actions": actions}
                )
                self.answer(Answer(choices.get(dig(chosen, "title"), "reject")))
                return
        # The detail comes last, as an editor without dialogs may show only one line.
        if "allow" in choices.values():
            how = f"{editor.quirks.run_command.format(commands.APPROVE)} or .reject"
        else:
            how = editor.quirks.run_command.format(commands.ANSWER)
            detail = "\n".join(f"{option.id}: {option.label}" for option in question.options)
        editor.show("warning", f"{asked} Answer with {how}\n{detail}")

    def _params(self, question: Question, origin: Origin) -> AskParams:
        return AskParams(
            session_id=origin.session_id,
            turn_id=origin.turn_id,
            call_id=origin.call_id,
            kind=question.kind,
            tool=question.tool,
            title=question.title,
            reason=question.reason,
            detail=question.detail,
            uris=list(map(self._editor.uri_of, question.paths)),
            options=[AskOption(id=option.id, label=option.label) for option in question.options],
        )


def _describe(question: Question) -> tuple[str, str]:
    """The question and its detail. Only a long diff is cut, and it still names each file."""
    reason = question.reason and f" ({question.reason})"
    if question.kind != "permission":
        return question.title + reason, question.detail
    if not question.paths and question.detail:
        return f"Run this command?{reason}", question.detail
    lines = question.detail.splitlines()
    if hidden := lines[_DIFF_LINES:]:
        headers = (line for line in hidden if line.startswith(("--- a/", "+++ b/")))
        lines[_DIFF_LINES:] = [f"...and {len(hidden)} more lines", *headers]
    return f"Allow {question.title}?{reason}", "\n".join(lines)
