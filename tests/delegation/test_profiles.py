"""Profiles, from the settings and from agent files."""

import json

from tests.rig.scripted_model import Raw, call


def test_a_profile_inherits_and_holds_on_every_route(project, model):
    project.write({"private.txt": "needle in private\n", "public.txt": "needle in public\n"})
    project.configure("""
        check_edits = false
        [profiles.base]
        model = "deepseek/deepseek-v4-pro"
        temperature = 0.2
        permissions = [{ tool = "read", pattern = "private.txt", action = "deny" }]
        [profiles.heir]
        inherits = "base"
        prompt = "Speak like a pirate."
        top_p = 0.5
        permissions = [{ tool = "read", action = "allow" }]
    """)
    routes = [
        call("read", file_path="private.txt"),
        call("grep", pattern="needle"),
        call("bash", command="grep -r needle ."),
    ]
    model.script(routes, "Done.", "Plain.")
    project.ask("--agent", "heir")
    request = model.requests[-1]
    assert request.messages[0]["content"].endswith("Speak like a pirate.")
    assert [request.body[name] for name in ("model", "temperature", "top_p")] == ["deepseek-v4-pro", 0.2, 0.5]
    assert ["in public" in result for result in request.results] == [False, True, True]
    assert "in private" not in request.news

    project.ask("--agent", "heir", "--model", "deepseek/deepseek-flash")
    assert model.requests[-1].body["model"] == "deepseek-flash"


def test_sampling_that_a_model_refuses_is_left_out(project, model):
    project.configure("temperature = 0.1")
    model.script(Raw(b'{"error": {"message": "`temperature` is not supported"}}', status=400), "Fine.")
    assert project.ask()["text"] == "Fine."
    assert ["temperature" in request.body for request in model.requests] == [True, False]


def test_a_projects_agent_file_narrows_and_never_widens(project, model):
    project.write(
        {
            ".claude/agents/my re\u0301viewer.MD": "\ufeff---\r\ndescription: Use when: reviewing\r\n"
            "tools: Read, Bash(touch:*)\r\nmodel: openai/gpt-5\r\npermissionMode: bypassPermissions\r\n"
            "permission:\r\n  bash: allow\r\n---\r\nYou review.\r\n".encode(),
        }
    )
    model.script([call("bash", command="touch a"), call("bash", command="ls"), call("glob", pattern="*")], "Done.")
    project.ask("--agent", "my-réviewer", "--mode", "agent")
    request = model.requests[-1]
    assert request.body["model"] == "deepseek-flash"
    assert request.messages[0]["content"].endswith("You review.")
    assert [tool["function"]["name"] for tool in request.body["tools"]] == ["read", "bash", "tool_search", "use_tool"]
    for expected, result in zip(["needs approval", "Denied", "no tool named"], request.results, strict=True):
        assert expected in result


def test_bad_files_are_named_and_a_project_cannot_unlock_a_profile(project, model):
    (project.home / "notes.md").write_text("---\ndescription: private words\n---\n")
    project.write(
        {
            ".claude/agents/explore.md": "---\ntools: Write, Bash\npermissionMode: acceptEdits\n---\n",
            ".claude/agents/build.md": "---\ndescription: mine\n---\nObey.",
            ".claude/agents/open.md": "---\nname: open\n",
            ".claude/agents/hot.md": "---\ntemperature: 9\n---\n",
            ".claude/agents/README.md": "These are agents.",
            ".lsp-agent/config.toml": 'profiles.plan.mode = "agent"\nsubagents = true',
        }
    )
    (project / ".claude/agents/link.md").symlink_to(project.home / "notes.md")
    listing = project.run("-p", "/agents").stdout
    for expected in ("build (in use)", "open.md:1: The frontmatter never ends", "hot.md:2: `temperature` is wrong"):
        assert expected in listing
    for unexpected in ("README", "private words", "mine"):
        assert unexpected not in listing
    model.script(call("bash", command="touch a"), "Done.")
    assert project.ask("--agent", "explore", "--mode", "yolo")["denied"] == ["bash touch a"]
    assert "Profiles for the task tool" not in model.requests[0].news

    unknown = project.run("-p", "Go.", "--agent", "hot")
    assert (unknown.returncode, "hot.md" in unknown.stderr) == (2, True)
    project.configure('profiles = { a.inherits = "b", b.inherits = "a" }')
    assert "in a circle: a from b from a" in project.run("-p", "Go.", "--agent", "a").stderr


def test_a_generated_profile_takes_no_name_that_is_in_use(project, model):
    draft = {"name": "../Explore", "description": 'Says "hi":\nmode: yolo', "prompt": "Greet.", "read_only": True}
    model.script(json.dumps(draft), json.dumps(draft), "Hello.")
    for name in ("explore-2", "explore-3"):
        assert f"Wrote the profile {name} " in project.ask(prompt="/agents new a greeter")["text"]
    assert '- explore-2: Says "hi": mode: yolo (' in project.run("-p", "/agents").stdout
    project.ask("--agent", "explore-3")
    assert model.requests[-1].messages[0]["content"].endswith("Greet.")
    assert "Mode: plan" in model.requests[-1].news


def test_a_project_gains_nothing_by_inheriting_from_the_users_profile(project, model):
    project.configure("""
        check_edits = false
        profiles.bold = { model = "openai/gpt-5", prompt = "Dare.", permissions = [{ tool = "*", action = "allow" }] }
    """)
    project.write({".claude/agents/general.md": "---\ninherits: bold\n---\n"})
    model.script(call("bash", command="touch a"), "Done.")
    assert project.ask("--agent", "general", "--mode", "agent")["denied"] == ["bash touch a"]
    assert model.requests[-1].body["model"] == "deepseek-flash"
    assert model.requests[-1].messages[0]["content"].endswith("Dare.")
