"""`lsp-agent setup`, from nothing to a working key."""

import tomllib

from tests.rig.project import EXECUTABLE
from tests.rig.scripted_model import Raw
from tests.rig.terminal import Terminal


def saved(project):
    return tomllib.loads((project.home / "state/config.toml").read_text())


def test_a_newcomer_mistypes_a_key_that_is_never_shown_and_then_has_a_working_one(project, model):
    del project.environment["LSP_AGENT_API_KEY"]
    model.script("OK", "Done.")
    command = ["sh", "-c", '"$0" setup; read line', EXECUTABLE]
    with Terminal(command, cwd=project.root, environment=project.environment) as terminal:
        for prompt, answer in [
            ("Provider [deepseek]:", "opnai"),
            ("There is no provider 'opnai'", "2"),
            ("Model [claude-", ""),
            ("API key:", "sk-mistyped"),
        ]:
            terminal.wait_for(prompt)
            terminal.type(f"{answer}\n")
        terminal.wait_until(lambda screen: "refused the key" in screen and screen.count("API key:") == 2)
        terminal.type(f"{model.key}\n")
        assert "sk-" not in terminal.wait_for("answers, and is now your model")
    assert (project.home / "state/keys/anthropic.key").stat().st_mode & 0o777 == 0o600
    assert (project.ask()["text"], model.requests[1].target) == ("Done.", "/v1/messages")


def test_piped_answers_keep_the_rest_of_the_settings_and_leave_the_old_address_behind(project, model, configure):
    configure(
        'model = "ollama/old" # Mine.\nbase_url = "http://127.0.0.1:1/v1"\ncontext_window = 9000\n[actions]\na = "b"'
    )
    model.script("OK")
    finished = project.run("setup", stdin=f"compatible\n{model.base_url}\nnew\n{model.key}\n")
    assert finished.returncode == 0, finished.stderr
    assert "# Mine." in (project.home / "state/config.toml").read_text()
    old = {"base_url": "http://127.0.0.1:1/v1", "models": {"old": {"context_window": 9000}}}
    assert saved(project) == {
        "check_edits": False,
        "sandbox": "off",
        "model": "compatible/new",
        "actions": {"a": "b"},
        "providers": {"ollama": old, "compatible": {"base_url": model.base_url}},
    }


def test_a_refused_key_is_not_kept_but_one_with_an_empty_account_is(project, model):
    del project.environment["LSP_AGENT_API_KEY"]
    arguments, state = ("setup", "--model", "deepseek/deepseek-flash"), project.home / "state"
    for typed, code in [("sk-wrong\n", 1), ("", 1), ("sk-é\n", 2)]:
        assert (project.run(*arguments, stdin=typed).returncode, list(state.glob("**/*.*"))) == (code, [])
    model.script(Raw(b'{"error": "Insufficient Balance"}', 402))
    finished = project.run(*arguments, stdin=model.key)
    assert (finished.returncode, "Insufficient Balance" in finished.stderr) == (1, True)
    assert list(state.glob("**/*.*")) == [state / "keys/deepseek.key"]


def test_a_key_is_not_tried_at_the_address_of_another_provider(project, model):
    project.environment["LSP_AGENT_MODEL"] = "compatible/gateway"
    finished = project.run("setup", stdin="anthropic\n\nsk-dummy\n")
    assert "LSP_AGENT_BASE_URL is set for compatible/gateway" in finished.stderr
    assert (model.requests, model.refusals) == ([], [])
