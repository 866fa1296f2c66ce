"""The lines that frame the chat: its banner, what is going on, and the model, mode, cost and context. Pure."""

from pathlib import Path

from rich.text import Text

from lsp_agent import __version__
from lsp_agent.protocol.messages import StatusResult
from lsp_agent.terminal.chat.lines import ACCENT, Lines, clipped, folded, hanging, plain, wrapped

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_MODES = {"plan": "blue", "agent": "green", "auto": "yellow", "yolo": "bold red"}


def banner(root: Path, width: int, *, attached: bool) -> Lines:
    at_home = not attached and root.is_relative_to(Path.home())
    folder = str("~" / root.relative_to(Path.home()) if at_home else root)
    name = plain("lsp-agent", f"bold {ACCENT}").append(f" {__version__}", "dim")
    title = name.append(plain(f"  {'attached to the editor in ' * attached}{folder}"))
    tips = plain("/ for commands · @ for files and symbols · Alt-Enter for a new line", "dim")
    return hanging("  ", [*folded(title, width - 2), *wrapped(tips, width - 2)])


def activity_line(activity: str, seconds: float, width: int) -> Text:
    minutes, rest = divmod(int(seconds), 60)
    elapsed = f"{minutes} min {rest} s" if minutes else f"{rest} s"
    line = plain(f"{_SPINNER[int(seconds * 10) % len(_SPINNER)]} {activity}", ACCENT)
    return clipped(line.append(f" · {elapsed} · Ctrl-C cancels", "dim"), width)


def status_line(status: StatusResult, width: int) -> Text:
    """Where room is short, the mode is what stays."""
    tokens, window, cost = status.context_tokens, status.context_window, status.usage.cost_usd
    context = f"{_thousands(tokens)} of {_thousands(window)} context" if window else f"{_thousands(tokens)} tokens"
    mode = plain(f"{status.mode} mode", _MODES[status.mode])
    model, short = (plain(name, "dim") for name in (status.model, status.model.rpartition("/")[2]))
    spent = plain("cost unknown" if cost is None else f"${cost:.4f}" if 0 < cost < 1 else f"${cost:.2f}", "dim")
    filled = plain(context, "yellow" if window and tokens > 0.8 * window else "dim")
    for parts in ([model, mode, spent, filled], [short, mode, spent, filled], [short, mode, spent], [mode, spent]):
        if (line := Text("  ").append(plain(" · ", "dim").join(parts))).cell_len <= width:
            return line
    return clipped(mode, width)


def _thousands(number: int) -> str:
    if number >= 999_500:
        return f"{number / 1e6:.1f}M".replace(".0", "")
    return f"{number / 1000:.{int(number < 10_000)}f}k" if number >= 1000 else str(number)
