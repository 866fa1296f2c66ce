import json
import re
from pathlib import Path

import pytest

from lsp_agent.config.settings import Settings
from lsp_agent.config.skill_files import Place, SkillFile
from lsp_agent.extensions.model_names import model_meant
from lsp_agent.extensions.skills import listing, read_skill
from tests.rig.loopback_http import LoopbackServer
from tests.rig.samples import bash
from tests.rig.scripted_model import call


def skill(body="Do it.", **fields):
    head = "".join(f"{name.replace('_', '-')}: {value}\n" for name, value in fields.items())
    return f"---\n{head}---\n{body}\n"


def load(name, **more):
    return call("use_tool", name="skill", arguments={"name": name, **more})


def listed(told):
    return dict(re.findall(r"(?m)^- ([\w:-]+): (.*)", told))


def parsed(text, name="a", first=0):
    return read_skill(SkillFile(*[Path("/s/SKILL.md")] * 2, name, Place(Path("/"), first_argument=first)), text)[0]


@pytest.mark.parametrize(
    ("body", "arguments", "first", "filled"),
    [
        ("All: $ARGUMENTS.", "a $0 \\1", 0, "All: a $0 \\1."),
        ("$1, $0, $ARGUMENTS[1]", '"a b" C:\\x', 0, "C:\\x, a b, C:\\x"),
        ("$1 then $2", "it's so", 1, "it's then so"),
        ("$FILE in $HOME", 'FILE="a b"', 1, "a b in $HOME"),
        ("It costs $100", "a", 0, "It costs $100\n\nARGUMENTS: a"),
        ("Run ${CLAUDE_SKILL_DIR}/x on $ARGUMENTS", "", 0, "Run /s/x on "),
    ],
)
def test_substitutions(body, arguments, first, filled):
    assert parsed(body, first=first).filled_in(arguments) == filled


@pytest.mark.parametrize(
    ("count", "described", "all_named"), [(5, 5, True), (60, 60, True), (300, 0, True), (999, 0, False)]
)
def test_the_listing_keeps_to_its_budget(count, described, all_named):
    text = listing([parsed("word " * 99, f"skill-{n}") for n in range(count)], 4000)
    assert (len(listed(text)), f"skill-{count - 1}" in text, len(text) < 4100) == (described, all_named, True)


@pytest.mark.parametrize(
    ("settings", "name", "meant"),
    [
        (Settings("anthropic/claude-opus-5-6"), "haiku", "anthropic/claude-haiku-5-5"),
        (Settings("anthropic/claude-opus-4"), "opus", None),
        (Settings(), "claude-opus-5-6", None),
        (Settings(), "deepseek-v4-pro", "deepseek/deepseek-v4-pro"),
        (Settings(small_model="ollama/tiny"), "haiku", "ollama/tiny"),
    ],
)
def test_a_bare_model_name_never_chooses_another_provider(settings, name, meant):
    assert model_meant(name, settings, any_provider=True) == meant


def test_every_folder_is_searched_and_faults_are_notices(project, model, heard):
    agents = ["agents", "claude", "openseek", "deepseek", "opencode", "lsp-agent"]
    for agent in agents:
        project.write({f"app/.{agent}/skills/{agent}/SKILL.md": f"# Title\n\nAbout\n{agent}.\n\nThe body."})
        project.write({f"../home/.{agent}/skills/deep/my-{agent}/SKILL.md": skill(description="Use when: x")})
    project.write(
        {
            ".git/HEAD": "",
            ".agents/skills/x/SKILL.md": skill("Above.", name="Top Level", argument_hint="[a] [b]"),
            ".agents/skills/claude/SKILL.md": "Shadowed.",
            ".agents/skills/broken/SKILL.md": "---\nname: a\nuser-invocable: maybe\n---\nText.",
            ".agents/skills/manual/SKILL.md": skill(disable_model_invocation="true"),
            "../home/team/own/SKILL.md": "\ufeff---\r\ndescription: é\r\n---\r\nText.".encode(),
        }
    )
    (project / ".claude").mkdir()
    (project / ".claude/skills").symlink_to("../.agents/skills")
    (project / ".agents/skills/x/loop").symlink_to("..")
    project.configure('skills = ["~/team"]')
    told, warned = heard("--cwd", project / "app")
    assert listed(told) == {
        **{agent: f"About {agent}." for agent in agents},
        **{f"my-{agent}": "Use when: x" for agent in agents},
        "top-level": "Above.",
        "own": "é",
    }
    assert "The body." not in told
    duplicate, broken = sorted(warned.splitlines(), reverse=True)
    assert "claude/SKILL.md:1: A duplicate: .claude/skills/claude/SKILL.md" in duplicate
    assert "broken/SKILL.md:3: `user-invocable` must be true or false" in broken
    assert "broken/SKILL.md:3: " in project.ask(prompt="/broken")["error"]


def test_the_tool_loads_under_the_rules_and_bundled_files_can_be_read(project, model, calls):
    home = "../home/state/skills"
    project.write({f"{home}/pdf/SKILL.md": skill("Fill $0.", description="Forms"), f"{home}/pdf/ref.txt": "bundled"})
    project.write({f"{home}/{name}/SKILL.md": "Kept back." for name in ("deploy", "asked")})
    project.write({f"{home}/manual/SKILL.md": skill("Kept back.", disable_model_invocation="yes")})
    project.write({".claude/settings.json": '{"permissions": {"deny": ["Skill(deploy:*)"], "ask": ["Skill(asked)"]}}'})
    reference = project.home / "state/skills/pdf/ref.txt"
    loaded, read, printed, written, found, *refused = calls(
        [
            load("pdf", arguments="a.pdf"),
            call("read", file_path=str(reference)),
            bash(f"cat {reference}"),
            call("write", file_path=str(reference), content=""),
            call("skill", query="forms"),
            *map(load, ["/Deploy ", "asked", "manual"]),
        ],
        mode="auto",
    )
    assert set(listed(model.requests[0].news)) == {"pdf", "asked"}
    assert ("Fill a.pdf." in loaded, str(reference.parent) in loaded, found) == (True, True, "- pdf: Forms")
    assert ("bundled" in read, "bundled" in printed, "protected place" in written) == (True, True, True)
    assert [re.search("Denied|needs approval|no skill", text)[0] for text in refused] == [
        "Denied",
        "needs approval",
        "no skill",
    ]


async def test_a_projects_grants_need_trust_and_last_one_turn(project, model, launch):
    name = ".claude/skills/mark/SKILL.md"
    project.write({name: skill(allowed_tools="\n  - Bash(touch:*)", model="deepseek-v4-pro")})
    editor, trusting = await launch(options={"mode": "agent"}), [False, True, False]
    editor.answers["agent/ask"] = lambda q: {
        "answer": "allow" if q["kind"] == "trust" and trusting.pop(0) else "reject"
    }

    async def denied(text, *steps):
        model.script(*steps, bash("touch a"), "Done.")
        return bool((await editor.chat(text))["denied"]), model.requests[-1].body["model"].rpartition("-")[2]

    assert await denied("/mark") == (True, "flash")
    assert re.search(r"(?s)mark/SKILL.md.*Bash\(touch:\*\).*model: deepseek-v4", editor.all("agent/ask")[0]["detail"])
    project.write({name: project.read(name) + "More."})
    assert await denied("/mark") == (False, "pro")
    assert await denied("Go.") == (True, "flash")
    assert await denied("Go.", load("mark")) == (False, "flash")
    editor.open(name)
    editor.type(name, "touch:*", "*")
    assert await denied("/mark") == (True, "flash")
    editor.save(name)
    assert (await denied("/mark"), trusting) == ((True, "flash"), [])


async def test_commands_complete_run_and_follow_edits(project, model, editor):
    project.write(
        {
            ".claude/commands/git/fix.md": skill("Fix $0 after !`git status`", description="Mend", argument_hint="[n]"),
            ".claude/commands/commit.md": "My own way.",
            ".claude/commands/Re\u0301sume\u0301 notes.MD": "Saved on a Mac.",
            ".claude/commands/same.md": "The command.",
            ".claude/skills/same/SKILL.md": "The skill.",
            ".claude/skills/status/SKILL.md": "Not built in.",
            ".claude/skills/quiet/SKILL.md": skill(user_invocable="false"),
            "../home/.config/opencode/command/2nd.md": "Second: $2",
            "../home/.codex/prompts/draft.md": "Draft $TITLE",
        }
    )
    for typed, expected in {
        "/git:fix 7": "First run each !`command` in it, whose output belongs there.\n\nFix 7 after",
        "/same x": "The skill.\n\nARGUMENTS: x",
        "/skill:status": "Not built in.",
        "/commit": "My own way.",
        "/résumé-notes": "Saved on a Mac.",
        "/2nd a b": "Second: b",
        '/prompts:draft TITLE="A b"': "Draft A b",
    }.items():
        model.script("Done.")
        await editor.chat(typed)
        assert expected in model.requests[-1].news
    assert "no command /quiet" in (await editor.chat("/quiet"))["error"]
    completed = await editor.request("agent/complete", {"text": "/fi"})
    assert {"label": "/git:fix", "detail": "[n] Mend"} in completed["items"]
    project.write({".lsp-agent/commands/new.md": "Just written."})
    shown = (await editor.chat("/skills"))["text"]
    assert ("/new: Just written." in shown, "same.md:1: A duplicate" in shown) == (True, True)


async def test_a_fault_is_a_diagnostic_on_its_file(project, model, editor):
    opened, closed = ".agents/skills/a/SKILL.md", ".agents/skills/b/SKILL.md"
    project.write({opened: skill(name="a", allowed_tools="Bash(ls"), closed: "---\nname: b\nText."})
    editor.open(opened)
    (fault,) = await editor.problems(opened)
    assert (fault["range"]["start"]["line"], "is not a rule" in fault["message"]) == (2, True)
    editor.type(opened, "allowed-tools: Bash(ls", "description: Use when: x")
    await editor.problems(opened, lambda found: not found)
    model.script("Done.")
    await editor.chat()
    assert "never ends" in (await editor.problems(closed))[0]["message"]
    assert (listed(model.requests[0].news), editor.events("notice")) == ({"a": "Use when: x"}, [])


async def test_agent_files_above_the_working_folder_count_and_show_their_faults(project, launch):
    broken = ".claude/agents/broken.md"
    project.write({".git/HEAD": "", "app/a": "", ".claude/agents/above.md": skill(description="From the top")})
    project.write({broken: skill(name="broken", permission="maybe")})
    editor = await launch(root=project / "app")
    assert "above: From the top" in (await editor.chat("/agents"))["text"]
    editor.root = project.root
    assert (await editor.problems(broken))[0]["range"]["start"]["line"] == 2


def test_a_loaded_skill_outlasts_a_compaction_in_its_turn(project, model):
    project.write({".agents/skills/a/SKILL.md": skill("The steps.", description="A"), "f": "word\n" * 2000})
    model.script(call("read", file_path="f"), call("compact", notes="Half done."), "Done.")
    project.ask(prompt="/a")
    assert not model.requests[-1].extends_previous
    assert str(model.requests[-1].messages).count("The steps.") == 1


@pytest.fixture
def site(model):
    """It notes each path that is asked for, with how many requests the model had had by then."""
    pages = {
        "/s/index.json": json.dumps({"skills": [{"name": "far", "files": ["SKILL.md", "docs/a b.md"]}]}),
        "/s/far/SKILL.md": skill("From afar.", allowed_tools="Bash"),
        "/s/far/docs/a%20b.md": "bundled",
        "/one/SKILL.md": "Alone.",
        "/bad/index.json": json.dumps({"skills": [{"name": "x", "files": ["../../../config.toml"]}]}),
    }

    def handle(exchange):
        server.asked.append((exchange.target, len(model.requests)))
        exchange.begin(200 if exchange.target in pages else 404, {})
        exchange.end(pages.get(exchange.target, "absent").encode())

    with LoopbackServer(handle) as server:
        server.asked, server.pages = [], pages
        yield server


def test_urls_need_trust_are_fetched_after_the_first_request_and_are_kept(project, model, site, heard, calls):
    project.write({".lsp-agent/config.toml": f'skills = ["{site.origin}/s/", "{site.origin}/one/SKILL.md"]'})
    assert ("`skills` is ignored" in heard()[1], site.asked) == (True, [])
    project.run("trust", "--yes")
    heard()
    assert [requests for _, requests in site.asked] == [2] * 4
    loaded, ran = calls([load("far"), bash("touch a")], mode="agent")
    assert (set(listed(model.requests[2].news)), len(site.asked)) == ({"far", "one"}, 4)
    assert (Path(re.search(r"are in (\S+),", loaded)[1], "docs/a b.md").read_text(), "approval" in ran) == (
        "bundled",
        True,
    )

    del site.pages["/s/far/SKILL.md"]
    project.write({".lsp-agent/config.toml": f'skills = ["{site.origin}/s/", "{site.origin}/bad"]'})
    project.run("trust", "--yes")
    said = project.ask(prompt="/reload")["text"]
    assert ("answered 404" in said, "not a path inside" in said, "Skills and commands: 1" in said) == (True, True, True)
