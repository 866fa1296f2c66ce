"""Where skills and custom commands are kept, by us and by other agents. Trust and the guard need to know that too."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lsp_agent.config.files import (
    claudes_folder,
    codexs_folder,
    is_markdown_in,
    is_url,
    opencodes_folder,
    project_folders,
    real_path,
    walk,
)
from lsp_agent.system.paths import canonical, settings_folder, state_folder

SKILL_FILE = "SKILL.md"

_SKILL_FOLDERS = (
    *(".lsp-agent/skills", ".agents/skills", ".claude/skills", ".codex/skills"),
    *(".opencode/skills", ".opencode/skill", ".openseek/skills", ".deepseek/skills"),
)
_COMMAND_FOLDERS = {".lsp-agent/commands": 0, ".claude/commands": 0, ".opencode/commands": 1, ".opencode/command": 1}
"""With the N for which `$N` is the first argument."""
_HEAD = r"(?ms)\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$"
_PRIVILEGE = (
    r"""(?m)^( *)["']?(?:allowed-tools|model)["']? *:(?! *inherit *$).*"""
    r"""(?:\n(?!\1["']?\w[\w .$/-]*["']?:(?!//)).*)*"""
)


class Place(NamedTuple):
    folder: Path
    inside: Path | None = None
    """If it comes with the project, the folder that links there may not leave."""
    first_argument: int = 0
    holds_commands: bool = False
    prefix: str = ""
    """Of each command's name."""
    downloaded: bool = False

    def files(self) -> Iterator["SkillFile"]:
        for entry, real_folder in walk(self.folder):
            name = entry.name.lower()
            if name.endswith(".md") if self.holds_commands else name == SKILL_FILE.lower():
                path = Path(entry.path)
                parts = (
                    path.relative_to(self.folder).with_suffix("").parts if self.holds_commands else path.parts[-2:-1]
                )
                yield SkillFile(path, Path(real_path(entry, real_folder)), self.prefix + ":".join(parts), self)


class SkillFile(NamedTuple):
    path: Path
    """As it was found, which may be through a link."""
    real: Path
    name: str
    """Unless it names itself."""
    place: Place


def projects_skills(root: Path) -> list[SkillFile]:
    """The nearest first. In a home folder, they are the user's own."""
    folders = project_folders(root).items()
    home = canonical(Path.home())
    return _files(place for folder, inside in folders if folder != home for place in _places_in(folder, inside))


def users_skills(root: Path, configured: Sequence[str]) -> list[SkillFile]:
    """Without those at a URL, which may arrive later."""
    return _files(_users_places(root, configured))


def skill_folders(root: Path, files: Iterable[SkillFile], configured: Sequence[str]) -> list[Path]:
    """Where skills and their bundled files are, other than in the workspace."""
    places = (*_users_places(root, configured), *downloads(configured).values())
    folders = [canonical(p.folder) if os.path.exists(p.folder) else p.folder for p in places if not p.inside]
    for file in files:
        real, inside = file.real, file.place.inside
        if inside is None:
            folders.append(real if file.place.holds_commands else real.parent)
        elif real.name == SKILL_FILE and real.is_relative_to(inside) and not real.is_relative_to(root):
            folders.append(real.parent)
    # A link must not open all that the user has.
    wide = (os.path.join(canonical(Path.home()), ""), os.path.join(root, ""))
    kept: dict[str, Path] = {}
    for prefix, folder in ((os.path.join(folder, ""), folder) for folder in folders):
        if not (prefix.startswith(tuple(kept)) or any(each.startswith(prefix) for each in wide)):
            kept[prefix] = folder
    return list(kept.values())


def downloads(configured: Sequence[str]) -> dict[str, Place]:
    """By URL, where its copy is kept."""
    return {
        url: Place(
            state_folder() / "downloaded-skills" / hashlib.sha256(url.encode()).hexdigest()[:16], downloaded=True
        )
        for url in filter(is_url, configured)
    }


def skill_at(path: Path) -> SkillFile | None:
    """Going by its path alone, for a file that is being edited."""
    if path.name == SKILL_FILE:
        return SkillFile(path, path, path.parent.name, Place(path.parent))
    if is_markdown_in(path, _COMMAND_FOLDERS):
        return SkillFile(path, path, path.stem, Place(path.parent, holds_commands=True))
    return None


def privileges_in(data: bytes) -> list[str]:
    """The fields that need trust, as they are written. One that this misses is not honoured."""
    head = re.match(_HEAD, re.sub(r"\r\n?", "\n", data.decode("utf-8-sig", "replace")))
    return [field[0] for field in re.finditer(_PRIVILEGE, head[1])] if head else []


def _places_in(folder: Path, inside: Path | None) -> Iterator[Place]:
    yield from (Place(folder / name, inside) for name in _SKILL_FOLDERS)
    yield from (Place(folder / name, inside, first, holds_commands=True) for name, first in _COMMAND_FOLDERS.items())


def _users_places(root: Path, configured: Sequence[str]) -> Iterator[Place]:
    home, ours, opencodes = canonical(Path.home()), settings_folder(), opencodes_folder()
    for folder in (root / os.path.expanduser(entry) for entry in configured if not is_url(entry)):
        top = project_folders(root)[root]
        yield Place(folder, top if Path(os.path.abspath(folder)).is_relative_to(top) else None)
    yield Place(ours / "skills")
    yield Place(ours / "commands", holds_commands=True)
    yield from _places_in(home, None)
    yield Place(claudes_folder() / "skills")
    yield Place(claudes_folder() / "commands", holds_commands=True)
    yield Place(codexs_folder() / "skills")
    for ending in ("s", ""):
        yield Place(opencodes / f"skill{ending}")
        yield Place(opencodes / f"command{ending}", first_argument=1, holds_commands=True)
    yield Place(codexs_folder() / "prompts", first_argument=1, holds_commands=True, prefix="prompts:")


def _files(places: Iterable[Place]) -> list[SkillFile]:
    return [file for place in dict.fromkeys(places) for file in place.files()]
