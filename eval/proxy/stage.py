"""Start lsp-agent and the servers that it is compared with, on one workspace and in one environment."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from eval.proxy.client import Client, Message
from eval.proxy.editor import Editor
from eval.speed.agents import LspAgent
from eval.speed.trial import Bench
from tests.rig.scripted_model import ScriptedModel

_EMPTY_SERVER = "from pygls.lsp.server import LanguageServer; LanguageServer('empty', '0').start_io()"
# lsp-agent uses another server when the chosen one is missing. With ty off, that cannot pass for pyright.
_CHOOSE_PYRIGHT = {"pyrightconfig.json": "{}\n", ".lsp-agent/config.toml": "[servers.ty]\nenabled = false\n"}
PYRIGHT_PROGRAM = "pyright-langserver"


@dataclass(frozen=True)
class Server:
    command: list[str]
    options: Message = field(default_factory=dict)
    settings: Message = field(default_factory=dict)
    chosen_by: Mapping[str, str] = field(default_factory=dict)
    """The files that make lsp-agent use it."""


class Pair(NamedTuple):
    direct: Editor
    proxied: Editor


@dataclass(frozen=True)
class Stage:
    """Python, ty and pygls come from lsp-agent's own installation, so both sides run the same versions."""

    bench: Bench
    agent: LspAgent
    model: ScriptedModel
    runs: int

    @property
    def ours(self) -> Server:
        return Server([*self.agent.command, "serve", "--stdio"])

    @property
    def empty(self) -> Server:
        return Server([self._installed("python"), "-c", _EMPTY_SERVER])

    @property
    def ty(self) -> Server:
        """Set up as lsp-agent sets it up for a project that is not trusted."""
        settings = {"diagnosticMode": "workspace"}
        return Server([self._installed("ty"), "server"], settings | {"untrustedWorkspace": True}, {"ty": settings})

    @property
    def pyright(self) -> Server:
        settings = {"python": {"pythonPath": self._installed("python")}}
        return Server([PYRIGHT_PROGRAM, "--stdio"], settings=settings, chosen_by=_CHOOSE_PYRIGHT)

    def bench_with(self, files: Mapping[str, str]) -> Bench:
        return replace(self.bench, extra_files=files)

    @contextmanager
    def start(self, server: Server, home: Path, workspace: Path, encoding: str = "utf-16") -> Iterator[Editor]:
        environment = self.bench.environment(home, self.model) | self.agent.settle(home, self.model, checks=True)
        with Client(server.command, environment, workspace, home.with_name("errors.log"), server.settings) as client:
            yield Editor(client, workspace, encoding, server.options)

    @contextmanager
    def pair(self, server: Server, files: Mapping[Path, str], encoding: str = "utf-16") -> Iterator[Pair]:
        """The server by itself and behind lsp-agent, both idle, with `files` added to the project and open."""
        added = {str(path): text for path, text in files.items()}
        place = self.bench_with({**server.chosen_by, **added}).lay_out("pair")
        with self.start(server, *place, encoding) as direct, self.start(self.ours, *place, encoding) as proxied:
            for editor in (direct, proxied):
                for path in files:
                    editor.open(path)
                editor.wait_until_idle()
            yield Pair(direct, proxied)

    def _installed(self, program: str) -> str:
        return str(self.agent.executable.resolve().with_name(program))
