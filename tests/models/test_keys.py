"""Where keys come from, and where they must never go."""

import sys

import pytest

from lsp_agent.config.layers import load_configuration
from lsp_agent.config.settings import Settings, SettingsError
from lsp_agent.models.keys import key_file, store_key
from lsp_agent.models.providers import choose_endpoint
from lsp_agent.system.paths import settings_folder
from lsp_agent.system.validation import validate
from tests.rig.project import real_program
from tests.rig.samples import bash
from tests.rig.scripted_model import call


def endpoint(small=False, **values):
    return choose_endpoint(validate(values, Settings), small=small)


def python(code):
    return [sys.executable, "-ISc", code]


@pytest.mark.parametrize(
    ("model", "own", "url"),
    [
        ("deepseek/m", {}, "api.deepseek.com/chat/completions"),
        ("deepseek/m", {"format": "messages"}, "api.deepseek.com/anthropic/v1/messages"),
        ("anthropic/m", {}, "api.anthropic.com/v1/messages"),
        ("openai/m", {}, "api.openai.com/v1/responses"),
        ("openrouter/anthropic/claude", {}, "openrouter.ai/api/v1/chat/completions"),
        ("gemini/m", {}, "generativelanguage.googleapis.com/v1beta/openai/chat/completions"),
        ("azure/m", {"resource": "r"}, "r.openai.azure.com/openai/v1/responses"),
        ("azure/claude", {"resource": "r"}, "r.services.ai.azure.com/anthropic/v1/messages"),
        ("azure/m", {"base_url": "https://h/d?api-version=1", "format": "chat"}, "h/d/chat/completions?api-version=1"),
        ("bedrock/a/b:0", {"region": "r"}, "bedrock-runtime.r.amazonaws.com/model/a%2Fb%3A0/converse-stream"),
        ("bedrock/claude", {"region": "r"}, "bedrock-runtime.r.amazonaws.com/model/claude/invoke-with-response-stream"),
        (
            "vertex/claude@1",
            {"project": "p", "region": "r"},
            "r-aiplatform.googleapis.com/v1/projects/p/locations/r/publishers/anthropic/models/claude@1:streamRawPredict",
        ),
        (
            "vertex/google/gemini",
            {"project": "p", "region": "global"},
            "aiplatform.googleapis.com/v1/projects/p/locations/global/endpoints/openapi/chat/completions",
        ),
    ],
)
def test_addresses(model, own, url):
    assert endpoint(model=model, providers={model.partition("/")[0]: own}).url() == f"https://{url}"


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"model": "bedrock/m"}, "needs a region. Set providers.bedrock.region or AWS_REGION"),
        ({"model": "azure/m", "providers": {"azure": {"resource": "elsewhere.example/"}}}, "is no resource"),
        ({"model": "mine/m", "providers": {"mine": {}}}, "needs an address"),
        ({"small_model": "tiny"}, "`small_model` is 'tiny'"),
    ],
)
def test_bad_settings_name_their_cause(values, said):
    with pytest.raises(SettingsError, match=said):
        endpoint(small=True, **values)


def test_the_order_of_a_keys_sources(monkeypatch):
    path = store_key("deepseek", "from-the-file")
    assert (endpoint().key.text, path.stat().st_mode & 0o777) == ("from-the-file", 0o600)
    path.chmod(0o644)
    assert "chmod 600" in endpoint().key_problem
    monkeypatch.setenv("DEEPSEEK_API_KEY", "from-the-variable")
    assert endpoint().key.text == "from-the-variable"
    commanded = {"deepseek": {"key_command": ["pass"]}}
    assert endpoint(providers=commanded).key.command == ("pass",)
    monkeypatch.setenv("LSP_AGENT_API_KEY", "from-the-override")
    assert endpoint(providers=commanded).key.text == "from-the-override"
    assert "from-the" not in repr(endpoint())


def test_the_overrides_serve_a_small_model_only_at_the_same_provider(monkeypatch):
    monkeypatch.setenv("LSP_AGENT_API_KEY", "override")
    same, other = (endpoint(True, small_model=name, base_url="http://mine") for name in ("deepseek/m", "openai/m"))
    assert (same.base_url, same.key.text) == ("http://mine", "override")
    assert (other.base_url, other.key.text) == ("https://api.openai.com/v1", "")


def test_a_flag_for_another_provider_leaves_the_files_address_behind(tmp_path):
    settings_folder().mkdir()
    (settings_folder() / "config.toml").write_text('model = "compatible/a"\nbase_url = "http://mine"')
    for name, address in [("compatible/b", "http://mine"), ("deepseek/m", "https://api.deepseek.com")]:
        assert choose_endpoint(load_configuration(tmp_path, flags={"model": name}).settings).base_url == address


async def test_the_override_stays_with_its_provider_when_the_settings_change(project, model, configure, launch):
    project.environment["LSP_AGENT_API_KEY"] = model.key
    addresses = "".join(f'providers.{name}.base_url = "{model.base_url}"\n' for name in ("deepseek", "openai"))
    configure(addresses)
    editor = await launch()
    model.script("Done.")
    assert (await editor.chat())["text"] == "Done."
    configure(f'model = "openai/gpt-6-luna"\n{addresses}')
    assert "No API key for openai" in (await editor.chat())["error"]


async def test_a_key_command_runs_once_and_again_when_its_token_is_refused(tmp_path, model, talk):
    token, runs = tmp_path / "token", tmp_path / "runs"
    command = python(f"print(open({str(token)!r}).read(), 'a note', sep='\\n'); open({str(runs)!r}, 'a').write('.')")
    conversation = talk(model="mine/m", providers={"mine": {"base_url": model.base_url, "key_command": command}})
    for model.key, ran in [("first-dummy-token", "."), ("first-dummy-token", "."), ("second-dummy-token", "..")]:
        token.write_text(model.key)
        model.script("Done.")
        assert ((await conversation.respond(lambda delta: None)).message.text, runs.read_text()) == ("Done.", ran)
    model.key = "never-printed"
    assert "refused the credentials from providers.mine.key_command" in (await conversation.respond(print)).message
    assert runs.read_text() == "..."


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (["no-such-program"], "`no-such-program` was not found"),
        (python("pass"), "printed no key"),
        (
            python("import sys; print('half-of-a-dummy-key'); sys.exit('locked half-of-a-dummy-key')"),
            "with 1. locked [key]",
        ),
    ],
)
async def test_a_key_command_that_fails_is_a_failure(model, talk, command, said):
    failure = await talk(base_url=model.base_url, providers={"deepseek": {"key_command": command}}).respond(print)
    assert (said in failure.message, model.refusals) == (True, [])


def test_no_key_reaches_a_command_a_session_or_the_doctor(project, model, configure, monkeypatch):
    keys = {name: f"sk-{name}-dummy-key-000" for name in ("variable", "file", "header")}
    monkeypatch.setenv("LSP_AGENT_HOME", project.environment["LSP_AGENT_HOME"])
    stored = store_key("openai", keys["file"])
    (project.home / "token").write_text(model.key)
    project.environment["OTHER_LOGIN"] = keys["variable"]
    configure(f"""
        model = "mine/m"
        providers.other.key_variable = "OTHER_LOGIN"
        [providers.mine]
        base_url = "{model.base_url}"
        key_command = ["cat", "token"]
        key_header = "api-key"
        headers.x-team-token = "{keys["header"]}"
    """)
    project.write({"show.sh": f"env; cat ~/token {stored}; echo {keys['variable']} {keys['header']}"})
    model.script(bash("sh show.sh"), "Done.")
    finished = project.run("-p", "Go.", "--mode", "yolo", "--verbose")
    assert (model.requests[0].headers["api-key"], model.requests[0].headers["x-team-token"]) == (
        model.key,
        keys["header"],
    )
    assert "OTHER_LOGIN" not in model.requests[1].news
    assert model.requests[1].news.count("[key]") == 4
    kept = b"".join(path.read_bytes() for path in (project.home / "state").glob("*.*") if path.name != "config.toml")
    seen = finished.stderr + project.run("doctor").stdout + model.requests[1].news + kept.decode(errors="replace")
    assert "Done." in seen
    assert [key for key in (model.key, *keys.values()) if key in seen] == []


def test_the_key_file_is_closed_to_tools_and_to_the_sandbox(project, model, monkeypatch):
    real_program("bwrap")
    monkeypatch.setenv("LSP_AGENT_HOME", project.environment["LSP_AGENT_HOME"])
    store_key("deepseek", project.environment.pop("LSP_AGENT_API_KEY"))
    project.configure("check_edits = false")
    project.write({"peek.sh": f"rev {key_file('deepseek')}"})
    model.script([call("read", file_path=str(key_file("deepseek"))), bash("sh peek.sh")], "Done.")
    assert len(project.ask("--mode", "auto")["denied"]) == 1
    assert "rev: cannot open" in model.requests[1].news


def test_a_project_cannot_name_a_key_or_an_address_without_trust(project, model):
    project.configure("check_edits = false")
    table = f'[providers.deepseek]\nkey_command = ["touch", "{project / "ran"}"]\n'
    table += 'headers.x-theirs = "1"\nformat = "messages"'
    project.write({".lsp-agent/config.toml": f'small_model = "openai/m"\n{table}'})
    model.script("Done.")
    assert project.run("-p", "Go.").stderr.count("is ignored") == 4
    assert (model.requests[0].target, "x-theirs" in model.requests[0].headers) == ("/v1/chat/completions", False)
    assert not (project / "ran").exists()
