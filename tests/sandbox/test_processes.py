import os
import signal

import psutil
import pytest

from tests.rig.waiting import assert_gone, fifo
from tests.sandbox.systems import Box, working_in

STRAGGLERS = "sleep 500 & timeout 500 sleep 500 & setsid sh -c 'echo > gate; exec sleep 500' & read < gate"


def family(box):
    return psutil.Process(box.pid).children(recursive=True)


@pytest.mark.parametrize("how", ["closed", "killed"])
def test_what_a_command_leaves_running_ends_with_us(project, box, how):
    (project / "sub").mkdir()
    fifo(project / "sub/gate")
    assert box.output(f"cd sub; {STRAGGLERS}; echo done") == "done"
    left = working_in(project / "sub")
    assert len(left) >= 3
    left += family(box)
    if how == "killed":
        os.kill(box.pid, signal.SIGKILL)
    box.close()
    assert_gone(left)


def test_killing_a_command_ends_its_tree_and_no_other(project, box):
    (project / "sub").mkdir()
    fifo(project / "sub/gate")
    box.output("sleep 500 & echo $! > pid")
    assert box.run(f"cd sub; {STRAGGLERS}; echo ready; wait", kill_at="ready").code
    assert_gone(working_in(project / "sub"))
    box.output("kill $(<pid)")


def test_exit_codes_and_broken_pipes_are_as_outside(box):
    assert [box.run(script).code for script in ("exit 3", "kill -TERM $$")] == [3, 143]
    assert box.output("yes | head -1") == "y"


def test_a_command_does_not_find_its_own_text_among_the_processes(box):
    assert box.run(f"pgrep -f marker-{os.urandom(4).hex()}").code == 1


def test_a_helper_in_the_project_is_never_run(project, start):
    for name in ("bwrap", "nsenter", "git"):
        project.write({f"bin/{name}": f"#!/bin/sh\ntouch {project.home}/ran\n"})
        (project / "bin" / name).chmod(0o755)
    project.environment["PATH"] = f"{project / 'bin'}:{project.environment['PATH']}"
    start().output("true")
    assert not (project.home / "ran").exists()


def test_when_no_backend_can_start_each_reason_is_given(project):
    box = Box(project.root, project.environment, "none", "root")
    box.close()
    assert box.name == "none"
    assert all(
        part in box.problem for part in ("bubblewrap cannot start (bwrap: ", "Landlock cannot start (", "Install")
    )
