"""Find a project's interpreter or compiler from its files alone, running nothing."""

import base64
import hashlib
import os
import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

import platformdirs
from msgspec.structs import replace

from lsp_agent.language.spec import Options, Site, Toolchain
from lsp_agent.system.programs import find_program
from lsp_agent.system.wire import Json, dig

ENVIRONMENT_FOLDERS = (".venv", "venv", ".conda", "env")
_TY_SKIPS = tuple(
    f"**/{name}" for name in ("dist", "_build", "buck-out", "venv", ".venv", "node_modules", ".tox", ".nox")
)


def ty_toolchain(site: Site) -> Toolchain:
    """The environment goes by variable and not by setting, so that one named in the project's configuration wins."""
    sources = dig(_toml(site.root / "ty.toml"), "src") or dig(_toml(site.root / "pyproject.toml"), "tool.ty.src")
    included, excluded = (_globs(dig(sources, name)) for name in ("include", "exclude"))
    skipping = Toolchain(included=() if "." in included else included, excluded=(*_TY_SKIPS, *excluded))
    if (prefix := _python_environment(site) or _python_for_a_shim()) is None:
        return skipping
    variables = {"VIRTUAL_ENV": "", "CONDA_PREFIX": str(prefix), "CONDA_DEFAULT_ENV": prefix.name}
    if (prefix / "pyvenv.cfg").is_file():
        variables = {"VIRTUAL_ENV": str(prefix)}
    return replace(
        skipping, options=Options(environment=variables), description=str(prefix), packages=_site_packages(prefix)
    )


def pyright_toolchain(site: Site) -> Toolchain:
    """Pyright runs the interpreter that it is given. Without trust it gets ours, and the project's packages."""
    prefix = _python_environment(site)
    packages = prefix and _site_packages(prefix)
    python: dict[str, object] = {}
    analysis = {"extraPaths": [str(packages)]} if packages and not site.trusted else {}
    if not site.trusted:
        python["pythonPath"] = os.path.realpath(sys.executable)
    elif prefix:
        interpreters = (prefix / name for name in ("bin/python", "Scripts/python.exe", "python.exe"))
        python["pythonPath"] = next((str(path) for path in interpreters if path.exists()), None)
    settings = {"python": python | {"analysis": analysis}, "basedpyright": {"analysis": analysis}}
    manifest = _toml(site.root / "pyproject.toml")
    # Its JSON may hold comments, so only this one list is picked out.
    listed = re.search(r'"ignore"\s*:\s*\[(.*?)\]', read_marker(site.root / "pyrightconfig.json"), re.DOTALL)
    in_toml = dig(manifest, "tool.basedpyright.ignore") or dig(manifest, "tool.pyright.ignore")
    ignored = _globs(re.findall(r'"(.*?)"', listed[1]) if listed else in_toml)
    return Toolchain(Options(settings=settings), str(prefix or ""), packages, excluded=ignored)


def tsserver_toolchain(site: Site) -> Toolchain:
    """The project's TypeScript is its code. Without trust, the one installed beside the server is used."""
    beside_server = Path(os.path.realpath(site.program)).parents
    for folder in [*(upwards(site.root, site.folder) if site.trusted else ()), *beside_server]:
        tsserver = folder / "node_modules/typescript/lib/tsserver.js"
        if tsserver.is_file() and (site.trusted or not folder.is_relative_to(site.folder)):
            return Toolchain(Options({"tsserver": {"path": str(tsserver)}}), str(tsserver.parents[1]))
    return Toolchain(needs_trust="the project's TypeScript")


def upwards(start: Path, top: Path) -> list[Path]:
    return [folder for folder in (start, *start.parents) if folder.is_relative_to(top)]


def _python_environment(site: Site) -> Path | None:
    candidates = (prefix for folder in upwards(site.root, site.folder) for prefix in _environments_of(folder))
    active = (Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name))
    for prefix in (*candidates, *active):
        if os.path.isfile(prefix / "pyvenv.cfg") or os.path.isdir(prefix / "conda-meta"):
            return prefix
    return None


def _python_for_a_shim() -> Path | None:
    """ty takes the Python on PATH. If that is a shim, such as pyenv's, it would take ours, with our packages."""
    python = find_program("python3", os.environ) or find_program("python", os.environ)
    return Path(sys.base_prefix) if python is None or python.parent.name == "shims" else None


def _environments_of(folder: Path) -> Iterator[Path]:
    yield from (folder / name for name in ENVIRONMENT_FOLDERS)
    if (folder / "poetry.lock").is_file():
        yield from _poetry_environments(folder)
    for name in ("environment.yml", "environment.yaml"):
        if named := re.search(r"""^name:\s*["']?([\w.-]+)""", read_marker(folder / name), re.MULTILINE):
            registered = read_marker(Path.home() / ".conda/environments.txt").splitlines()
            yield from (prefix for prefix in map(Path, registered) if prefix.name == named[1])


def _poetry_environments(folder: Path) -> list[Path]:
    """Poetry names an environment after the project and a hash of its folder. The latest used comes first."""
    manifest = _toml(folder / "pyproject.toml")
    name = str(dig(manifest, "project.name") or dig(manifest, "tool.poetry.name") or "non-package-mode")
    digest = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(os.path.normcase(folder))).digest())
    stem = f"{re.sub(r'[-_.]+', '-', name).lower()[:42]}-{digest[:8].decode()}-py"
    cache = os.environ.get("POETRY_CACHE_DIR") or platformdirs.user_cache_path("pypoetry", appauthor=False)
    store = Path(os.environ.get("POETRY_VIRTUALENVS_PATH") or Path(cache, "virtualenvs"))
    found = [path for path in store.glob("*") if path.name.startswith(stem) and path.is_dir()]
    return sorted(found, key=os.path.getmtime, reverse=True)


def _site_packages(prefix: Path) -> Path | None:
    return max([*prefix.glob("lib/python*/site-packages"), *prefix.glob("Lib/site-packages")], default=None)


def _toml(path: Path) -> Json:
    try:
        return tomllib.loads(read_marker(path))
    except (tomllib.TOMLDecodeError, RecursionError):
        return None


def _globs(patterns: Json) -> tuple[str, ...]:
    return (
        tuple(str(each).removeprefix("./").strip("/") or "." for each in patterns) if isinstance(patterns, list) else ()
    )


def read_marker(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    except OSError:
        return ""
