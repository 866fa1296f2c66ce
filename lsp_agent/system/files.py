"""Tell whether a file has changed, and replace its bytes and nothing else about it."""

import contextlib
import errno
import os
import shutil
import stat
from pathlib import Path

from msgspec import Struct

_DRAFT = ".lsp-agent"


class Signature(Struct, frozen=True, gc=False):
    written: int
    changed: int
    """In nanoseconds, like `written`. No program can set this one."""
    size: int
    inode: int
    mode: int
    """The permission bits."""


def signature_of(path: str | Path) -> Signature | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return Signature(
        status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino, stat.S_IMODE(status.st_mode)
    )


def mode_of(path: Path) -> int | None:
    return signature.mode if (signature := signature_of(path)) else None


def is_plain_file(path: str) -> bool:
    """A link to one is not."""
    try:
        return stat.S_ISREG(os.lstat(path).st_mode)
    except OSError:
        return False


def remove_drafts(folder: Path) -> None:
    """Those that `write_file` left when its process was killed."""
    for draft in folder.glob(f".{'[0-9a-f]' * 12}{_DRAFT}"):
        with contextlib.suppress(OSError):
            draft.unlink()


def write_file(path: Path, data: bytes, mode: int | None = None) -> None:
    """Atomic, unless a rename would cut a hard link or change the owner. `mode` is for a new file."""
    existing = path.stat() if path.exists() else None
    if existing and not (existing.st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        raise PermissionError(errno.EACCES, "The file is read-only", str(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    if existing and (existing.st_nlink > 1 or not os.access(path.parent, os.W_OK)):
        _write_in_place(path, data)
        return
    draft = path.with_name(f".{os.urandom(6).hex()}{_DRAFT}")
    try:
        draft.touch(mode=0o600 if existing or mode is not None else 0o666, exist_ok=False)
        draft.write_bytes(data)
        if existing:
            written = draft.stat()
            if (written.st_uid, written.st_gid) != (existing.st_uid, existing.st_gid):
                _write_in_place(path, data)
                return
            shutil.copystat(path, draft)
            os.utime(draft)
        elif mode is not None:
            draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _write_in_place(path: Path, data: bytes) -> None:
    """Grow the file first, so that a full disk is met before any old byte is overwritten."""
    size = path.stat().st_size
    try:
        # Closed before it is cut back, as closing tries once more to write what is buffered.
        with path.open("ab") as file:
            file.write(data[size:])
    except OSError:
        os.truncate(path, size)
        raise
    with path.open("r+b") as file:
        file.write(data[:size])
        file.truncate(len(data))
