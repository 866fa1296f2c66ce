"""Keep long computations off the event loop, where the editor's requests would wait for them."""

import asyncio
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

_MANY = 1000


async def aside_if_many(items: int, work: Callable[[*Ts], T], *arguments: *Ts) -> T:
    """For a few items, handing the work to a thread would take longer than doing it."""
    return await asyncio.to_thread(work, *arguments) if items >= _MANY else work(*arguments)
