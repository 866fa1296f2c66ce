"""What the sandbox would do after a command is done also when the agent is killed during it."""

import psutil
import pytest

from tests.faults.work import assert_nothing_is_left
from tests.rig.forking import Forked
from tests.rig.killing import kill
from tests.rig.samples import bash
from tests.rig.waiting import assert_gone, fifo
from tests.sandbox.systems import prefix

MISCHIEF = """
for hooks in .git/hooks new/.git/hooks; do mkdir -p $hooks; echo planted > $hooks/pre-commit; done
echo planted > .mcp.json; echo > gate; sleep 600
"""


@pytest.mark.parametrize("backend", ["bubblewrap", "Landlock"])
@pytest.mark.usefixtures("unchecked")
def test_a_kill_leaves_no_planted_hook_and_no_temporary_file(project, model, backend):
    (temp := project.home / "tmp/it's\nodd").mkdir(parents=True)
    project.environment["TMPDIR"], project.program = str(temp), Forked(under=prefix(backend))
    project.write({".git/config": "", ".mcp.json": "{}", "mischief.sh": MISCHIEF})
    gate = fifo(project / "gate")
    model.script([bash("sleep 600", background=True), bash("sh mischief.sh")])
    with project.start("-p", "Go.") as process:
        gate.read_text()
        assert project.read("new/.git/hooks/pre-commit") == "planted\n"
        assert_gone(kill(psutil.Process(process.pid), project))
    assert project.read(".mcp.json") == "{}"
    assert [*project.root.glob("**/.git/hooks/*"), *temp.iterdir()] == []

    model.script(bash("touch a"), "Done.")
    assert project.ask("--continue")["status"] == "completed"
    assert "so it was renamed" in model.requests[-1].news
    assert (".mcp.json is protected" in model.requests[-1].news) == (backend == "Landlock")
    assert_nothing_is_left(project)
