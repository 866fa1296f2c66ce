"""Where skills and custom commands are kept, by us and by other agents. Trust and the guard need to know that too."""

import hashlib
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lsp_agent.config.files import is_markdown_in, opencodes_folder, project_folders
from lsp_agent.system.paths import canonical, settings_folder, state_folder

SKILL_FILE = "SKILL.md"
MAX_FOLDERS = 2000
"""That are searched under one place."""

_SKILL_FOLDERS = (
    *(".lsp-agent/skills", ".agents/skills", ".claude/skills", ".codex/skills"),
    *(".opencode/skills", ".opencode/skill", ".openseek/skills", ".deepseek/skills"),
)
_COMMAND_FOLDERS = {".lsp-agent/commands": 0, ".claude/commands": 0, ".opencode/commands": 1, ".opencode/command": 1}
"""With the N for which `$N` is the first argument."""
_NOT_SEARCHED = ("node_modules", "__pycache__")
_HEAD = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_PRIVILEGE = re.compile(
    r"""^( *)["']?(?:allowed-tools|model)["']? *:(?! *inherit *$).*(?:\n(?!\1["']?\w[\w .$/-]*["']?:(?!//)).*)*""",
    re.MULTILINE,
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
        for folder, names in _walk(self.folder):
            if self.holds_commands:
                for path in (folder / name for name in names if name.endswith(".md")):
                    name = ":".join(path.relative_to(self.folder).with_suffix("").parts)
                    yield SkillFile(path, self.prefix + name, self)
            elif found := next((name for name in names if name.lower() == SKILL_FILE.lower()), None):
                yield SkillFile(folder / found, folder.name, self)


class SkillFile(NamedTuple):
    path: Path
    """As it was found, which may be through a link."""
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
    own = [place for place in _users_places(root, configured) if not place.inside]
    folders = [canonical(place.folder) for place in (*own, *downloads(configured).values())]
    for file in files:
        real, inside = canonical(file.path), file.place.inside
        if inside is None:
            folders.append(real if file.place.holds_commands else real.parent)
        elif real.name == SKILL_FILE and real.is_relative_to(inside) and not real.is_relative_to(root):
            folders.append(real.parent)
    # A link must not open all that the user has.
    narrow = [each for each in folders if not any(path.is_relative_to(each) for path in (canonical(Path.home()), root))]
    outermost = set(narrow)
    return [folder for folder in dict.fromkeys(narrow) if outermost.isdisjoint(folder.parents)]


def downloads(configured: Sequence[str]) -> dict[str, Place]:
    """By URL, where its copy is kept."""
    return {
        url: Place(
            state_folder() / "downloaded-skills" / hashlib.sha256(url.encode()).hexdigest()[:16], downloaded=True
        )
        for url in filter(_is_url, configured)
    }


def skill_at(path: Path) -> SkillFile | None:
    """Going by its path alone, for a file that is being edited."""
    if path.name == SKILL_FILE:
        return SkillFile(path, path.parent.name, Place(path.parent))
    if is_markdown_in(path, _COMMAND_FOLDERS):
        return SkillFile(path, path.stem, Place(path.parent, holds_commands=True))
    return None


def privileges_in(data: bytes) -> list[str]:
    """The fields that need trust, as they are written. One that this misses is not honoured."""
    head = _HEAD.match(re.sub(r"\r\n?", "\n", data.decode("utf-8-sig", "replace")))
    return [field[0] for field in _PRIVILEGE.finditer(head[1])] if head else []


def _is_url(entry: str) -> bool:
    return entry.lower().startswith(("http://", "https://"))


def _places_in(folder: Path, inside: Path | None) -> Iterator[Place]:
    yield from (Place(folder / name, inside) for name in _SKILL_FOLDERS)
    yield from (Place(folder / name, inside, first, holds_commands=True) for name, first in _COMMAND_FOLDERS.items())


def _users_places(root: Path, configured: Sequence[str]) -> Iterator[Place]:
    top = project_folders(root)[root]
    for folder in (root / os.path.expanduser(entry) for entry in configured if not _is_url(entry)):
        yield Place(folder, top if Path(os.path.abspath(folder)).is_relative_to(top) else None)
    yield Place(settings_folder() / "skills")
    yield Place(settings_folder() / "commands", holds_commands=True)
    yield from _places_in(Path.home(), None)
    for ending in ("s", ""):
        yield Place(opencodes_folder() / f"skill{ending}")
        yield Place(opencodes_folder() / f"command{ending}", first_argument=1, holds_commands=True)
    yield Place(Path.home() / ".codex" / "prompts", first_argument=1, holds_commands=True, prefix="prompts:")


def _files(places: Iterable[Place]) -> list[SkillFile]:
    return [file for place in places for file in place.files()]


def _walk(top: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with its files, the shallowest first. Skills are often linked in, so links are followed, once."""
    waiting, seen = deque([top]), set[tuple[int, int]]()
    while waiting and len(seen) < MAX_FOLDERS:
        try:
            status = os.stat(folder := waiting.popleft())
            if (status.st_dev, status.st_ino) in seen:
                continue
            seen.add((status.st_dev, status.st_ino))
            _, inner, names = next(os.walk(folder), ("", [], []))
        except OSError:
            continue
        waiting += (folder / name for name in sorted(inner) if not name.startswith(".") and name not in _NOT_SEARCHED)
        yield folder, sorted(name for name in names if not name.startswith("."))
