"""Where editors differ from LSP and from each other, as data."""

from msgspec import Struct


class Quirks(Struct, frozen=True):
    save: str = "Save All"
    force_save: str = "Save All, overwriting"
    reload: str = "your editor's revert command"
    line_break: str = "\n"
    """What separates the lines of a message, in an editor that shows only one."""
    lowest_checked_version: int = 0
    """An edit with a lower version is applied unchecked, even to text that has moved on."""
    lines_are_terminated: bool = False
    """The editor counts lines by LF alone, and reports changes as if the last had one too."""
    forgets_messages: bool = False
    """A message goes at the next key, so repeating one disturbs nobody."""
    hides_command_errors: bool = False
    starts_one_per_root: bool = False
    """Unless we say that we take more folders, it starts a second lsp-agent for the chat file."""
    shows_images: bool = False
    splits_without_focus: bool = False
    """Asked to show a file without focus, it opens a split and goes there. With focus, it would replace the view."""


_BY_NAME = {
    "neovim": Quirks(
        ":wall",
        ":wall!",
        ":edit!",
        lowest_checked_version=1,
        lines_are_terminated=True,
    ),
    "helix": Quirks(
        ":write-all",
        ":write-all!",
        ":reload",
        " | ",
        forgets_messages=True,
        hides_command_errors=True,
        starts_one_per_root=True,
        splits_without_focus=True,
    ),
    "eglot": Quirks("C-x s", "C-x s", "M-x revert-buffer"),
    "visual studio code": Quirks(
        "File > Save All", "File > Save All, then Overwrite", "File > Revert File", shows_images=True
    ),
}


def quirks_of(client_name: str) -> Quirks:
    name = client_name.lower().replace("code-server", "visual studio code")
    return next((quirks for known, quirks in _BY_NAME.items() if name.startswith(known)), Quirks())
