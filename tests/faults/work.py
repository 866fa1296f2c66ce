"""Turns that use every way of changing a file, and the check that files hold what the model was told they do."""

import contextlib
import sqlite3
from dataclasses import replace

from tests.rig.samples import bash, edit, patch
from tests.rig.scripted_model import call

CLOSED = [f"part{number}.py" for number in range(12)]
OPEN = "open.py"
FILES = dict.fromkeys([*CLOSED, OPEN, "edited.py"], "# top\n\n\n\n# end\n") | {"commands.txt": ""}


class Rounds:
    """The model. A user's message is a round's number, which it marks the files with. It never tries twice."""

    def __init__(self, project):
        self.project, self.results = project, {}

    def __call__(self, request):
        self.results = {each["tool_call_id"]: each["content"] for each in request.messages if each["role"] == "tool"}
        _, found, rest = request.news.rpartition("Round ")
        return self.calls(rest.partition(".")[0]) if found else "Done."

    def calls(self, number):
        hunks = (f"*** Update File: {name}\n@@\n+# patch {number}.\n # end" for name in [OPEN, *CLOSED])
        served = {"path": str(self.project / f"mcp{number}.txt"), "text": "served"}
        calls = {
            "patch": patch(*hunks),
            "command": bash(f"sleep 600 >/dev/null 2>&1 & echo command {number}. >> commands.txt"),
            "mcp": call("use_tool", name="mcp__odd__write", arguments=served),
            "edit": edit("edited.py", "# end", f"# edit {number}.\n# end"),
        }
        return [replace(each, id=f"{what}_{number}") for what, each in calls.items()]

    def assert_true_to(self, buffer=None):
        for name, result in self.results.items():
            what, number = name.split("_")
            texts = [self.project.read(file) for file in {"patch": CLOSED, "edit": ["edited.py"]}.get(what, ())]
            counts = [text.count(f"{what} {number}.") for text in texts or [self.project.read("commands.txt")]]
            counts = [(self.project / f"mcp{number}.txt").exists()] if what == "mcp" else counts
            assert {*counts} in ({0}, {1}), f"{name} is half done"
            if "may have" not in result and "Stopped before it finished" not in result:
                counts += [buffer.count(f"patch {number}.")] if what == "patch" and buffer is not None else []
                assert {*counts} == {not result.startswith("Error")}, (name, result, counts)


def assert_nothing_is_left(project):
    state = project.home / "state"
    litter = (*state.glob("locks/*"), *state.glob("instances/*"), *state.glob("output/logs-*"))
    litter += (*state.glob("sandbox/*/lsp-agent-*"),)
    assert [*litter, *project.home.glob("tmp/lsp-agent*"), *project.root.glob("**/.*.lsp-agent")] == []
    with contextlib.closing(sqlite3.connect(state / "sessions.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert database.execute("SELECT id FROM changes WHERE state = 'applying'").fetchall() == []
