"""Install a language server through multilspy, when the user asks, and remember how to start it.

multilspy's pins conflict with ours, so it runs in a virtual environment of its own. It takes any program that it
finds in its folder for a whole one, so each installation gets a new folder, which is recorded only once it is complete.
"""

import contextlib
import os
import re
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from lsp_agent.language.spec import PYTHON, TYPESCRIPT, C
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.files import write_file
from lsp_agent.system.paths import state_folder

if TYPE_CHECKING:
    from lsp_agent.system.processes import Processes

_MULTILSPY = "multilspy==0.1.1"
_SCRIPT = Path(__file__).with_name("multilspy_script.py")
_QUOTED_LINES = 12
# How pip, npm, requests and gem say it. To pip, an index that it cannot reach is one with no versions.
_OFFLINE = re.compile(
    r"from versions: none|ENOTFOUND|EAI_AGAIN|ECONN|ETIMEDOUT|ENETUNREACH|Max retries exceeded|timed out"
    r"|Unable to download data"
)


class Installable(NamedTuple):
    server: str
    extensions: tuple[str, ...]
    needs: tuple[str, ...] = ()
    """Programs that the installer runs and does not bring."""


_TYPESCRIPT = Installable("typescript-language-server", TYPESCRIPT, ("node", "npm"))
# multilspy knows four more. For Go it only looks on PATH. Its commands for C# and Java name one solution and one
# Eclipse workspace. Its Elixir server downloads and builds itself when started, which opening a folder must not cause.
LANGUAGES: Mapping[str, Installable] = {
    "cpp": Installable("clangd", C),
    "dart": Installable("dart", (".dart",)),
    "javascript": _TYPESCRIPT,
    "kotlin": Installable("kotlin-language-server", (".kt", ".kts")),
    "php": Installable("intelephense", (".php",), ("node", "npm")),
    "python": Installable("jedi-language-server", PYTHON),
    "ruby": Installable("solargraph", (".rb",), ("ruby", "gem")),
    "rust": Installable("rust-analyzer", (".rs",)),
    "typescript": _TYPESCRIPT,
}


class InstalledServer(msgspec.Struct, frozen=True):
    command: list[str]
    extensions: list[str]
    environment: dict[str, str]
    """To add to the usual variables."""


def installed_servers() -> dict[str, InstalledServer]:
    """By server name. A damaged record must not stop start-up: it counts as none, and installing replaces it."""
    try:
        return msgspec.json.decode(_record().read_bytes(), type=dict[str, InstalledServer])
    except (OSError, ValueError):
        return {}


async def install(language: str, processes: "Processes", progress: Callable[[str], None]) -> str:
    """Returns the server's name. An earlier installation stays in use unless this one succeeds."""
    wanted = LANGUAGES.get(language)
    if wanted is None:
        raise ExplainedError(
            f"No server can be installed for `{language}`. Choose one of: {', '.join(LANGUAGES)}. "
            "For another language, install its server yourself and add it under `servers` in the settings."
        )
    if missing := [program for program in wanted.needs if not await processes.find(program)]:
        raise ExplainedError(f"Install {' and '.join(missing)} (not on PATH), which {wanted.server} needs.")
    folder = _record().with_name(f"{wanted.server}-{os.urandom(4).hex()}")
    try:
        with contextlib.ExitStack() as unless_recorded:
            folder.mkdir(parents=True)
            unless_recorded.callback(shutil.rmtree, folder, ignore_errors=True)
            _remember(wanted.server, await _provision(language, folder, processes, progress))
            unless_recorded.pop_all()
    except OSError as error:
        raise ExplainedError(f"Could not install {wanted.server} in {folder.parent}: {error}") from error
    return wanted.server


async def _provision(
    language: str, folder: Path, processes: "Processes", progress: Callable[[str], None]
) -> InstalledServer:
    async def step(goal: str, python: str | Path, arguments: Sequence[str | Path]) -> bytes:
        # -I keeps PYTHONPATH, which may lead into the project, and the script's own folder out of the imports.
        finished = await processes.run([python, "-I", *arguments], folder)
        if finished.code:
            raise _failure(goal, finished.stdout + finished.stderr)
        return finished.stdout

    wanted = LANGUAGES[language]
    venv = folder / "multilspy"
    programs = venv / ("Scripts" if sys.platform == "win32" else "bin")
    progress("Installing multilspy in an environment of its own")
    await step("create a virtual environment", sys.executable, ["-m", "venv", venv])
    await step("install multilspy", programs / "python", ["-m", "pip", "install", "--quiet", _MULTILSPY])
    progress(f"Installing {wanted.server}")
    answer = await step(f"install {wanted.server}", programs / "python", [_SCRIPT, language, folder / "server"])
    (name, *arguments), environment = msgspec.json.decode(answer, type=tuple[list[str], dict[str, str]])
    # A bare name is a program that came with multilspy. On Windows, `find` also picks npm's `.cmd` shim.
    program = await processes.find(str(programs / name))
    if program is None:
        raise ExplainedError(f"multilspy reported {name}, which cannot be run. Install {wanted.server} yourself.")
    if not program.is_relative_to(venv):
        shutil.rmtree(venv, ignore_errors=True)
    return InstalledServer([str(program), *arguments], list(wanted.extensions), environment)


def _failure(goal: str, output: bytes) -> ExplainedError:
    text = output.decode(errors="replace").strip()
    summary = f"Could not {goal}."
    if _OFFLINE.search(text):
        summary += " The download failed: check the network, and your proxy and registry settings."
    return ExplainedError("\n".join([summary, *text.splitlines()[-_QUOTED_LINES:]]))


def _remember(name: str, server: InstalledServer) -> None:
    servers = installed_servers()
    write_file(_record(), msgspec.json.encode(servers | {name: server}))
    # Only the folder that was replaced goes. Another may belong to an installation that is still running.
    replaced = servers[name].command if name in servers else []
    for folder in _record().parent.glob(f"{name}-*"):
        if replaced and Path(replaced[0]).is_relative_to(folder):
            shutil.rmtree(folder, ignore_errors=True)


def _record() -> Path:
    return state_folder() / "servers" / "installed.json"
