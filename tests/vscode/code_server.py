"""VS Code on loopback, with the extension as `make vsix` builds it."""

import contextlib
import json
import os
import re
import secrets
import subprocess
from pathlib import Path

import psutil

from tests.rig.project import REPOSITORY, real_program

_QUIET = {
    "telemetry.telemetryLevel": "off",
    "extensions.autoCheckUpdates": False,
    "extensions.ignoreRecommendations": True,
    "workbench.enableExperiments": False,
    "workbench.startupEditor": "none",
    "workbench.colorTheme": "Dark Modern",
    "workbench.reduceMotion": "on",
    "chat.disableAIFeatures": True,
    "json.schemaDownload.enable": False,
    "git.enabled": False,
    "editor.occurrencesHighlight": "off",
    "remote.autoForwardPorts": False,
    "editor.minimap.enabled": False,
    # Playwright scrolls what it clicks into view, which could push a short file off the screen.
    "editor.scrollBeyondLastLine": False,
    "files.autoSave": "off",
    "security.workspace.trust.startupPrompt": "never",
}


class CodeServer:
    def __init__(self, project):
        # Its launcher finds its files by its own path, and needs the Node that is beside it.
        self._program = Path(real_program("code-server")).resolve()
        self._project, self._data = project, project.home / "code-server"
        self.password = secrets.token_hex()
        self.environment = project.environment | {
            "PATH": os.pathsep.join([str(self._program.parent), project.environment["PATH"]]),
            "EXTENSIONS_GALLERY": "{}",
            "PASSWORD": self.password,
        }
        self.configure("User", _QUIET)

    def configure(self, scope, settings):
        """Settings of machine scope count only in `Machine`, as the browser is another machine to VS Code."""
        file = self._data / scope / "settings.json"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps((json.loads(file.read_text()) if file.exists() else {}) | settings))

    @contextlib.contextmanager
    def running(self):
        """Yields its address."""
        real_program("npm")
        subprocess.run(["make", "--silent", "vsix"], cwd=REPOSITORY, check=True)
        command = [self._program, "--user-data-dir", self._data, "--extensions-dir", self._data / "extensions"]
        install = ["--install-extension", REPOSITORY / "dist" / "lsp-agent.vsix"]
        subprocess.run([*command, *install], env=self.environment, check=True)
        command += ["--bind-addr", "127.0.0.1:0", "--disable-telemetry", "--disable-update-check", "--disable-proxy"]
        with psutil.Popen(command, env=self.environment, stdout=subprocess.PIPE, text=True) as process:
            self._process = process
            try:
                yield next(found[1] for line in process.stdout if (found := re.search(r"listening on (http\S+)", line)))
            finally:
                for each in [*process.children(recursive=True), process]:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        each.kill()

    def agents(self):
        """The lsp-agent servers that it has started."""
        found = []
        for child in self._process.children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                found += [child] if " ".join(child.cmdline()).endswith("lsp-agent serve") else []
        return found
