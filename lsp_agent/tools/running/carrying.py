"""What one `bash` call leaves to the next in its session: the working folder and the exported variables.

Each call is still a new shell, as each has a sandbox of its own. One that may change either writes both down as it
exits. That record is the command's own word, so it is read as data, and the guard is shown all of it.
"""

import contextlib
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from lsp_agent.agent.session import Session
from lsp_agent.agent.tool import ToolError
from lsp_agent.agent.turn import Observer, Turn
from lsp_agent.guard.courses import Scripted
from lsp_agent.guard.sandbox.grant import Grant
from lsp_agent.system.paths import canonical
from lsp_agent.system.programs import Shell
from lsp_agent.tools.running.launcher import Launch
from lsp_agent.workspace.files import Workspace

_FOLDER_TOPIC, _VARIABLES_TOPIC = "Folder in which bash starts", "Variables that bash has kept"
_MAY_CHANGE = r"\b(cd|pushd|export|unset|source|declare|typeset|eval)\b|(^|[\s;&|({])(\.\s|[A-Z_]+\+?=)"
_LIST_VARIABLES = r"""for n in $(compgen -e); do printf '%s=%s\0' "$n" "${!n}"; done; printf '\0'"""
_SHELLS_OWN = ("PWD", "OLDPWD", "SHLVL", "_")
# These change how the shell reads a command, so the guard would judge another than the one that runs. So does an
# array index in a value, which arithmetic evaluates.
_STEERS_THE_SHELL = (
    r"(?s)(BASH\w*|ENV|SHELLOPTS|HOME|IFS|CDPATH|(GLOB|EXEC)IGNORE|PS\d|PROMPT_COMMAND|POSIXLY_CORRECT)=.*"
    r"|.*\[.*(\$\(|`).*"
)
_MAX_RECORD_BYTES = 4 << 20
_MAX_CARRIED_CHARACTERS = 20_000


class Carried:
    """The folder and the variables of one session."""

    def __init__(self, workspace: Workspace, folder: str) -> None:
        self._workspace = workspace
        self._folder = workspace.root / folder
        self._variables: dict[str, str | None] = {}

    @property
    def facts(self) -> dict[str, str]:
        at_root = self._folder == self._workspace.root
        names = (name if value is not None else f"{name} (unset)" for name, value in self._variables.items())
        return {
            _FOLDER_TOPIC: "" if at_root else self._workspace.name(self._folder),
            _VARIABLES_TOPIC: ", ".join(names),
        }

    def course(self, folder: Path | None = None) -> Scripted:
        return Scripted(self._standing(folder or self._folder), dict(self._variables))

    def launch(self, shell: Shell, script: str, course: Scripted, grant: Grant | None) -> Launch:
        """The variables are set by the shell, inside the sandbox, so that none can reach what builds that."""
        settings = []
        for name, value in course.variables.items():
            assignment = f"{name}={_on_one_line(value or '')}"
            if not (grant and name in grant.withheld):
                settings.append(f"unset {name}; " if value is None else f"export {assignment}; ")
            elif _is_quoted(name, script):
                settings.append(f"unset {name}; {assignment}; ")
        folder = self._standing(course.folder or self._workspace.root)
        return Launch([*shell.command, "".join(settings) + script], grant, folder)

    @contextlib.contextmanager
    def recording(self, shell: Shell, script: str, launch: Launch, notes: list[str]) -> Iterator[Launch]:
        """Take over what the launch leaves, and add to `notes` what could not be."""
        withheld = [name for name in (launch.grant.withheld if launch.grant else ()) if not _is_quoted(name, script)]
        if withheld:
            notes.append(f"It ran without your {', '.join(withheld)}, which could make it another command.")
        if "bash" not in shell.name.lower() or not re.search(_MAY_CHANGE, script):
            yield launch
            return
        with _record() as (file, redirection, descriptors):
            write = f"{{ set +eux; IFS=$'\\n'; {_PRINT_FOLDER}; printf '\\0'; {_LIST_VARIABLES}; }} 2>&- {redirection}"
            *start, text = launch.command
            # All on the script's first line, so that the shell's messages count lines as the model does.
            prelude = f"{text.removesuffix(script)}({write}); trap {shlex.quote(write)} EXIT; "
            yield replace(launch, command=[*start, prelude + script], descriptors=descriptors)
            file.seek(0)
            records = os.fsdecode(file.read(_MAX_RECORD_BYTES)).split("\0\0")
        if len(records) == 3:
            (_, *before), (folder, *after) = (record.split("\0") for record in records[:2])
            notes += [*self._move(folder.removesuffix("\n")), *self._export(before, after)]

    def _standing(self, folder: Path) -> Path:
        """Running it anywhere else could do harm, and a link in the folder's place would mislead the guard."""
        if folder != self._workspace.root and not self._is_fit(folder):
            self._folder, name = self._workspace.root, self._workspace.name(folder)
            raise ToolError(f"Not run: the folder {name} is gone. Commands now start in the workspace root.")
        return folder

    def _is_fit(self, folder: Path) -> bool:
        inside = folder.is_relative_to(self._workspace.root) and canonical(folder) == folder
        return inside and os.path.isdir(folder) and not self._workspace.withholds(folder)

    def _move(self, name: str) -> list[str]:
        if name and self._is_fit(folder := canonical(name)):
            self._folder = folder
            return []
        return [f"Only a folder of the workspace carries over, so the next command starts in {self._folder}."]

    def _export(self, before: Sequence[str], after: Sequence[str]) -> list[str]:
        old, new = (dict(entry.partition("=")[::2] for entry in entries) for entries in (before, after))
        refused = []
        for name in sorted(old | new):
            if old.get(name) == (value := new.get(name)) or name in _SHELLS_OWN:
                continue
            grown = self._variables | {name: value}
            is_name = name.isascii() and name.isidentifier()
            fits = len(str(grown)) <= _MAX_CARRIED_CHARACTERS
            if is_name and fits and not re.fullmatch(_STEERS_THE_SHELL, f"{name}={value}"):
                self._variables = grown
            else:
                refused.append(name)
        return [f"Not carried over to the next command: {', '.join(refused)[:200]}."] if refused else []


class Carrying:
    """What each session carries, for as long as that is in memory."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._sessions: WeakKeyDictionary[Session, Carried] = WeakKeyDictionary()

    def of(self, turn: Turn) -> Carried:
        """A resumed session has its folder back. Variables may hold secrets, so they are never stored."""
        if turn.session not in self._sessions:
            self._sessions[turn.session] = Carried(self._workspace, turn.session.told.get(_FOLDER_TOPIC, ""))
        return self._sessions[turn.session]


class CarriedBriefing(Observer):
    """Keeps the model right about where its commands run, also after a compaction or a restart."""

    def __init__(self, turn: Turn, carrying: Carrying) -> None:
        self._turn, self._carried = turn, carrying.of(turn)

    async def before_request(self) -> None:
        self._turn.tell(self._carried.facts)


def _on_one_line(value: str) -> str:
    return shlex.quote(value).replace("\n", r"'$'\n''")


def _is_quoted(name: str, script: str) -> bool:
    """Whether the script expands it. A withheld one is then set but not exported, unless the shell acts on it."""
    return name != "PATH" and bool(re.search(rf"\$\{{?{name}\b", script))


if sys.platform == "win32":
    _PRINT_FOLDER = "pwd -W"

    @contextlib.contextmanager
    def _record() -> Iterator[tuple[IO[bytes], str, Sequence[int]]]:
        with tempfile.TemporaryDirectory() as folder, open(path := Path(folder, "record"), "w+b") as file:
            yield file, f">>{shlex.quote(path.as_posix())}", ()

else:
    _PRINT_FOLDER = "pwd -P"

    @contextlib.contextmanager
    def _record() -> Iterator[tuple[IO[bytes], str, Sequence[int]]]:
        """A file with no name, so that no other command can reach it."""
        with tempfile.TemporaryFile() as file:
            yield file, f">&{file.fileno()}", [file.fileno()]
