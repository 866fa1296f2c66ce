"""Land an edit in an open buffer while the user types in it.

The edit carries the version that it was made for, so an editor that is ahead of us drops it. What the editor
answers proves nothing (Neovim drops an edit and answers that it applied it); only the text that it reports
next does. If typing came first, the edit is merged with that and sent again.
"""

import asyncio

from lsp_agent.text.diff import text_edits
from lsp_agent.text.document import Document
from lsp_agent.text.merge import rebase
from lsp_agent.workspace.buffer import Buffer, Editor
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.files import FileError

DEADLINE_SECONDS = 5
# After a refusal, how long the typing that would explain it may take to reach us.
_REFUSAL_SECONDS = 1


class ConflictError(FileError):
    def __init__(self, name: str) -> None:
        super().__init__(f"The user has just changed the same lines of {name}. Read it again.")


async def edit_buffer(editor: Editor, buffer: Buffer, before: Document, after: Document, name: str) -> FileEdit:
    """Returns the edit as it landed."""
    sent: list[FileEdit] = []
    landed: list[FileEdit] = []
    changed = asyncio.Event()

    def notice() -> None:
        landed.extend(edit for edit in sent if edit.after and buffer.document.reads_as(edit.after))
        changed.set()

    buffer.listeners.append(notice)
    try:
        async with asyncio.timeout(DEADLINE_SECONDS):
            while not landed:
                if buffer.closed:
                    raise FileError(f"The user closed {name} during the edit. Read it again.")
                current = buffer.document
                target = rebase(before, after, current)
                if target is None:
                    raise ConflictError(name)
                if target.reads_as(current):
                    # It arrived together with typing, in one report; or there was nothing to do.
                    landed.append(sent[-1] if sent else FileEdit(buffer.path, current, current))
                    break
                sent.append(FileEdit(buffer.path, current, target))
                changed.clear()
                claimed = await editor.apply(buffer, text_edits(current, target))
                async with asyncio.timeout(None if claimed else _REFUSAL_SECONDS):
                    await changed.wait()
    except TimeoutError:
        if not landed:
            raise FileError(f"The editor did not apply the edit to {name}. It may be busy or read-only.") from None
    finally:
        buffer.listeners.remove(notice)
    edit = landed[0]
    if edit.before and edit.after and edit.before.reads_as(buffer.untyped):
        buffer.untyped = edit.after
    return edit
