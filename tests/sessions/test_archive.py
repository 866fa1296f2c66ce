import asyncio
import contextlib
import json
import sqlite3
from pathlib import Path

import pytest

from tests.rig.long_sessions import musing, said
from tests.rig.samples import edit
from tests.rig.scripted_model import Reply, call


def titles(project, *arguments):
    return [each["title"] for each in json.loads(project.run("sessions", *arguments, "--json").stdout)]


async def test_sessions_are_listed_and_searched_in_their_own_folder(project, editor, worker):
    async def found(words):
        lines = (await editor.chat(f"/sessions {words}"))["text"].splitlines()
        return [line.split()[0] for line in lines if line[0] != " " and line != "No session has that."]

    project.write({"a": "platypus\n"})
    worker.script(
        call("read", file_path="a"), "The tokenizer drops commas.", "已修复解析器的错误", "More.", "Elsewhere."
    )
    first = (await editor.chat("Why does parse_csv fail? " + "Tell me more. " * 20))["sessionId"]
    second = (await editor.chat("Fix\nit"))["sessionId"]
    for words, sessions in {
        "TOKEN csv": [first],
        "tokenizer unicorn": [],
        "platypus": [],
        "解析 fix": [second],
        '"commas" OR NEAR(*': [],
        "zebra": [],
    }.items():
        assert await found(words) == sessions, words
    await editor.chat("And the zebra?", sessionId=first)
    assert await found("zebra") == [first]
    await editor.chat("/title Gnu work", sessionId=second)
    assert await found("gnu") == [second]

    project.ask("--cwd", project.home, prompt="A zebra in another folder")
    assert titles(project) == [
        "Why does parse_csv fail? Tell me more. Tell me more. Tell me more. Tell me...",
        "Gnu work",
    ]
    assert project.run("sessions", "search", "zebra").stdout.endswith("\n    And the zebra?\n")
    assert titles(project, "search", "zebra", "--cwd", project.home) == ["A zebra in another folder"]
    for action in ("export", "fork", "delete"):
        assert "belongs to" in project.run("sessions", action, first, "--cwd", project.home).stderr


async def test_a_fork_shares_the_cache_and_then_goes_its_own_way(project, editor, worker):
    worker.script(*map(musing, range(4)), call("compact", notes="Notes."), "Done.", "In the fork.", "In the original.")
    assert "no message yet" in (await editor.chat("/fork"))["error"]
    original = (await editor.chat("Task."))["sessionId"]
    fork = (await editor.chat("/fork", sessionId=original))["sessionId"]
    await editor.chat("Try A.", sessionId=fork)
    await editor.chat("Try B.", sessionId=original)
    shared, one, other = worker.worked[-3:]
    assert (said(one), said(other)) == ([*said(shared), "Try A."], [*said(shared), "Try B."])
    assert one.extends_previous
    assert titles(project) == ["Task.", "Task. (fork)"]


async def test_an_export_has_all_that_was_compacted_and_replaces_no_file(project, model, editor, worker):
    project.write({"a": "```\nfenced\n", "taken.md": "mine"})
    worker.script(call("read", file_path="a"), *map(musing, range(4)), call("compact", notes="Notes."), "Done.")
    session = (await editor.chat(f"Use {model.key}."))["sessionId"]
    markdown = Path((await editor.chat("/export", sessionId=session))["text"].removeprefix("Exported to ")).read_text()
    assert markdown == project.run("sessions", "export").stdout
    for part in ("## You\n\nUse [key].", "````\n1\t```\n2\tfenced\n````", "Step 0.", "> Notes.", "Done.\n"):
        assert part in markdown
    assert "File exists" in (await editor.chat("/export taken.md", sessionId=session))["error"]
    await editor.chat("/export all.json", sessionId=session)
    kinds = [entry["type"] for entry in json.loads(project.read("all.json"))["entries"]]
    assert (kinds.count("assistant"), kinds.count("compacted"), project.read("taken.md")) == (7, 1, "mine")


async def test_a_session_is_deleted_whole_but_not_while_it_works(project, editor, worker):
    project.write({"a": "1\n"})
    worker.script(edit("a", "1", "2"), held := Reply("A platypus.", hold_at="A"))
    turn = await editor.request("agent/chat", {"text": "Go."})
    assert await asyncio.to_thread(held.held.wait, 30)
    session = turn["sessionId"]
    assert "Another lsp-agent is working" in project.run("sessions", "delete", session).stderr
    held.release.set()
    await editor.turn_end(turn)
    assert titles(project, "search", "platypus") == ["Go."]
    assert project.run("sessions", "delete", session, "nothing").returncode == 2
    assert project.run("sessions", "delete", session).stdout == f"Deleted {session} Go.\n"

    with contextlib.closing(sqlite3.connect(project.home / "state/sessions.db")) as database:
        tables = ("sessions", "entries", "changes", "change_files", "indexed_sessions", "session_words")
        assert [table for table in tables if database.execute(f"SELECT * FROM {table}").fetchall()] == []
    assert project.read("a") == "2\n"
    with pytest.raises(Exception, match="has been deleted"):
        await editor.chat(sessionId=session)
    assert (await editor.chat("/clear", sessionId=session))["status"] == "completed"


def test_a_batch_is_exported_and_its_sub_agents_transcripts_go_with_the_session(project, worker):
    hooks = {"PreToolUse": [{"hooks": [{"type": "command", "command": "true"}]}]}
    project.write({"rows.csv": "name\none\n", "../home/.claude/settings.json": json.dumps({"hooks": hooks})})
    worker.script(call("glob", pattern="*"), "A result.")
    session = project.ask(prompt="/batch rows.csv Greet {name}")["session_id"]
    assert "Greet {name}\n\n## Agent\n\n1 of 1 item done." in project.run("sessions", "export").stdout
    transcripts = project.home / "state/transcripts"
    assert len(list(transcripts.iterdir())) == 2
    project.run("sessions", "delete", session)
    assert list(transcripts.iterdir()) == []


def test_processes_share_a_new_store(project, model):
    model.script(*[lambda request: musing(len(request.messages)) if len(request.messages) < 20 else "Done."] * 100)
    commands = [("-p", f"Task {n}") for n in range(3)] + [("-p", "/memories add Use tabs.")] * 2 + [("sessions",)]
    running = [project.start(*command) for command in commands]
    assert [(each.communicate(timeout=100)[1].count("lsp-agent:"), each.returncode) for each in running] == [(0, 0)] * 6
    assert sorted(titles(project, "search", "step")) == ["Task 0", "Task 1", "Task 2"]
    assert project.ask(prompt="/memories")["text"] == "- #1 (convention) Use tabs."


@pytest.mark.parametrize(
    ("dump", "word", "title"),
    [("../safety/version1.sql", "second", "First."), ("version2.sql", "walrus", "Rename the walrus.")],
)
def test_an_older_database_is_searched_resumed_and_compacted(project, worker, dump, word, title):
    script = (Path(__file__).parent / dump).read_text().replace("/project", str(project.root))
    with contextlib.closing(sqlite3.connect(project.home / "state/sessions.db")) as database:
        database.executescript(script.replace(b"/project".hex().upper(), bytes(project.root).hex()))
        before = database.execute("SELECT * FROM entries").fetchall()
        (found,) = json.loads(project.run("sessions", "search", word, "--json").stdout)
        assert (found["title"], database.execute("SELECT * FROM entries").fetchall()) == (title, before)
    worker.script(*map(musing, range(11)), "Done.")
    project.ask("--resume", found["id"], "--context-budget", 8000)
    assert said(worker.worked[-1])[0] == title
    assert "Files that you changed:\n" in "".join(said(worker.worked[-1]))
    assert "Rewound." not in said(worker.worked[0])
    assert f'turn 1, "{title}" (a)' in project.run("undo", "--list").stdout
