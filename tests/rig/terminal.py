"""A real terminal program in a tmux of its own: press keys, read the screen, take a picture."""

import html
import re
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
from rich.cells import cell_len
from rich.style import Style
from rich.terminal_theme import MONOKAI
from rich.text import Text

from tests.rig.project import real_program

_CONFIGURATION = """
set -g default-terminal tmux-256color
set -g status off
set -g remain-on-exit on
set -g history-limit 20000
set -s escape-time 0
"""
_POLL_SECONDS = 0.03
# A program takes Escape for the Alt of whichever key follows at once.
_ESCAPE_SECONDS = 0.1

# At this size the font's box-drawing characters fill a cell exactly, and so join up.
_CELL_WIDTH, _CELL_HEIGHT, _FONT_SIZE, _MARGIN = 9, 17, 15, 12
_PAGE = f"""<!doctype html><meta charset="utf-8"><style>
body {{ margin: {_MARGIN}px; overflow: hidden; font: {_FONT_SIZE}px/{_CELL_HEIGHT}px "DejaVu Sans Mono", monospace; }}
div {{ display: flex; height: {_CELL_HEIGHT}px; }}
span {{ flex: none; white-space: pre; text-align: center; }}
</style>"""
# Rich misreads the colour of an underline, and drops an underline that has a shape.
_UNDERLINE_COLOUR, _UNDERLINE_SHAPE = re.compile(r"\x1b\[5[89][\d;:]*m"), re.compile(r"(?<=[\[;])4:[1-5](?=[\d;]*m)")


class Terminal:
    """The program gets `environment` and nothing else, but for what a terminal sets."""

    def __init__(self, command, *, cwd, environment, columns=120, rows=36):
        # Not under pytest's folder: the path of a socket has to be short.
        self._folder = tempfile.TemporaryDirectory(prefix="terminal-")
        self._environment = {"LANG": "C.UTF-8", "COLORTERM": "truecolor"} | environment
        self._program = [real_program("tmux"), "-u", "-S", f"{self._folder.name}/socket"]
        self.columns, self.rows = columns, rows
        configuration = Path(self._folder.name, "tmux.conf")
        configuration.write_text(_CONFIGURATION)
        # tmux hands a command of one word to a shell, and `env` makes it two.
        session = ["new-session", "-dPF", "#{pane_pid}", "-x", columns, "-y", rows, "-c", cwd, "env", *command]
        self.process = psutil.Process(int(self._tmux("-f", configuration, *session)))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def press(self, *keys):
        """Keys by tmux's names: `Enter`, `Escape`, `Tab`, `Space`, `C-w`, `M-x`, `Down`, `j`."""
        for key in keys:
            self._tmux("send-keys", "--", r"\;" if key == ";" else key)
            if key == "Escape":
                time.sleep(_ESCAPE_SECONDS)

    def type(self, text):
        """Literal text, in which a newline is Enter."""
        self._tmux("send-keys", "-H", *(f"{byte:02x}" for byte in text.replace("\n", "\r").encode()))

    def paste(self, text):
        """In brackets, if the program has asked for those."""
        self._tmux("set-buffer", "--", text, ";", "paste-buffer", "-p")

    def resize(self, columns, rows):
        self.columns, self.rows = columns, rows
        self._tmux("resize-window", "-x", columns, "-y", rows)

    def show(self, variable):
        """One of tmux's, such as `alternate_on` or `pane_dead_status`."""
        return self._tmux("display-message", "-p", f"#{{{variable}}}").strip()

    def scrollback(self, *, styled=False):
        """All that has been written, down to the end of the screen."""
        return self._tmux("capture-pane", "-pe" if styled else "-p", "-S", "-")

    @property
    def screen(self):
        return self._tmux("capture-pane", "-p")

    @property
    def cursor(self):
        """The row and the column, from 0."""
        return tuple(map(int, self._tmux("display-message", "-p", "#{cursor_y} #{cursor_x}").split()))

    @property
    def has_ended(self):
        return self.show("pane_dead") == "1"

    def wait_for_exit(self):
        """Returns the code. tmux can miss the end of its child, and looks again when another ends."""
        self.wait_until(lambda _: self._tmux("run-shell", "true") or self.show("pane_dead_status"), "has an exit code")
        return int(self.show("pane_dead_status"))

    def wait_for(self, *texts, timeout=30):
        return self.wait_until(lambda screen: all(text in screen for text in texts), f"shows {texts}", timeout)

    def wait_gone(self, *texts, timeout=30):
        return self.wait_until(lambda screen: not any(text in screen for text in texts), f"lost {texts}", timeout)

    def wait_until(self, holds, what="satisfies the predicate", timeout=30):
        """Returns the first screen for which `holds(screen)` is true."""
        __tracebackhide__ = True
        deadline = time.monotonic() + timeout
        while not holds(screen := self.screen):
            if time.monotonic() > deadline:
                raise AssertionError(f"After {timeout} s, no screen that {what}. The last:\n{screen}")
            time.sleep(_POLL_SECONDS)
        return screen

    def screenshot(self, path, scale=1):
        """A PNG of the screen in colour, with `scale` pixels to a point."""
        page = Path(self._folder.name, "screen.html")
        page.write_text(_as_html(self._tmux("capture-pane", "-peN")), encoding="utf-8")
        size = f"{self.columns * _CELL_WIDTH + 2 * _MARGIN},{self.rows * _CELL_HEIGHT + 2 * _MARGIN}"
        command = [
            real_program("chromium"),
            *("--headless", "--no-sandbox", "--disable-gpu", "--disable-lcd-text", "--hide-scrollbars"),
            *("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"),
            f"--user-data-dir={self._folder.name}/chromium",
            f"--force-device-scale-factor={scale}",
            f"--window-size={size}",
            f"--screenshot={Path(path).resolve()}",
            page.as_uri(),
        ]
        subprocess.run(command, env=self._environment, check=True, capture_output=True, timeout=90)

    def close(self):
        """Hangs up, as closing a window does, and then kills what is left of the program and its children."""
        try:
            family = [self.process, *self.process.children(recursive=True)]
        except psutil.NoSuchProcess:
            family = []
        self._tmux("kill-server")
        for process in family:
            try:
                process.kill()
            except psutil.NoSuchProcess:
                continue
        self._folder.cleanup()

    def _tmux(self, *arguments):
        command = [*self._program, *map(str, arguments)]
        done = subprocess.run(command, env=self._environment, capture_output=True, encoding="utf-8", timeout=30)
        assert done.returncode == 0, done.stderr
        return done.stdout


def _as_html(ansi):
    """One box to a cell, so that a glyph from another font cannot push its line out of the grid."""
    text = Text.from_ansi(_UNDERLINE_SHAPE.sub("4", _UNDERLINE_COLOUR.sub("", ansi)))
    styles = [Style()] * len(text)
    for start, end, style in text.spans:
        styles[start:end] = [style] * (end - start)
    colours = (style.bgcolor for style in styles if style.bgcolor)
    backgrounds = [colour.get_truecolor(MONOKAI, foreground=False).hex for colour in colours]
    # A program that paints its own background gets a margin to match.
    painted = len(backgrounds) > len(styles) / 2
    background = max(set(backgrounds), key=backgrounds.count) if painted else MONOKAI.background_color.hex
    cells = "".join(
        "</div><div>"
        if character == "\n"
        else f'<span style="width: {cell_len(character) * _CELL_WIDTH}px; {style.get_html_style(MONOKAI)}">'
        f"{html.escape(character)}</span>"
        for character, style in zip(text.plain, styles, strict=True)
    )
    return f'{_PAGE}<body style="background: {background}; color: {MONOKAI.foreground_color.hex}"><div>{cells}</div>'
