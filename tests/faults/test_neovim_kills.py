"""Each seed kills a real Neovim at a seeded write of a turn, and then recovers the buffer from its swap file.

The user has typed in the open file and not saved it. The turn edits that file and others, and runs a command.
"""

import random
import sys

import pytest

from tests.faults.size import sized
from tests.faults.work import FILES, OPEN, Rounds, assert_nothing_is_left
from tests.neovim.conftest import Neovim
from tests.rig.killing import working_in
from tests.rig.waiting import assert_gone

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The moments are found with inotify.")

# About as many as a turn makes.
WRITES = {"state": 20, "project": 50}
# The swap file is written at each key, so that it holds exactly what the buffer did when the user last typed.
SWAPPING = "vim.o.swapfile, vim.o.updatecount = true, 1"


def kill_in_round_one(editor, model, folder, writes):
    """After that many writes in the folder, or else once the model has heard of the last call."""
    from inotify_simple import INotify, flags

    # Neovim is two processes: a child that edits, and the one that draws.
    requests, family = len(model.requests) + 2, [*editor.process.children(), editor.process]
    with INotify() as notify:
        notify.add_watch(folder, flags.CREATE | flags.MODIFY | flags.MOVED_TO)
        editor.command("LspAgent chat Round 1.")
        while writes > 0 and len(model.requests) < requests:
            writes -= len(notify.read(timeout=100))
        for process in family:
            process.kill()


def finish(editor, model, text):
    """Returns the buffer, once the turn has ended."""
    earlier = len(model.requests)
    editor.command(f"LspAgent chat {text}")
    model.wait_for_requests(earlier + 1)
    editor.wait_value("""luaeval("require('lsp-agent.projects').running().transcript.turn == nil")""", True)
    return "\n".join(editor.value("getline(1, '$')"))


@pytest.mark.parametrize("seed", range(sized(1, 25)))
@pytest.mark.usefixtures("mcp_server", "temp")
def test_neovim_is_killed(project, model, seed):
    chance = random.Random(seed)
    where, most = chance.choice([*WRITES.items()])
    project.write(FILES | {"pyproject.toml": ""})
    project.configure('mode = "yolo"')
    model.script(*[rounds := Rounds(project)] * 20)

    with Neovim(project, [OPEN], SWAPPING) as editor:
        editor.wait_attached()
        editor.type("O# typed")
        finish(editor, model, "Round 0.")
        folder = project.root if where == "project" else project.home / "state"
        kill_in_round_one(editor, model, folder, chance.randint(1, most))
        assert_gone(working_in(project))
    assert "typed" not in project.read(OPEN)

    with Neovim(project, ["-r", OPEN], SWAPPING) as editor:
        editor.press("Enter")
        editor.wait_attached()
        editor.command("LspAgent sessions")
        editor.choose("Round 0.")
        editor.wait_for("❯ Round ", "tokens")
        buffer = finish(editor, model, "Round 2.")
        editor.command("qall!")
        assert_gone(working_in(project))
    assert buffer.startswith("# typed\n# top\n")
    assert [result for name, result in rounds.results.items() if name[-1] in "02" and "Error" in result] == []
    # The edit of the turn that was killed may have reached the buffer and not its swap file.
    assert [buffer.count(f"patch {number}.") for number in "02"] == [1, 1]
    rounds.assert_true_to()
    assert_nothing_is_left(project)
    assert model.refusals == []
    assert all(request.extends_previous for request in model.requests)
