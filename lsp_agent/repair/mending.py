"""Fix one file's errors, cheapest first: the servers' own fixes for all of them, and then a model for the rest."""

from collections.abc import Callable, Sequence
from pathlib import Path

from lsp_agent.language.diagnostics import Diagnostic, without_foreign_values
from lsp_agent.repair.bench import Bench
from lsp_agent.repair.faults import cause_of, is_about_unused_code
from lsp_agent.repair.habits import Mentions
from lsp_agent.repair.outcome import Fix, Left, Outcome, Tier
from lsp_agent.repair.past import Past
from lsp_agent.repair.proposals import Excerpt, Proposer, excerpt_for
from lsp_agent.repair.quick_fixes import choose_quick_fix, with_imports
from lsp_agent.repair.verification import Rejection, Trial
from lsp_agent.system.errors import ExplainedError
from lsp_agent.text.document import Document
from lsp_agent.text.restyle import EditError
from lsp_agent.workspace.change import FileEdit

_ATTEMPTS = 3
_TITLE_LENGTH = 70


class Mending:
    def __init__(
        self, bench: Bench, texts: dict[Path, Document], errors: Sequence[Diagnostic], *, cumulative: bool = True
    ) -> None:
        """`texts` holds the file's, and is kept up to date, so that files mended side by side see each other's fixes.

        Unless `cumulative`, each fix is made on the original text, and can be applied alone.
        """
        self._bench, self._texts, self._cumulative = bench, texts, cumulative
        self._path, self._waiting = errors[0].path, list(errors)
        self._verdicts: dict[tuple[str, str], Left] = {}
        self._mentions, self._past = Mentions(bench, errors), Past(bench, errors)
        self.outcome = Outcome(self._path, texts[self._path], texts[self._path])

    async def run(self, proposer: Proposer | None) -> Outcome:
        for error in filter(is_about_unused_code, self._waiting):
            self._verdicts[cause_of(error)] = Left([], "unused code is never removed")
        try:
            while first := self._next(lambda verdict: verdict is None):
                await self._by_server(first)
            while proposer and (first := self._next(lambda verdict: bool(verdict and verdict.wants_model))):
                await self._by_model(first, proposer)
        except (ExplainedError, EditError) as error:
            for cause in map(cause_of, self._waiting):
                if cause not in self._verdicts or (proposer and self._verdicts[cause].wants_model):
                    self._verdicts[cause] = Left([], str(error).removesuffix("."))
        self.outcome.left += [
            verdict._replace(errors=errors)
            for cause, verdict in self._verdicts.items()
            if (errors := [error for error in self._waiting if cause_of(error) == cause])
        ]
        return self.outcome

    def _next(self, is_due: Callable[[Left | None], bool]) -> Diagnostic | None:
        return next((error for error in self._waiting if is_due(self._verdicts.get(cause_of(error)))), None)

    async def _by_server(self, first: Diagnostic) -> None:
        async with self._bench.showing(self._texts):
            trial = Trial(self._bench, [first], self.outcome.after, self._past)
            choice, fixes = await choose_quick_fix(trial, self._mentions), []
            rejection = choice.rejection
            for candidate in choice.candidates:
                if not (rejection := await trial.beyond(candidate.text)):
                    fixes.append(await self._fix(trial, candidate.title, "server", candidate.text))
            if fixes and choice.is_clear:
                await self._keep(trial, fixes[0])
            else:
                self._verdicts[cause_of(first)] = _left_by_servers(fixes, rejection)

    async def _by_model(self, first: Diagnostic, proposer: Proposer) -> None:
        async with self._bench.showing(self._texts):
            errors = [error for error in self._waiting if not is_about_unused_code(error)]
            excerpt = await excerpt_for(self._bench, first, errors, self.outcome.after)
        feedback = ""
        for attempt in range(_ATTEMPTS):
            reply = await proposer.reply(excerpt, attempt, feedback)
            if not (rejection := await self._try(excerpt, first, reply)):
                return
            self.outcome.rejections.append(rejection.reason)
            detail = without_foreign_values(rejection.detail, excerpt.text.plain + reply)
            feedback = f"This reply was rejected, as {rejection.reason}. Try another way.\n{reply}\n{detail}"
        given_up = [error for error in excerpt.errors if cause_of(error) == cause_of(first)]
        self._waiting = [error for error in self._waiting if error not in given_up]
        reason = f"the model's {_ATTEMPTS} fixes were rejected, the last as {self.outcome.rejections[-1]}"
        self.outcome.left.append(Left(given_up, reason))

    async def _try(self, excerpt: Excerpt, first: Diagnostic, reply: str) -> Rejection | None:
        if (text := excerpt.rewritten(reply)) is None:
            return Rejection("it holds no usable block of code")
        async with self._bench.showing(self._texts):
            trial = Trial(self._bench, excerpt.errors, excerpt.text)
            trial.required = [error for error in excerpt.errors if cause_of(error) == cause_of(first)]
            text = await with_imports(trial, self._mentions, text)
            if not (rejection := await trial.whole(text)):
                added = "".join(FileEdit(self._path, excerpt.text, text).added_lines[-1:]).strip()
                await self._keep(trial, await self._fix(trial, added[:_TITLE_LENGTH] or first.message, "model", text))
        return rejection

    async def _fix(self, trial: Trial, title: str, tier: Tier, text: Document) -> Fix:
        gone = (await trial.fate_of(self._waiting, text)).gone
        return Fix(title, tier, FileEdit(self._path, trial.text, text), gone, trial.revived[text])

    async def _keep(self, trial: Trial, fix: Fix) -> None:
        assert fix.edit.after
        self.outcome.fixes.append(fix)
        if self._cumulative:
            self._waiting = (await trial.fate_of(self._waiting, fix.edit.after)).left
            self.outcome.after = self._texts[self._path] = fix.edit.after
        else:
            self._waiting = [error for error in self._waiting if error not in fix.errors]


def _left_by_servers(choices: Sequence[Fix], rejection: Rejection | None) -> Left:
    if choices:
        titles = "; ".join(fix.title for fix in choices)
        return Left([], f"only you know whether one of these is meant: {titles}", tuple(choices))
    reason = f"the server's fix was rejected, as {rejection.reason}" if rejection else "the servers have no fix"
    return Left([], reason, wants_model=True)
