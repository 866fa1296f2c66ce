"""What the chat needs of a session, and what a session needs of the chat. Neither knows where the other is."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from lsp_agent.agent.events import Emitted
from lsp_agent.guard.questions import Approver
from lsp_agent.protocol.messages import StatusResult

Completions = tuple[int, Sequence[tuple[str, str]]]
"""Where the word to replace starts, and each label with its detail."""


class Link(Protocol):
    """What cannot be done raises ExplainedError."""

    @property
    def root(self) -> Path: ...

    async def send(self, text: str) -> str:
        """A message or a slash command. Returns the turn that answers."""

    async def cancel(self) -> None: ...

    async def status(self) -> StatusResult: ...

    async def complete(self, text: str) -> Completions:
        """`text` ends at the cursor."""


class Viewer(Approver, Protocol):
    """It may be told things before it runs. A question that is settled elsewhere is cancelled."""

    def follow(self, session_id: str, past: Sequence[Emitted]) -> None:
        """The chat is now in this session."""

    def hear(self, emitted: Emitted) -> None: ...

    def lose(self, reason: str) -> None:
        """The session can no longer be reached."""

    async def run(self, link: Link) -> int:
        """Until the user leaves. Returns the exit code."""


def is_exit(text: str) -> bool:
    """A terminal answers this command itself, as one that is attached must not end the editor's session."""
    return text.startswith("/") and text.split()[0] == "/exit"
