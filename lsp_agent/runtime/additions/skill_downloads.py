"""Keep the copies of skills that come from a URL fresh, in the background."""

import asyncio
import time
from collections.abc import Callable, Mapping
from typing import Any

from lsp_agent.config.skill_files import Place
from lsp_agent.system.files import signature_of
from lsp_agent.system.http import Http

_FRESH_SECONDS = 24 * 60 * 60
_CLOSING_SECONDS = 3


class Downloads:
    def __init__(self, http: Http, places: Callable[[], Mapping[str, Place]], arrived: Callable[[], None]) -> None:
        self._http, self._places, self._arrived = http, places, arrived
        self._tried: dict[str, asyncio.Task[None]] = {}
        self._failures: list[str] = []

    def start(self, older_than: float = _FRESH_SECONDS) -> "asyncio.Future[Any]":
        """Each URL is tried once, until `again`."""
        for url, place in self._places().items():
            copy = signature_of(place.folder)
            if url not in self._tried and (copy is None or time.time() - copy.written / 1e9 >= older_than):
                self._tried[url] = asyncio.create_task(self._download(url, place))
        return asyncio.shield(asyncio.gather(*self._tried.values()))

    async def again(self) -> None:
        self._tried = {url: task for url, task in self._tried.items() if not task.done()}
        await self.start(older_than=0)

    def take_failures(self) -> list[str]:
        failures, self._failures = self._failures, []
        return failures

    async def close(self) -> None:
        """A short run would otherwise never finish a download."""
        if self._tried:
            for task in (await asyncio.wait(self._tried.values(), timeout=_CLOSING_SECONDS))[1]:
                task.cancel()

    async def _download(self, url: str, place: Place) -> None:
        from lsp_agent.extensions.downloading import Download, DownloadError

        try:
            await Download(self._http.client, url).into(place.folder)
        except DownloadError as error:
            self._failures.append(str(error))
        self._arrived()
