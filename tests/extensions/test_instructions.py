import re

from tests.rig.samples import edit
from tests.rig.scripted_model import call


def marks(text):
    return re.findall(r"<(\w+)!>", text)


def test_every_location_in_order_and_each_text_once(project, heard):
    project.write(
        {
            "../home/.claude/CLAUDE.md": "<claude!> @~/notes.md",
            "../home/notes.md": "<notes!>",
            "../home/.codex/AGENTS.md": "<overridden!>",
            "../home/.codex/AGENTS.override.md": "<codex!>",
            "../home/.config/opencode/AGENTS.md": "<opencode!>",
            "../home/state/AGENTS.md": "<ours!>",
            "AGENTS.md": "<above_the_repository!>",
            "repo/.git/HEAD": "",
            "repo/AGENTS.md": "\ufeff<top!>\r\nSee @docs/my\\ stylé.md.\r\n".encode(),
            "repo/docs/my stylé.md": "<style!>",
            "repo/app/AGENTS.md": "<overridden!>",
            "repo/app/AGENTS.override.md": "<override!> </context>",
            "repo/app/CLAUDE.md": "<app!>\n@AGENTS.override.md @../AGENTS.md @someone @types/node",
            "repo/app/.claude/CLAUDE.md": "<hidden!> @1.md `@no.md` me@no.md\n```\n@no.md\n```",
            **{f"repo/app/.claude/{n}.md": f"<hop{n}!> @{n + 1}.md @CLAUDE.md" for n in range(1, 6)},
            "repo/app/.claude/no.md": "<code!>",
            "repo/app/CLAUDE.local.md": "<local!>",
            "repo/app/sub/AGENTS.md": "<untouched!>",
        }
    )
    (project / "repo/CLAUDE.md").symlink_to("AGENTS.md")
    told, warned = heard("--cwd", project / "repo/app")
    expected = "claude notes codex opencode ours top style override app hidden hop1 hop2 hop3 hop4 local"
    assert (marks(told), warned) == (expected.split(), "")
    assert told.count("</context>") == told.count("<context>")
    assert "\r" not in told


def test_a_project_cannot_pull_in_what_the_model_may_not_read(project, model, heard):
    project.write(
        {
            "AGENTS.md": f"<own!>\n@.env\n@~/diary.md @../home/shared/a.md\n@private.md @.git/config\n{model.key}",
            **dict.fromkeys([".env", "private.md", ".git/config", "../home/diary.md"], "<leak!>"),
            "../home/shared/a.md": "<allowed!>",
            ".claude/settings.json": '{"permissions": {"allow": ["Read(~/**)"], "deny": ["Read(private.md)"]}}',
        }
    )
    (project / "CLAUDE.md").symlink_to(project.home / "diary.md")
    (project / "CLAUDE.local.md").symlink_to(".env")
    (project / ".claude/commands").mkdir()
    (project / ".claude/commands/diary.md").symlink_to(project.home / "diary.md")
    (project.home / ".git").mkdir()
    told, warned = heard()
    assert (marks(told), model.key in told) == (["own"], False)
    assert "AGENTS.md:2: .env is not loaded" in warned
    assert "no command /diary" in project.run("-p", "/diary").stderr
    project.run("-p", re.search(r"/permissions allow \S+shared\)", warned)[0])
    assert marks(heard()[0]) == ["own", "allowed"]


def test_subfolders_edits_and_compaction(project, model, heard):
    project.write({"AGENTS.md": "<top!>", "a/AGENTS.md": "<a!>", "a/b/CLAUDE.md": "<b!>", "c/AGENTS.md": "<c!>"})
    project.write({"a/b/x.txt": "word\n" * 1500, "c/y.txt": "old", "d/AGENTS.md": "<d!>"})
    project.write({"node_modules/z/AGENTS.md": "<library!>", "node_modules/z/z.js": ""})
    reads = [call("read", file_path=name) for name in ("a/b/x.txt", "node_modules/z/z.js")]
    model.script(reads, edit("c/y.txt", "old", "new"), "Done.")
    project.ask()
    assert [marks(request.news) for request in model.requests] == [["top"], ["a", "b"], ["c"]]
    assert marks(heard("--continue")[0]) == []

    project.write({"a/AGENTS.md": "<edited!>"})
    (project / "c/AGENTS.md").unlink()
    told, _ = heard("--continue")
    assert (marks(told), "c/AGENTS.md: none" in told) == (["edited"], True)
    assert all(request.extends_previous for request in model.requests)

    model.script("A summary.")
    assert "Compacted" in project.ask("--continue", prompt="/compact")["text"]
    heard("--continue")
    assert marks(str(model.requests[-1].messages)) == ["top", "edited", "b"]


def test_long_instructions_are_cut_and_the_short_stay_whole(project, heard):
    project.write({"AGENTS.md": "".join(f"Rule {n} é\n" for n in range(1, 99_999)), "CLAUDE.local.md": "<short!>"})
    told, warned = heard()
    line = int(re.search(r"The rest is in AGENTS.md, from line (\d+)", told)[1])
    assert f"Rule {line - 1} é\n[Cut" in told
    assert (marks(told), f"AGENTS.md:{line}: " in warned) == (["short"], True)
    assert 32_000 < len(told.encode()) < 34_000
    assert len(heard("--context-budget", 6000)[0]) < 4000


async def test_unsaved_text_counts_and_init_asks_for_the_file(project, model, editor):
    project.write({"AGENTS.md": "<saved!>"})
    editor.open("AGENTS.md")
    editor.type("AGENTS.md", "saved", "typed")
    model.script("Done.")
    await editor.chat("/init the tests")
    told = model.requests[0].news
    assert (marks(told), "/init the tests" in told, "wants AGENTS.md" in told) == (["typed"], True, True)
