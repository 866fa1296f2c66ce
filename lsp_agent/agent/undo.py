"""Undo and redo turns: their changes to files and, if asked, the conversation."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from msgspec import Struct

from lsp_agent.agent.session import Rewound, Session
from lsp_agent.system.cancelling import uninterrupted
from lsp_agent.system.errors import ExplainedError
from lsp_agent.text.phrases import clipped, count, list_names, one_line
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.files import Workspace
from lsp_agent.workspace.journal import Author, Journal
from lsp_agent.workspace.reversal import Reversal, reversal
from lsp_agent.workspace.writer import Writer

_TITLE_LENGTH = 60
_FILES_SHOWN = 20


class UndoError(ExplainedError):
    pass


class Undone(Struct):
    lines: list[str] = []
    changed: list[Path] = []
    left: list[str] = []
    """What could not be restored, and why."""

    @property
    def text(self) -> str:
        return "\n".join(self.lines)


class Undo(Struct):
    workspace: Workspace
    journal: Journal
    writer: Writer

    async def undo(self, session: Session, turn: str | None = None, *, rewind: bool = False) -> Undone:
        """`turn` is a number or an id. Rewinding to before a turn undoes the later ones too."""
        return await self._whole(self._rewind if rewind else self._undo, session, turn)

    async def redo(self, session: Session, turn: str | None = None) -> Undone:
        return await self._whole(self._redo, session, turn)

    def choose(self, session: Session, turn: str | None, *, undone: bool = False) -> Author:
        """Without a name, the turn whose files were last changed, or last undone."""
        verb = "redo" if undone else "undo"
        if turn:
            if not self.journal.entries(author := Author(session.id, self.named(session, turn), undone)):
                raise UndoError(f"Turn {turn} has no changes to {verb}.")
            return author
        if not (authors := self.journal.authors(session.id, undoing=undone)):
            raise UndoError(f"There is nothing to {verb} in this session.")
        return authors[0]

    def last_session(self, *, undone: bool = False) -> str:
        """The one that last changed files in this folder, or whose change was last undone."""
        if not (authors := self.journal.authors(None, undoing=undone)):
            raise UndoError(f"There is nothing to {'redo' if undone else 'undo'} in {self.workspace.root}.")
        return authors[0].session

    def named(self, session: Session, name: str) -> str:
        """The id of a turn that is given by its number or its id."""
        numbered = {str(number): turn for number, turn in enumerate(session.turns, 1)}
        if name not in numbered and name not in session.turns:
            raise UndoError(f"There is no turn {name}. This session has {len(numbered)}.")
        return numbered.get(name, name)

    async def plan(self, author: Author) -> Reversal:
        self._refuse_if_unsaved_elsewhere([author])
        return await asyncio.to_thread(reversal, self.workspace, self.journal.entries(author))

    def listing(self, session: Session) -> list[str]:
        undone = self.undone(session)
        files = {turn: self._files(Author(session.id, turn)) or "no files" for turn in session.turns}
        return [f"{_title(session, turn)} {undone.get(turn) or f'({files[turn]})'}" for turn in session.turns]

    def changed(self, session: Session) -> list[str]:
        """The files that its turns have changed, the latest turn's first."""
        paths = (path for turn in reversed(session.turns) for path in self.journal.paths(Author(session.id, turn)))
        return list(map(self.workspace.name, dict.fromkeys(paths)))

    def undone(self, session: Session) -> dict[str, str]:
        """By turn, a remark that names the files which were put back."""
        authors = self.journal.authors(session.id, undoing=True)
        return {author.turn: f"(undone: {files})" for author in authors if (files := self._files(author))}

    async def _whole(
        self, work: Callable[[Session, str | None], Awaitable[Undone]], session: Session, turn: str | None
    ) -> Undone:
        async with session.undoing:
            with session.driving():
                return await uninterrupted(work(session, turn))

    async def _undo(self, session: Session, turn: str | None) -> Undone:
        return await self._reverse(session, [self.choose(session, turn)])

    async def _rewind(self, session: Session, turn: str | None) -> Undone:
        if not (turns := list(session.turns)):
            raise UndoError("There is no turn to rewind.")
        first = self.named(session, turn) if turn else turns[-1]
        standing = self.journal.authors(session.id, undoing=False)
        authors = [author for author in standing if author.turn in turns[turns.index(first) :]]
        outcome = await self._reverse(session, authors)
        outcome.lines.append(f"The conversation is back to before {_title(session, first)}")
        session.add(first, Rewound(first, tuple(author.turn for author in reversed(authors))))
        return outcome

    async def _redo(self, session: Session, turn: str | None) -> Undone:
        if turn or not (rewinding := session.rewinding):
            return await self._reverse(session, [self.choose(session, turn, undone=True)])
        authors = [Author(session.id, each, undoing=True) for each in rewinding.undid]
        self._refuse_if_unsaved_elsewhere(authors)
        session.add(rewinding.before_turn or "", Rewound(None))
        outcome = await self._reverse(session, authors)
        outcome.lines.append("The conversation is as it was before the rewind.")
        return outcome

    async def _reverse(self, session: Session, authors: Sequence[Author]) -> Undone:
        self._refuse_if_unsaved_elsewhere(authors)
        outcome = Undone()
        for author in authors:
            change, left = await self.plan(author)
            landed = await self.writer.apply(change, author._replace(undoing=not author.undoing))
            if left:
                self.journal.leave_outstanding(change.reverses)
            outcome.lines += self._report(_title(session, author.turn), landed.edits, left, redone=author.undoing)
            outcome.changed += landed.paths
            outcome.left += left
        outcome.changed = list(dict.fromkeys(outcome.changed))
        return outcome

    def _report(self, title: str, edits: Sequence[FileEdit], left: list[str], *, redone: bool) -> list[str]:
        done, failed = ("Redid", "Could not redo") if redone else ("Undid", "Could not undo")
        if not edits and not left:
            return [f"{done} {title}", "No file changed."]
        partly = f"{done} part of" if edits else failed
        return [
            f"{partly if left else done} {title}",
            *(edit.summary(self.workspace.name(edit.path)) for edit in edits[:_FILES_SHOWN]),
            *([f"...and {count(len(edits) - _FILES_SHOWN, 'more file')}."] if edits[_FILES_SHOWN:] else []),
            *(f"Not restored: {reason}" for reason in left),
        ]

    def _refuse_if_unsaved_elsewhere(self, authors: Sequence[Author]) -> None:
        self.writer.refuse_if_unsaved_elsewhere(path for author in authors for path in self.journal.paths(author))

    def _files(self, author: Author) -> str:
        return list_names([self.workspace.name(path) for path in self.journal.paths(author)])


def _title(session: Session, turn: str) -> str:
    if turn not in session.turns:
        return "a turn that was rewound"
    words = one_line(session.turns[turn])
    return f'turn {list(session.turns).index(turn) + 1}, "{clipped(words, _TITLE_LENGTH)}"'
