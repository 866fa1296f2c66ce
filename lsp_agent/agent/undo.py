"""Undo and redo turns: their changes to files and, if asked, the conversation."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from lsp_agent.agent.session import Rewound, Session
from lsp_agent.agent.turn import own_words
from lsp_agent.language.findings import list_names
from lsp_agent.system.errors import ExplainedError
from lsp_agent.workspace.files import Workspace
from lsp_agent.workspace.journal import Author, Journal
from lsp_agent.workspace.reversal import Reversal, reversal
from lsp_agent.workspace.writer import Writer

_TITLE_LENGTH = 60


class UndoError(ExplainedError):
    pass


class Undone(Struct):
    text: str
    changed: list[Path]
    left: list[str]
    """What could not be restored, and why."""


class Undo(Struct):
    workspace: Workspace
    journal: Journal
    writer: Writer

    async def undo(self, session: Session, turn: str | None = None, *, rewind: bool = False) -> Undone:
        """`turn` is a number or an id. Rewinding to before a turn undoes the later ones too."""
        with session.driving():
            if not rewind:
                return await self._reverse(session, [self.choose(session, turn, undone=False)], undone=False)
            if not session.turns:
                raise UndoError("There is no turn to rewind.")
            turns = list(session.turns)
            turns = turns[turns.index(_named(session, turn)) :] if turn else turns[-1:]
            outcome = await self._reverse(session, turns[::-1], undone=False)
            session.add(turns[0], Rewound(turns[0]))
            outcome.text += "\nThe conversation is back to where it was before that."
            return outcome

    async def redo(self, session: Session, turn: str | None = None) -> Undone:
        with session.driving():
            if turn or not (turns := session.rewound_turns):
                return await self._reverse(session, [self.choose(session, turn, undone=True)], undone=True)
            session.add(turns[0], Rewound(None))
            return await self._reverse(session, [each for each in turns if each in session.turns], undone=True)

    def choose(self, session: Session, turn: str | None, *, undone: bool) -> str:
        """Without a name, the turn whose files were last changed, or last undone."""
        possible = [author.turn for author in self.journal.authors(session.id, undoing=undone)]
        verb = "redo" if undone else "undo"
        if turn and _named(session, turn) not in possible:
            raise UndoError(f"Turn {turn} has no changes to {verb}.")
        if not possible:
            raise UndoError(f"There is nothing to {verb} in this session.")
        return _named(session, turn) if turn else possible[0]

    def plan(self, author: Author) -> Reversal:
        self.writer.refuse_if_unsaved_elsewhere(self.journal.paths(author))
        return reversal(self.workspace, self.journal.entries(author))

    def listing(self, session: Session) -> list[str]:
        undone = self.undone(session)
        return [
            " ".join(filter(None, [_title(session, turn), self._files(Author(session.id, turn)), undone.get(turn)]))
            for turn in session.turns
        ]

    def undone(self, session: Session) -> dict[str, str]:
        authors = self.journal.authors(session.id, undoing=True)
        return {
            author.turn: f"(undone{self._files(author, ': {}')})" for author in authors if author.turn in session.turns
        }

    async def _reverse(self, session: Session, turns: Sequence[str], *, undone: bool) -> Undone:
        lines, outcome = [], Undone("", [], [])
        for turn in turns:
            change, left = self.plan(Author(session.id, turn, undone))
            if change.reverses:
                change = await self.writer.apply(change, Author(session.id, turn, not undone))
            lines.append(f"{'Redid' if undone else 'Undid'} {_title(session, turn)}")
            lines += [edit.summary(self.workspace.name(edit.path)) for edit in change.edits] or ["No file changed."]
            lines += (f"Not restored: {reason}" for reason in left)
            outcome.changed += (path for path in change.paths if path not in outcome.changed)
            outcome.left += left
        outcome.text = "\n".join(lines)
        return outcome

    def _files(self, author: Author, form: str = "({})") -> str:
        names = list_names([self.workspace.name(path) for path in self.journal.paths(author)])
        return names and form.format(names)


def _named(session: Session, name: str) -> str:
    numbered = {str(number): turn for number, turn in enumerate(session.turns, 1)}
    if name not in numbered and name not in session.turns:
        raise UndoError(f"There is no turn {name}. This session has {len(numbered)}.")
    return numbered.get(name, name)


def _title(session: Session, turn: str) -> str:
    if turn not in session.turns:
        return "a turn that was rewound"
    words = " ".join(own_words(session.turns[turn]).split())
    clipped = words if len(words) <= _TITLE_LENGTH else f"{words[:_TITLE_LENGTH]}..."
    return f'turn {list(session.turns).index(turn) + 1}, "{clipped}"'
