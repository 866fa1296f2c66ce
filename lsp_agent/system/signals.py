"""Turn a request to stop into a callback on the event loop, so that turns and children are closed properly."""

import asyncio
import signal
from collections.abc import Callable


def on_termination(stop: Callable[[], object]) -> None:
    """A second signal is not caught, in case closing hangs."""
    loop = asyncio.get_running_loop()

    def handle(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        if not loop.is_closed():
            loop.call_soon_threadsafe(stop)

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), handle)
