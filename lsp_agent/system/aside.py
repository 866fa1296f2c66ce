"""Keep long computations off the event loop, where the editor's requests would wait for them."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

_MANY = 1000
_STRETCH_SECONDS = 0.01


async def aside_if_many(items: int, work: Callable[[*Ts], T], *arguments: *Ts) -> T:
    """For a few items, handing the work to a thread would take longer than doing it."""
    return await asyncio.to_thread(work, *arguments) if items >= _MANY else work(*arguments)


async def paced(items: Iterable[T]) -> AsyncIterator[T]:
    """For a loop that cannot go to a thread. Whenever it has run for a stretch, other work goes next."""
    since = time.monotonic()
    for item in items:
        yield item
        if time.monotonic() - since > _STRETCH_SECONDS:
            await asyncio.sleep(0)
            since = time.monotonic()
