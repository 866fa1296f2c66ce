"""Ask on plain lines, outside the chat. Questions go to stderr, and piped lines answer them in turn."""

import getpass
import signal
import sys

from lsp_agent.system.errors import ExplainedError
from lsp_agent.terminal.output import say, warn


def read_line(prompt: str, *, secret: bool = False) -> str | None:
    """None at the end of input."""
    # Under asyncio, the first Ctrl-C would wait for the line, and the answer would still be acted on.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if secret and sys.stdin.isatty():
        try:
            return getpass.getpass(prompt).strip()
        except EOFError:
            return None
    warn(prompt, end="")
    line = sys.stdin.readline()
    if not (line and sys.stdin.isatty()):
        warn("")  # No Enter was echoed.
    return line.strip() if line else None


def agrees(question: str) -> bool:
    return (read_line(f"{question} [y/N] ") or "").lower() in ("y", "yes")


def confirm(question: str) -> bool:
    """For what a stray line in a pipe must not agree to."""
    if not sys.stdin.isatty():
        raise ExplainedError("There is no terminal to ask on. Pass --yes to agree.")
    return agrees(question)


def ask(what: str, default: str | None = None) -> str:
    while (line := read_line(f"{what} [{default}]: " if default else f"{what}: ")) is not None:
        if answer := line or default:
            return answer
    raise ExplainedError("No answer was given, and nothing was saved.")


def choose(what: str, names: list[str], default: str | None, *, only_listed: bool = False) -> str:
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    for number, name in numbered.items():
        say(f"{number:>3}  {name}")
    while True:
        typed = ask(what, default)
        if (answer := numbered.get(typed, typed)) in names or not only_listed:
            return answer
        warn(f"There is no {what.lower()} {answer!r}. Type a name or a number from the list.")
