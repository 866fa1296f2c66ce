"""The benchmark at scale prints a table, and gives no figure for work that was not done."""

import shutil

from eval.scale.__main__ import main
from tests.rig.project import real_program


def test_a_case_is_timed_only_if_it_did_its_work(tmp_path, capsys):
    real_program("git")
    arguments = ["--inputs", str(tmp_path), "--cases", "batch", "--sizes", "usual", "--front-ends"]
    assert main([*arguments, "lsp"]) == 0
    assert "| Feature | 10 rows | CPU | Stall |" in (printed := capsys.readouterr().out)
    assert printed.count("\n| `/batch`") == 2

    assert main([*arguments, "headless", "--program", shutil.which("true")]) == 1
    printed, complaint = capsys.readouterr()
    assert ("`/batch`" in printed, "'10 of 10 items done' is not in" in complaint) == (False, True)
