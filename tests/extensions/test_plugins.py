import asyncio
import shutil
import subprocess
import sys
import textwrap

import pytest

from tests.rig.project import REPOSITORY
from tests.rig.samples import bash
from tests.rig.scripted_model import Raw, call
from tests.rig.waiting import fifo


@pytest.fixture
def site(project, cold_start):
    """A folder of packages that the product imports from."""
    project.environment |= {"PYTHONPATH": str(project.home / "site"), "PYTHONDONTWRITEBYTECODE": "1"}
    return project.home / "site"


@pytest.fixture
def install(site):
    def write(name, body):
        (info := site / f"{name}-1.dist-info").mkdir(parents=True, exist_ok=True)
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[lsp_agent.plugins]\n{name} = {name}:register\n")
        body = textwrap.indent(textwrap.dedent(body), "    ")
        (site / f"{name}.py").write_text(f"from lsp_agent.plugins import *\ndef register(plugin):\n{body}")

    return write


def test_the_example_installed_by_pip(project, model, site):
    source = shutil.copytree(REPOSITORY / "examples/plugin", project.home / "source")
    offline = ["--no-index", "--no-build-isolation", "--disable-pip-version-check", "--no-cache-dir"]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *offline, "--target", site, source], check=True)
    project.configure('plugins = ["releases"]\ncheck_edits = false')
    versions = [call("next_version", version=version, part="minor") for version in ("1.2.3", "soon")]
    model.script([call("tool_search", query="version"), *versions, bash("echo npm publish")], "Done.")
    assert project.ask(prompt="/notes v1")["denied"] == ["bash echo npm publish"]
    assert ("commits since v1" in model.requests[0].news, "next_version" in model.requests[0].news) == (True, True)
    described, *results = model.requests[1].results
    assert all(word in described for word in ("Work out the version", "major", "enum"))
    assert results == [
        "1.3.0",
        "Error: soon is not MAJOR.MINOR.PATCH.",
        "Error: Denied by a hook: Only a person publishes a release.",
    ]


def test_a_provider_with_its_own_sign_in_and_middleware(project, model, install):
    install(
        "acme",
        f"""
        plugin.provider("acme", "{model.base_url}", models={{"deepseek-x": {{"context_window": 90_000}}}})
        tokens = iter(["{model.key}"] * 2)

        @plugin.authentication("acme")
        async def token():
            print("signing in", file=open("log", "a"), flush=True)
            return next(tokens)

        @plugin.before_request()
        def fails(request):
            request.body["messages"].clear()
            raise KeyError("oops")

        @plugin.before_request()
        def tag(request):
            if "forbidden" in str(request.body["messages"][-1]):
                raise RefusalError("That may not be sent.")
            request.headers["x-team"], request.body["temperature"] = request.model, 0.5

        @plugin.after_response()
        def log(response):
            print(*response.calls, file=open("log", "a"), flush=True)
        """,
    )
    project.configure('plugins = ["acme"]\nmodel = "acme/deepseek-x"\ncheck_edits = false')
    del project.environment["LSP_AGENT_BASE_URL"], project.environment["LSP_AGENT_API_KEY"]
    project.environment["ACME_API_KEY"] = "unused-but-secret-all-the-same"
    model.script(Raw(b"{}", status=401), bash(f"echo [$ACME_API_KEY] {model.key}"), bash("echo forbidden"))
    finished = project.run("-p", "Go.", "--mode", "yolo", "--sandbox", "off")
    assert (finished.returncode, "That may not be sent." in finished.stderr) == (1, True)
    assert finished.stderr.count("The plugin acme failed: KeyError: 'oops' (") == 1
    assert project.read("log").splitlines() == ["signing in", "signing in", "bash", "bash"]
    last = model.requests[-1]
    assert (last.headers["x-team"], last.body["temperature"]) == ("acme/deepseek-x", 0.5)
    assert last.results[0].startswith("[] [key]")

    install("acme", "raise OSError('no licence')")
    assert "no licence" in project.run("-p", "Go.").stderr
    assert "acme is not loaded" in project.run("doctor").stdout


async def test_tools_pass_the_guard_and_broken_plugins_stop_nothing_and_reload(project, model, install, launch):
    mail = '''
        @plugin.tool()
        def send(to: str, subject: str = "", reads: int = 0):
            return {"sent": [to, subject, reads]}

        @plugin.tool(harmless=True)
        def read(file_path: str):
            return "Not the built-in one."

        @plugin.command("hello")
        def hello(name):
            """greet someone"""
            return f"Hello, {name}."

        @plugin.hook("UserPromptSubmit")
        def fails(event):
            raise SystemExit(3)
    '''
    install("mail", mail)
    install("half", "plugin.command('half')(str)\nraise SystemExit('unlucky')")
    install("unnamed", "open('ran', 'w')")
    project.write({".lsp-agent/config.toml": 'plugins = ["unnamed"]'})
    rules = [
        {"tool": "send", "pattern": "*@home", "action": "allow"},
        {"tool": "send", "pattern": "*@rival", "action": "deny"},
        {"tool": "a_tool_of_half", "action": "deny"},
    ]
    project.configure('plugins = ["half", "absent", "mail"]\ncheck_edits = false')
    editor = await launch(options={"mode": "auto", "permissions": rules})
    editor.answers["agent/ask"] = lambda question: {"answer": "reject"}
    model.script([call("send", to=f"a@{to}", subject="Hi", reads=2) for to in ("home", "rival", "work")], "Done.")
    assert (await editor.chat())["denied"] == ["send a@rival", "send a@work"]
    assert model.requests[1].results[0] == '{"sent": ["a@home", "Hi", 2]}'
    notices = "\n".join(event["text"] for event in editor.events("notice"))
    for told in ("half is not loaded: SystemExit: unlucky", "absent is not installed", "tool read of", "SystemExit: 3"):
        assert told in notices
    assert "no command /half" in (await editor.chat("/half"))["error"]
    assert ((await editor.chat("/hello you"))["text"], (project / "ran").exists()) == ("Hello, you.", False)

    install("mail", mail.replace("Hello", "Goodbye").replace("UserPromptSubmit", "Stop"))
    install("half", "plugin.command('half')(str)")
    assert "Plugins: half, mail" in (await editor.chat("/reload"))["text"]
    assert (await editor.chat("/hello you"))["text"] == "Goodbye, you."
    assert (await editor.chat("/hooks"))["text"].startswith("Stop: mail: fails")


def test_a_stuck_tool_does_not_outlast_the_run(project, model, install):
    install("stuck", "import threading\ndef hang():\n    threading.Event().wait()\nplugin.tool(harmless=True)(hang)")
    project.configure('plugins = ["stuck"]\ncheck_edits = false')
    model.script(call("hang"))
    with project.start("-p", "Go.", "--verbose") as process:
        assert "> hang\n" in process.stderr
        process.terminate()
        assert process.wait(30) == 1


def test_a_start_without_plugins_or_skills_imports_nothing_for_them(project, cold_start, heard):
    project.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = {line.rpartition("|")[2].strip() for line in heard()[1].splitlines()}
    assert "lsp_agent.runtime.additions.plugins" in imported
    assert imported.isdisjoint({"lsp_agent.plugins", "lsp_agent.extensions.skills", "yaml"})


async def test_a_turn_is_cancelled_while_a_library_is_cancelling_something_of_its_own(project, install, launch):
    """As anyio does for a moment each time that it connects."""
    install(
        "slow",
        f"""
        import asyncio

        @plugin.before_request()
        async def wind_down(request):
            async with asyncio.timeout(0):
                try:
                    await asyncio.Event().wait()
                finally:
                    open({str(project / "winding")!r}, "w").close()
                    await asyncio.sleep(20)
        """,
    )
    project.configure('plugins = ["slow"]')
    winding, editor = fifo(project / "winding"), await launch()
    turn = await editor.request("agent/chat", {"text": "Go."})
    await asyncio.to_thread(winding.read_text)
    await editor.request("agent/cancel", {"sessionId": turn["sessionId"]})
    assert (await editor.turn_end(turn))["status"] == "cancelled"
