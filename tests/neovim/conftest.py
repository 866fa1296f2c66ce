"""The real Neovim in a terminal, with the plugin and no call of `setup`."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.rig.project import EXECUTABLE, REPOSITORY, real_program
from tests.rig.terminal import Terminal

PLUGIN = REPOSITORY / "editors" / "neovim"
HELP = (PLUGIN / "doc" / "lsp-agent.txt").read_text()
_INIT = """
vim.opt.runtimepath:append([[%s]])
vim.o.termguicolors, vim.o.swapfile, vim.o.shadafile = true, false, 'NONE'
vim.o.statusline = [[%%t %%m %%{v:lua.require'lsp-agent'.statusline()}]]
"""


class Neovim(Terminal):
    def __init__(self, project, files, init, **size):
        self._sockets = tempfile.TemporaryDirectory(prefix="neovim-")
        self._nvim, self._address = real_program("nvim"), f"{self._sockets.name}/socket"
        (project.home / "init.lua").write_text(_INIT % PLUGIN + init)
        path = os.pathsep.join([str(Path(EXECUTABLE).parent), project.environment["PATH"]])
        command = [self._nvim, "-u", project.home / "init.lua", "--listen", self._address, *files]
        super().__init__(command, cwd=project.root, environment=project.environment | {"PATH": path}, **size)
        self.wait_for(Path(files[0]).name if files else "[No Name]")

    @property
    def server(self):
        (server,) = (child for child in self.process.children(recursive=True) if "serve" in child.cmdline())
        return server

    def command(self, line):
        """Typed, from whichever mode Neovim is in."""
        self.press("C-\\", "C-n")
        self.type(f":{line}\n")

    def say(self, text):
        """Opens the chat, and sends a message from it."""
        self.command("LspAgent")
        self.wait_for("-- INSERT --")
        self.type(f"{text}\n")

    def choose(self, text):
        """From Neovim's numbered list."""
        (number,) = re.findall(rf"^(\d+): .*{text}", self.wait_for("Type number"), re.MULTILINE)
        self.type(f"{number}\n")

    def value(self, expression):
        """Of a Vimscript expression."""
        command = [self._nvim, "--headless", "--server", self._address, "--remote-expr", f"json_encode({expression})"]
        return json.loads(subprocess.check_output(command, env=self._environment, stdin=subprocess.DEVNULL, timeout=30))

    def wait_value(self, expression, expected):
        self.wait_until(lambda _: self.value(expression) == expected, f"goes with {expression} = {expected!r}")

    def wait_attached(self):
        self.wait_value("""luaeval("#vim.lsp.get_clients({ bufnr = 0, name = 'lsp-agent' })")""", 1)

    def wait_idle(self):
        return self.wait_until(lambda screen: not re.search("[◐◓◑◒]|waiting for you", screen), "shows no turn")

    def close(self):
        super().close()
        self._sockets.cleanup()


@pytest.fixture
def neovim(project):
    """Starts Neovim on some files. A test fails if it ends with a Lua error or at a hit-enter prompt."""
    started = []

    def start(*files, mode="yolo", settings="", init="", **size):
        project.write({"pyproject.toml": ""})
        subprocess.run(["git", "init", "--quiet"], cwd=project.root, env=project.environment, check=True)
        # A HEAD that has just been written looks like a switch of branch, during which nothing is fixed on save.
        os.utime(project / ".git" / "HEAD", (0, 0))
        project.configure(f'mode = "{mode}"\n{settings}')
        started.append(Neovim(project, files, init, **size))
        return started[-1]

    yield start
    for editor in started:
        with editor:
            if not editor.has_ended:
                assert "Press ENTER" not in editor.screen, editor.screen
                messages = editor.value("execute('messages')")
                assert not re.search(r"stack traceback|\bE\d+:|\bW1\d:", messages), messages
