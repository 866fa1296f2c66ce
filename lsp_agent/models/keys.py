"""Where a provider's key comes from, and keeping every key out of text."""

import asyncio
import contextlib
import os
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import AnyStr

from msgspec import Struct

from lsp_agent.models.table import PROVIDERS
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.files import write_file
from lsp_agent.system.paths import settings_folder
from lsp_agent.system.processes import Processes

KEY_VARIABLE = "LSP_AGENT_API_KEY"
SEARCH_KEY_VARIABLES = {"brave": "BRAVE_API_KEY", "exa": "EXA_API_KEY", "tavily": "TAVILY_API_KEY"}
# Other providers' keys are no safer with a command than the one in use.
SECRET_VARIABLES = frozenset({KEY_VARIABLE, *(provider.key_variable for provider in PROVIDERS.values())})

# A placeholder such as `ollama` is no secret, and is a word that ordinary text holds.
_SHORTEST_KEY = 16
_COMMAND_SECONDS = 60

KeyCommand = tuple[str, ...] | Callable[[], Awaitable[str]]
"""A program with its arguments, or a plugin's function."""

_secrets: set[str] = set()
"""Those that this process has met outside SECRET_VARIABLES."""
_taken: dict[str, str] = {}
"""The variables that are known to be for keys, with the values of those that have left the environment."""
_printed: dict[KeyCommand, str] = {}
_one_prompt_at_a_time = asyncio.Lock()


class NoKeyError(ExplainedError):
    pass


class Key(Struct, frozen=True):
    source: str
    """A variable, a file or a setting: where it came from, or where it should be put."""
    text: str = ""
    command: KeyCommand = ()
    fault: str | None = None

    def __repr__(self) -> str:
        return f"Key({self.source!r})"

    def __bool__(self) -> bool:
        return bool(self.text or self.command)

    async def reveal(self, *, afresh: bool = False) -> str:
        """A command is run once, and again only when what it printed has been refused."""
        if not self.command:
            return self.text
        async with _one_prompt_at_a_time:
            if afresh or self.command not in _printed:
                command = self.command
                key = checked_key(self.source, await (command() if callable(command) else _run(command, self.source)))
                if key.fault or not key.text:
                    raise NoKeyError(f"{self.source} {'gave' if callable(command) else 'printed'} no key.")
                _printed[command] = key.text
            return _printed[self.command]


def key_in(variable: str) -> Key:
    _taken.setdefault(variable, "")
    return checked_key(variable, os.environ.get(variable, _taken[variable]))


def take_keys_from_environment() -> None:
    """A cloud's SDK starts programs of its own, which get all of our environment."""
    for name in {*SECRET_VARIABLES, *_taken} & os.environ.keys():
        _taken[name] = keep_secret(os.environ.pop(name).strip())


def key_file(provider: str) -> Path:
    """The sandbox hides this folder, and the guard knows the suffix for a secret's."""
    return settings_folder() / "keys" / f"{provider}.key"


def stored_key(provider: str) -> Key | None:
    path = key_file(provider)
    try:
        key = checked_key(str(path), path.read_text("utf-8-sig", "replace"))
        if sys.platform != "win32" and path.stat().st_mode & 0o077:
            return Key(str(path), fault=f"Other users can read {path}. Run: chmod 600 '{path}'")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        return Key(str(path), fault=f"{path} cannot be read: {error.strerror}.")
    return key or None


def store_key(provider: str, text: str) -> Path:
    path = key_file(provider)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if path.exists():
        path.chmod(0o600)
    write_file(path, f"{text}\n".encode(), 0o600)
    return path


def keep_stored_keys_secret() -> None:
    with contextlib.suppress(OSError):
        for path in key_file("any").parent.iterdir():
            stored_key(path.stem)


def keep_secret(text: str) -> str:
    _secrets.add(text)
    return text


def without_keys(text: AnyStr) -> AnyStr:
    """Providers quote keys in their errors, and a command can read ours from the process table."""
    for key in (*(os.environ.get(name, "").strip() for name in SECRET_VARIABLES), *_secrets):
        if len(key) >= _SHORTEST_KEY:
            text = text.replace(key, "[key]") if isinstance(text, str) else text.replace(os.fsencode(key), b"[key]")
    return text


def is_key(text: str) -> bool:
    return text.isascii() and text.isprintable()


def checked_key(source: str, text: str) -> Key:
    text = keep_secret(text.strip())
    return Key(
        source, text, fault=None if is_key(text) else f"{source} holds characters that no key has. Set it again."
    )


async def _run(command: tuple[str, ...], setting: str) -> str:
    """It runs in the home folder, so that nothing in a project can stand in for it."""
    processes = Processes(SECRET_VARIABLES)
    try:
        processes.adopt_login_path()
        if (program := await processes.find(os.path.expanduser(command[0]))) is None:
            raise NoKeyError(f"{setting}: `{command[0]}` was not found.")
        async with asyncio.timeout(_COMMAND_SECONDS):
            finished = await processes.run([program, *command[1:]], Path.home(), limit=1 << 20)
    except TimeoutError:
        raise NoKeyError(f"{setting} did not finish in {_COMMAND_SECONDS} s.") from None
    except OSError as error:
        raise NoKeyError(f"{setting} cannot be run: {error.strerror}.") from error
    finally:
        await processes.close()
    # A password manager prints its notes after the password.
    text = keep_secret(finished.stdout.decode(errors="replace").strip().partition("\n")[0].strip())
    if finished.code:
        said = without_keys(finished.stderr.decode(errors="replace")).strip()[-300:]
        raise NoKeyError(f"{setting} exited with {finished.code}. {said}".strip())
    return text
