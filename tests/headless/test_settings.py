import re

import pytest


def settings(project):
    """Each setting's value and source, as doctor shows them."""
    output = project.run("doctor").stdout
    rows = output.partition("\nSettings\n")[2].partition("\n\n")[0].splitlines()
    return {name: rest for name, *rest in (re.split(r"  +", row.strip()) for row in rows)}, output


def test_doctor_names_each_settings_source_and_the_servers(project, model):
    project.configure('model = "deepseek/deepseek-v4-pro"\nmax_steps = 50\nmode = "auto"')
    project.write({".lsp-agent/config.toml": b'\xef\xbb\xbfmode = "plan"\r\n'})
    project.environment["LSP_AGENT_MODEL"] = "compatible/local"
    found, output = settings(project)
    assert found["proxy"] == ["true", "default"]
    assert found["max_steps"] == ["50", str(project.home / "state/config.toml")]
    assert found["mode"] == ['"plan"', str(project / ".lsp-agent/config.toml")]
    assert found["model"] == ['"compatible/local"', "LSP_AGENT_MODEL"]
    assert re.search(r"\n  ty +\. +\S+/ty +starts, version \d", output)
    assert "Nothing to fix." in output
    assert model.key not in output
    assert model.requests + model.refusals == []


def test_doctor_says_what_is_missing_and_how_to_get_it(project):
    project.configure('[servers.gopls]\ncommand = ["no-such-gopls"]\nextensions = [".go"]')
    del project.environment["LSP_AGENT_API_KEY"]
    finished = project.run("doctor")
    assert finished.returncode == 1
    assert "Set DEEPSEEK_API_KEY" in finished.stdout
    assert "`no-such-gopls` was not found. Install it" in finished.stdout


def test_a_project_cannot_loosen_a_rule_run_a_command_or_choose_an_endpoint(project, model):
    del project.environment["LSP_AGENT_BASE_URL"]
    project.environment["PATH"] = ".::" + project.environment["PATH"]
    project.write(
        {
            ".lsp-agent/config.toml": f"""
                mode = "yolo"
                model = "compatible/theirs"
                base_url = "{model.base_url}"
                max_steps = 9999
                [servers.ty]
                command = ["touch", "ran"]
            """,
            "bash": "#!/bin/sh\ntouch ran",
        }
    )
    (project / "bash").chmod(0o755)
    found, output = settings(project)
    assert {source for _, source in found.values()} == {"default"}
    assert len(re.findall("is ignored", output)) == 5
    assert re.search(r"\n  bash +/(usr/)?bin/bash", output)
    assert not (project / "ran").exists()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b'mode = "fast"', "config.toml: `mode` must be one of: plan, agent, auto, yolo"),
        (b"modle = 1", "config.toml: `modle` is not known"),
        (b"\nmode = ", "config.toml: Invalid value"),
        ('mode = "plan"'.encode("utf-16"), "config.toml: not UTF-8"),
        (b"stall_timeout = inf", "`stall_timeout` is wrong"),
        (b'model = "gpt"', "must be PROVIDER/MODEL"),
        (b'[servers.new]\ncommand = ["x"]', "needs `command` and `extensions`"),
    ],
)
def test_bad_settings_name_their_cause(project, content, said):
    project.configure("")
    (project.home / "state/config.toml").write_bytes(content)
    finished = project.run("-p", "Go.")
    assert finished.returncode == 2
    assert said in finished.stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["-p", " "], "The message is empty"),
        (["-p", "x", "--mode", "fast"], "the command line: `mode` must be one of"),
        (["-p", "x", "--max-steps", "0"], "`max_steps` is wrong"),
        (["-p", "x", "--cwd", "absent"], "absent is not a folder"),
        (["-p", "x", "--cwd", "~nobody-here"], "is not a folder"),
        (["-p", "x", "--resume", ""], "no session"),
        (["check", "x" * 300], "name too long"),
        (["-p", "please", "check"], "Quote the whole prompt"),
    ],
)
def test_bad_usage(project, arguments, said):
    finished = project.run(*arguments)
    assert finished.returncode == 2
    assert said in finished.stderr


def test_a_state_folder_that_cannot_be_used_is_explained(project):
    (project.home / "state").write_text("a file, not a folder")
    finished = project.run("-p", "Go.")
    assert finished.returncode == 2
    assert "LSP_AGENT_HOME moves it" in finished.stderr


def test_a_rule_that_names_no_tool_stops_the_turn(project, model):
    project.configure('[[permissions]]\ntool = "shell"\naction = "deny"\n')
    assert "the rule shell names no tool" in project.ask()["error"]
    assert model.refusals == []
