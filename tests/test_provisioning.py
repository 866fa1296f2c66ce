"""Installing a server through multilspy. The first test uses the real pip and npm registries."""

import asyncio
import json
import os
import re
import socket
import subprocess
from pathlib import Path

import pytest

from lsp_agent.language.provisioning import LANGUAGES, install, installed_servers
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.processes import Processes
from tests.rig.project import real_program

REGISTRY_VARIABLES = re.compile(
    r"PATH|HOME|SYSTEMROOT|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|(HTTPS?|NO)_PROXY"
    r"|PIP_(CONFIG_FILE|INDEX_URL|CERT|TRUSTED_HOST)|NPM_CONFIG_(USERCONFIG|REGISTRY|CAFILE)",
    re.IGNORECASE,
)


@pytest.fixture(autouse=True)
def servers(tmp_path, monkeypatch):
    """The folder that is installed into. Children get only the variables that lead to the registries."""
    for name in [name for name in os.environ if name != "CI" and not REGISTRY_VARIABLES.fullmatch(name)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("LSP_AGENT_HOME", str(tmp_path / "our state"))
    return tmp_path.resolve() / "our state" / "servers"


@pytest.fixture
def dead_registry(monkeypatch):
    """A port of our own that refuses connections."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/"


async def installing(language, progress=lambda _: None):
    processes = Processes(())
    try:
        return await install(language, processes, progress)
    finally:
        await processes.close()


def hover(server, file, character):
    """The server's answer for the first line of a file."""
    options = {"cwd": file.parent, "env": os.environ | server.environment}
    with subprocess.Popen(server.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as child:

        def send(method, params, **identity):
            body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **identity}).encode()
            child.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
            child.stdin.flush()

        def ask(method, params):
            send(method, params, id=method)
            while True:
                length = int(child.stdout.readline().split(b":")[1])
                while child.stdout.readline().strip():
                    pass
                if (message := json.loads(child.stdout.read(length))).get("id") == method:
                    return message["result"]

        ready = ask("initialize", {"processId": None, "rootUri": file.parent.as_uri(), "capabilities": {}})
        assert ready["capabilities"]["hoverProvider"]
        send("initialized", {})
        document = {"uri": file.as_uri()}
        opened = {"languageId": "typescript", "version": 1, "text": file.read_text()}
        send("textDocument/didOpen", {"textDocument": document | opened})
        answer = ask("textDocument/hover", {"textDocument": document, "position": {"line": 0, "character": character}})
        ask("shutdown", None)
        send("exit", None)
        return json.dumps(answer)


async def test_a_real_server_is_installed_replaced_and_outlives_a_failed_attempt(
    servers, dead_registry, tmp_path, monkeypatch
):
    real_program("npm")
    project = tmp_path / "project"
    project.mkdir()
    (project / "a.ts").write_text("export const answer = [42];\n")
    (project / "venv.py").write_text("raise SystemExit('ran from the project')")
    monkeypatch.chdir(project)
    monkeypatch.setenv("PYTHONPATH", str(project))
    earlier, unrelated = (
        servers / "typescript-language-server-0",
        {"command": ["x"], "extensions": [], "environment": {}},
    )
    earlier.mkdir(parents=True)
    record = {"other": unrelated, "typescript-language-server": unrelated | {"command": [str(earlier / "x")]}}
    (servers / "installed.json").write_text(json.dumps(record))

    said = []
    name = await installing("typescript", said.append)
    installed, files = installed_servers(), sorted(servers.iterdir())
    assert said[-1] == "Installing typescript-language-server"
    assert list(installed) == ["other", name]
    assert Path(installed[name].command[0]).is_relative_to(servers)
    assert (".tsx" in installed[name].extensions, installed[name].environment) == (True, {})
    assert not earlier.exists()
    assert sorted(os.listdir(project)) == ["a.ts", "venv.py"]

    monkeypatch.delenv("NPM_CONFIG_REGISTRY", raising=False)
    for setting, value in {"registry": dead_registry, "fetch_retries": "0", "cache": str(tmp_path / "npm")}.items():
        monkeypatch.setenv(f"npm_config_{setting}", value)
    with pytest.raises(ExplainedError, match=rf"(?s)Could not install {name}\..*check the network.*ECONNREFUSED"):
        await installing("javascript")
    assert (installed_servers(), sorted(servers.iterdir())) == (installed, files)

    assert "const answer: number[]" in hover(installed[name], project / "a.ts", 15)


async def test_no_network_is_named_and_leaves_nothing(servers, dead_registry, monkeypatch):
    for setting, value in {"CONFIG_FILE": os.devnull, "INDEX_URL": dead_registry, "RETRIES": "0"}.items():
        monkeypatch.setenv(f"PIP_{setting}", value)
    with pytest.raises(ExplainedError, match=r"Could not install multilspy\..*check the network"):
        await installing("python")
    assert list(servers.iterdir()) == []


async def test_cancelling_leaves_nothing(servers):
    task = asyncio.create_task(installing("python", lambda _: task.cancel()))
    with pytest.raises(asyncio.CancelledError):
        await task
    assert list(servers.iterdir()) == []


@pytest.mark.parametrize("language", ["cobol", "go", "", "../python"])
async def test_an_unknown_language_gets_the_list(language, servers):
    with pytest.raises(ExplainedError, match=", ".join(LANGUAGES)):
        await installing(language)
    assert not servers.exists()


async def test_a_missing_program_is_named_before_anything_is_downloaded(servers, tmp_path, monkeypatch):
    (tmp_path / "node").touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ExplainedError, match=r"Install npm \(not on PATH\), which intelephense needs"):
        await installing("php")
    assert not servers.exists()


async def test_a_folder_that_cannot_be_made_is_named(servers):
    servers.parent.touch()
    with pytest.raises(ExplainedError, match=re.escape(f"Could not install jedi-language-server in {servers}")):
        await installing("python")


@pytest.mark.parametrize("content", [None, b"", b'{"a": {"comm', b'{"a": {"command": 1}}', b'{"\xff": 1}'])
def test_a_missing_or_damaged_record_is_no_servers(content, servers):
    if content is not None:
        servers.mkdir(parents=True)
        (servers / "installed.json").write_bytes(content)
    assert installed_servers() == {}
