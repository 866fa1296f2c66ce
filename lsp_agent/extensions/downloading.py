"""Keep a copy of the skills at a URL: one Markdown file, or a folder whose `index.json` lists their files."""

import asyncio
import re
import shutil
import tempfile
from pathlib import Path, PurePosixPath
from urllib.parse import quote

import httpx2
import msgspec

from lsp_agent.config.skill_files import SKILL_FILE
from lsp_agent.system.errors import ExplainedError

MAX_FILES = 1000
MAX_BYTES = 32 << 20
_SECONDS = 30
_AT_ONCE = 8
_INDEX = "index.json"
_PLAIN_NAME = re.compile(r"(?!\.+\Z)[^\\/:\x00-\x1f]+")


class DownloadError(ExplainedError):
    pass


class _Entry(msgspec.Struct):
    name: str
    files: tuple[str, ...] = (SKILL_FILE,)


class _Index(msgspec.Struct):
    skills: list[_Entry]


class Download:
    def __init__(self, client: httpx2.AsyncClient, url: str) -> None:
        self._client, self._url, self._size = client, url, 0
        self._slots = asyncio.Semaphore(_AT_ONCE)

    async def into(self, folder: Path) -> None:
        """If anything fails, the copy from before stays."""
        try:
            async with asyncio.timeout(_SECONDS):
                files = await self._files(httpx2.URL(self._url))
            _replace(folder, files)
        except (DownloadError, httpx2.HTTPError, httpx2.InvalidURL, msgspec.DecodeError, OSError) as error:
            cause = f"it took over {_SECONDS} s" if isinstance(error, TimeoutError) else str(error) or repr(error)
            place = re.sub(r"(?<=//)[^/]*@|\?.*", "", self._url)
            raise DownloadError(f"The skills at {place} could not be fetched: {cause}") from None

    async def _files(self, url: httpx2.URL) -> dict[str, bytes]:
        path = PurePosixPath(url.path)
        if path.suffix == ".md":
            name = path.parent.name if path.name == SKILL_FILE else path.stem
            return {_checked(f"{name or url.host}/{SKILL_FILE}"): await self._get(url)}
        base = quote(url.path.removesuffix(_INDEX).rstrip("/"))
        index = msgspec.json.decode(await self._get(url.copy_with(path=f"{base}/{_INDEX}")), type=_Index)
        names = [_checked(f"{entry.name}/{file}") for entry in index.skills for file in entry.files]
        if len(names) > MAX_FILES:
            raise DownloadError(f"it lists over {MAX_FILES:,} files")
        fetching = [asyncio.create_task(self._get(url.copy_with(path=f"{base}/{quote(name)}"))) for name in names]
        try:
            return dict(zip(names, await asyncio.gather(*fetching), strict=True))
        finally:
            for task in fetching:
                task.cancel()

    async def _get(self, url: httpx2.URL) -> bytes:
        """Redirects are not followed: the user chose this address, and no other."""
        data = bytearray()
        async with self._slots, self._client.stream("GET", url) as response:
            if response.status_code != 200:
                moved = f", pointing to {response.headers['location']}" if response.has_redirect_location else ""
                raise DownloadError(f"{url.path} answered {response.status_code}{moved}")
            async for chunk in response.aiter_bytes():
                data += chunk
                self._size += len(chunk)
                if self._size > MAX_BYTES:
                    raise DownloadError(f"they are over {MAX_BYTES >> 20} MB")
        return bytes(data)


def _checked(name: str) -> str:
    if not all(map(_PLAIN_NAME.fullmatch, name.split("/"))):
        raise DownloadError(f"{name!r} is not a path inside a skill")
    return name


def _replace(folder: Path, files: dict[str, bytes]) -> None:
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        (draft := Path(scratch, "draft")).mkdir()
        for name, data in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(data)
        shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
