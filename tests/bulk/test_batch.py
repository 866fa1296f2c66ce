"""`/batch`, and the CSV that it reads and writes."""

import csv
import io
import json
import threading

import pytest

from lsp_agent.text.sheets import SheetError, read_sheet
from tests.rig.casts import Cast
from tests.rig.scripted_model import Raw, Reply, call
from tests.rig.waiting import held


def results(project, name, **dialect):
    return list(csv.reader(io.StringIO((project / name).read_bytes().decode("utf-8-sig"), newline=""), **dialect))


@pytest.mark.parametrize(
    "text",
    [
        'id,my note\n007,"a, b"\n',
        "id;my note\r\n007;a, b\r\n;\r\n",
        "sep=;\r\nid;my note;;\r\n007;a, b;;\r\n",
        "\n\nid\tmy note\r007\ta, b",
        ',id, "my\nnote" \n,007, "a, b"\n'.replace('" \n', '"\n'),
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(text):
    assert read_sheet(text)[:2] == (["id", "my note"], [["007", "a, b"]])


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("Our bugs,\nid,note\n1,a\n", "line 2 has 'note' in a column that line 1 does not name"),
        ('id,note\n1,"open\n2,b\n', "quotation marks"),
        ("id,ID\n1,2\n", "two columns"),
        ("\n,,\n", "empty"),
        pytest.param("id\n" + "1\n" * 10_001 + '"never reached', "at most 10,000 rows", id="long"),
        pytest.param(",".join(map(str, range(1001))), "1,000 columns", id="wide"),
    ],
)
def test_a_sheet_that_is_ambiguous_is_refused(text, fault):
    with pytest.raises(SheetError, match=fault):
        read_sheet(text)


def test_a_batch_goes_on_after_a_kill_and_a_failure(project, model):
    project.configure("check_edits = false\nmax_subagents = 1")
    project.write({"les bugs.csv": "\ufeffid;Note\r\n-1;é {id}\r\n2;=HYPERLINK(1)\r\n3;c\r\n".encode()})
    command = '/batch "les bugs.csv" Look at {ID}: {note}'
    model.script("=1+1", second := Reply("Half done.", hold_at="Half"))
    with project.start("-p", command) as process:
        assert second.held.wait(30)
        assert "running elsewhere" in project.ask(prompt=command)["error"]
        process.kill()
    assert "Look at -1: é {id}" in model.requests[0].news

    model.script(Raw(b"Overloaded", status=400), "line one\nline two")
    outcome = project.ask(prompt=command)
    assert "2 of 3 items done" in outcome["error"]
    assert [row[2] for row in results(project, "les bugs.results.csv", delimiter=";")[1:]] == ["done", "failed", "done"]

    model.script("@two")
    assert project.ask(prompt=command)["text"] == (
        "3 of 3 items done. The results are in les bugs.results.csv. 2 had been done before; --again starts afresh."
    )
    assert len(model.requests) == 5
    assert results(project, "les bugs.results.csv", delimiter=";") == [
        ["id", "Note", "batch_status", "batch_result"],
        ["-1", "é {id}", "done", "'=1+1"],
        ["2", "'=HYPERLINK(1)", "done", "'@two"],
        ["3", "c", "done", "line one\nline two"],
    ]


def test_a_batch_over_files_is_bounded_and_undone_as_one_turn(project, model):
    project.configure("check_edits = false\nmax_subagents = 2")
    project.write({**{f"src/{name}.txt": "old\n" for name in "abcd"}, "src/.env": "KEY=1\n"})
    pair, working, most = threading.Barrier(2, timeout=30), set(), []

    def script(name):
        def begin(request):
            working.add(name)
            pair.wait()
            most.append(len(working))
            return call("edit", file_path=f"src/{name}.txt", old_string="old", new_string="new")

        return [begin, lambda request: working.remove(name) or "Renewed."]

    Cast(model, {f"Renew src/{name}.txt": script(name) for name in "abcd"})
    outcome = project.ask(prompt="/batch --out out.csv src/* Renew {file}")
    assert outcome["changed_files"] == ["out.csv", *(f"src/{name}.txt" for name in "abcd")]
    assert max(most) == 2
    assert results(project, "out.csv")[1] == ["src/a.txt", "done", "Renewed."]
    assert project.run("undo").returncode == 0
    assert (project.read("src/d.txt"), (project / "out.csv").exists()) == ("old\n", False)
    Cast(model, {f"Renew src/{name}.txt": script(name) for name in "abcd"})
    assert project.ask(prompt="/batch --out out.csv src/* Renew {file}")["changed_files"] == outcome["changed_files"]


def test_a_command_is_refused_before_it_costs_anything(project, model):
    project.configure('permissions = [{ tool = "read", pattern = "private.csv", action = "deny" }]')
    project.write({"a.csv": "id\n1\n", "private.csv": "id\n1\n", "old.csv": b"id\n\xe9\n", "mine.csv": "precious\n"})
    hook = {"type": "command", "command": "! grep -q hunter2 || { echo A password. >&2; exit 2; }"}
    (project.home / "state" / "hooks.json").write_text(json.dumps({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}}))
    for command, fault in {
        "a.csv Sign in with hunter2": "A password.",
        "a.csv Do {idd}": "no column {idd}. There are: id",
        "a.csv Do {my id}": "no column {my id}",
        "--out ../elsewhere.csv a.csv Do it": "needs approval",
        "private.csv Do it": "Denied",
        "old.csv Do it": "CSV UTF-8",
        "--out mine.csv a.csv Do it": "Name another file",
        "--agent nobody a.csv Do it": "no profile",
        "*.go Do it": "matches no file",
        "a.csv": "/batch takes",
    }.items():
        assert fault in project.ask(prompt=f"/batch {command}")["error"]
    for command in ("/commit", "/agents new"):
        assert "A password." in project.ask(prompt=f"{command} with hunter2")["error"]
    assert not model.requests


async def test_a_batch_asks_once_before_it_starts_and_takes_earlier_results(project, model, launch):
    project.write({"a.tsv": "id\tbatch_result\r\nsaved\té\r\n".encode("utf-16"), "b.csv": "id\nsaved\n"})
    editor, paid_for = await launch(options={"mode": "agent"}), []
    editor.answers["agent/ask"] = lambda question: paid_for.append(len(model.requests)) or {"answer": "allow"}
    model.script("One.", "Two.", "Three.")
    await editor.chat("/batch a.tsv Print f'{{id}}' for {batch_result}")
    assert (paid_for, "Print f'{id}' for é" in model.requests[0].news) == ([0], True)
    assert results(project, "a.results.tsv", delimiter="\t") == [
        ["id", "earlier_batch_result", "batch_status", "batch_result"],
        ["saved", "é", "done", "One."],
    ]

    editor.open("b.csv")
    await editor.chat("/batch b.csv Do {id}")
    editor.open("b.results.csv", project.read("b.results.csv").removeprefix("\ufeff"))
    editor.type("b.csv", "saved", "saved\ntyped")
    await editor.chat("/batch b.csv Do {id}")
    assert editor.text("b.results.csv").splitlines() == [
        '"id","batch_status","batch_result"',
        '"saved","done","Two."',
        '"typed","done","Three."',
    ]


async def test_a_cancelled_batch_writes_what_it_has(project, model, launch):
    project.write({"a.csv": "id\n1\n2\n"})
    editor = await launch(options={"mode": "auto", "max_subagents": 1})
    model.script("One.", second := Reply("Half done.", hold_at="Half"))
    turn = await editor.request("agent/chat", {"text": "/batch a.csv --out b.csv Do {id}"})
    await held(second)
    await editor.request("agent/cancel", {"sessionId": turn["sessionId"]})
    ended = await editor.turn_end(turn)
    assert (ended["status"], ended["changedFiles"]) == ("cancelled", ["b.csv"])
    assert results(project, "b.csv")[1:] == [["1", "done", "One."], ["2", "not run", ""]]
    assert editor.events("notice")[-1]["text"] == "1 of 2 items done. The results are in b.csv."
