"""What a rule's pattern matches. `*` is the wildcard, and `\\*` is a star."""

import contextlib
import glob
import os
import posixpath
import re
import sys
import unicodedata
from functools import lru_cache
from itertools import islice
from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit

from lsp_agent.system.paths import canonical

LOOPBACK = ("localhost", "127.0.0.1", "::1")

_HOME = re.compile(r"(?:(?<!\S)~|\$HOME|\$\{HOME\})(?=[/\s]|$)")
_STARS = re.compile(r"(?<!\\)\*+")
# A rule that is pasted from a page may have no-break spaces, and must still deny.
_SPACES = re.compile("[ \xa0]+")
_PATH_WILDCARD = re.compile(r"(\\[*?]|\*\*/|\*+|\?)")
_PATH_WILDCARDS = {"\\*": r"\*", "\\?": r"\?", "**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}
_ADDRESS = re.compile(r"(?:(?P<protocol>[^:/]+)://)?(?P<host>\[.*\]|[^:/]*)(?::(?P<port>[^/]+))?(?P<path>.*)")
_MAX_EXPANDED = 1000
_CASE = re.IGNORECASE if sys.platform in ("darwin", "win32") else re.NOFLAG


def literal(text: str) -> str:
    """A pattern that matches only this."""
    return text.replace("*", "\\*")


def composed(text: str) -> str:
    """An accented letter has two spellings. Keyboards give one, and files from a Mac often have the other."""
    return unicodedata.normalize("NFC", text)


def _with_home(text: str) -> str:
    return _HOME.sub(lambda _: Path.home().as_posix(), text)


@lru_cache(maxsize=4096)
def text_pattern(pattern: str) -> re.Pattern[str]:
    """For a name or a command. `git *` also matches `git`, but not `gitk`."""
    pattern = pattern.strip()
    pieces = (_SPACES.split(piece.replace("\\*", "*")) for piece in _STARS.split(_with_home(pattern)))
    first, *others = (_SPACES.pattern.join(map(re.escape, words)) for words in pieces)
    # Each piece between stars takes its first match for good, so that no pattern takes exponential time.
    regex = first + "".join(f"(?>.*?{piece})" for piece in others[:-1]) + "".join(f".*{end}" for end in others[-1:])
    bare = f"|{text_pattern(pattern[:-1]).pattern}" if re.search(r"\s\*$", pattern) else ""
    return re.compile(regex + bare, re.DOTALL)


def could_match(pattern: str, start: str) -> bool:
    """Whether some command that starts with this text would match."""
    head, *wild = _STARS.split(_with_home(pattern))
    return head.startswith(start) or (bool(wild) and start.startswith(head))


def fixed_part(pattern: str, root: Path) -> tuple[Path, str]:
    """The canonical path up to a path pattern's first wildcard, and the rest of it."""
    parts = _with_home(pattern).rstrip("/").split("/")
    wild = next((n for n, part in enumerate(parts) if _PATH_WILDCARD.search(part)), len(parts))
    return canonical(root / "".join(f"{part}/" for part in parts[:wild])), "/".join(parts[wild:])


def expand(pattern: str, root: Path) -> list[Path]:
    """What a path pattern matches on disk, as far as that can be listed quickly: `**` spans one folder at most."""
    start, rest = fixed_part(pattern, root)
    ends = (end.removesuffix("**") for end in dict.fromkeys([rest.replace("**/", ""), rest]))
    wholes = (os.path.join(glob.escape(str(start)), end).rstrip(os.sep) or os.sep for end in ends)
    return [Path(path) for whole in wholes for path in islice(glob.iglob(whole, include_hidden=True), _MAX_EXPANDED)]


def telltale(pattern: str, root: Path) -> str:
    """Text that every path which the pattern matches has within one of its names."""
    start, rest = _start_and_rest(pattern.strip(), root)
    names = (name for piece in _PATH_WILDCARD.split(rest)[::2] for name in piece.split("/"))
    return max(names, key=len) or (start.name if start else "")


def may_match_under(pattern: str, folder: Path, root: Path) -> bool:
    start, _ = _start_and_rest(pattern.strip(), root)
    return start is None or start.is_relative_to(folder) or folder.is_relative_to(start)


def _start_and_rest(pattern: str, root: Path) -> tuple[Path | None, str]:
    """A name without a slash has no start, as it matches at any depth."""
    if "/" in _with_home(pattern).rstrip("/") or pattern in (".", "..", "/"):
        return fixed_part(pattern.rstrip("/") or "/.", root)
    return None, f"**/{pattern.rstrip('/')}"


@lru_cache(maxsize=4096)
def _path_pattern(pattern: str, root: Path, *, anywhere: bool) -> re.Pattern[str]:
    """As in an ignore file: a folder covers what is in it, and a name without a slash matches at any depth.

    Such a name is looked for in the workspace, and with `anywhere` outside it too.
    """
    start, rest = _start_and_rest(pattern, root)
    head = re.escape((start or root).as_posix().rstrip("/"))
    if anywhere and not start:
        head = f"(?:{head}|(?!{head}(?:/|$)).*)"
    if not pattern.strip("*"):
        rest = ""  # It is about the workspace itself too, which is what a search names by default.
    pieces = enumerate(_PATH_WILDCARD.split(rest))
    tail = "".join(_PATH_WILDCARDS.get(piece, ".*") if n % 2 else re.escape(piece) for n, piece in pieces)
    return re.compile(composed(f"{head}{tail and '/'}{tail}(?:/.*)?"), re.DOTALL | _CASE)


def matches_path(pattern: str, path: str, root: Path, *, anywhere: bool) -> bool:
    return bool(_path_pattern(pattern.strip(), root, anywhere=anywhere).fullmatch(composed(path).replace(os.sep, "/")))


def matches_host(pattern: str, protocol: str, host: str, port: int) -> bool:
    """`[PROTOCOL://]HOST[:PORT]`, each with wildcards."""
    wanted = _ADDRESS.match(pattern.lower())
    assert wanted is not None
    found = {"protocol": protocol, "host": host.lower().rstrip(".").strip("[]"), "port": str(port)}
    return all(text_pattern((wanted[part] or "*").strip("[]")).fullmatch(text) for part, text in found.items())


def port_of(url: SplitResult) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


def matches_url(pattern: str, url: str) -> bool:
    """`domain:HOST`, or `[PROTOCOL://]HOST[:PORT][/PATH]`. A path covers what is below it, with any query."""
    pattern, parts = pattern.strip().removeprefix("domain:"), urlsplit(url)
    hosts = [parts.hostname or ""]
    with contextlib.suppress(UnicodeError):
        hosts.append(hosts[0].encode().decode("idna"))
    if not any(matches_host(pattern, parts.scheme, host, port_of(parts)) for host in hosts):
        return False
    wanted = _ADDRESS.match(pattern)
    assert wanted is not None
    # As the server will read it, so that no escape or `..` leads around a rule.
    path = posixpath.normpath("/" + unquote(parts.path).lstrip("/")).rstrip("/")
    start = unquote(wanted["path"]).rstrip("/")
    forms = (path, f"{path}/", f"{path}?{unquote(parts.query)}")
    return any(text_pattern(each).fullmatch(form) for each in (start, f"{start}/*") for form in forms)
