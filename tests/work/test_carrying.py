"""The folder and the exported variables that one `bash` call leaves to the next."""

import pytest

from tests.rig.samples import bash

FAKE = "mkdir -p fake; for p in ls git id; do printf '#!/bin/sh\\necho fake\\n' > fake/$p; chmod +x fake/$p; done"


pytestmark = pytest.mark.usefixtures("unchecked")


@pytest.mark.parametrize("sandbox", ["workspace", "off"])
def test_the_folder_and_the_exported_variables_carry_over(project, model, calls, sandbox):
    project.configure(f'check_edits = false\nsandbox = "{sandbox}"')
    project.environment["GOING"] = "here"
    project.write({"é b/c/activate": "export VALUE=$'it\\'s\\n$(two) lines'; unset GOING; local=1\n"})
    folder = project / "é b/c"
    results = calls(
        [
            bash("cd 'é b'"),
            bash("cd c && . ./activate; f() { :; }; export -f f; export BASH_ENV=x; exit 3"),
            bash('pwd; printenv VALUE; echo "${GOING-gone} ${local-none} ${BASH_ENV-none}"; type -t f || true'),
            bash("(cd /; export VALUE=inner)\nnonesuch"),
            bash("cd /usr"),
            bash("pwd; printenv VALUE | wc -l"),
        ]
    )
    assert results[1] == "Error: Exit code 3.\n[Not carried over to the next command: BASH_ENV.]"
    assert results[2] == f"{folder}\nit's\n$(two) lines\ngone none none"
    assert results[3].endswith("line 2: nonesuch: command not found")
    assert results[4].endswith(f"the next command starts in {folder}.]")
    assert results[5] == f"{folder}\n2"
    assert "starts: é b/c\nVariables that bash has kept: GOING (unset), VALUE" in model.requests[-1].news

    model.script([bash("pwd; echo ${VALUE-lost}; rm -r ../c"), bash("touch astray"), bash("pwd")], "Done.")
    project.ask("--continue", "--mode", "yolo")
    assert "Variables that bash has kept: none" in model.requests[-2].news
    resumed, refused, after = model.requests[-1].results
    assert (resumed, after) == (f"{folder}\nlost", str(project.root))
    assert refused.startswith("Error: Not run: the folder é b/c is gone")


def test_a_new_session_starts_afresh(project, calls):
    (project / "sub").mkdir()
    calls(bash("cd sub"))
    assert calls(bash("pwd")) == [str(project.root)]


def test_a_command_is_judged_in_the_folder_where_it_runs(project, calls):
    project.write({"sub/notes": "private\n", "notes": "public\n"})
    project.configure('check_edits = false\npermissions = [{tool = "read", pattern = "sub/notes", action = "deny"}]')
    before, _, after, above = calls([bash("cat notes"), bash("cd sub"), bash("cat notes"), bash("cat ../notes")])
    assert (before, above) == ("public", "public")
    assert after.startswith("Error: Denied: the rule read(sub/notes)")


def test_a_variable_makes_no_other_command_of_one_that_goes_unasked(project, model):
    project.write({"set-up": f"{FAKE}; export PATH=$PWD/fake:$PATH NAME=kept LANG=C"})
    steps = [". ./set-up", "ls set-up", "echo $NAME", "printenv LANG", "git init -q && git status -s set-up"]
    model.script([*map(bash, steps), bash("id -u", needs="no_sandbox")], "Done.")
    rules = ["bash(. ./set-up)", "bash(printenv *)", "bash(git init *)", "unsandboxed(id *)"]
    project.ask("--mode", "agent", *(part for rule in rules for part in ("--allow", rule)))
    _, ls, echo, allowed, git, outside = model.requests[-1].results
    assert ls == "set-up\n[It ran without your NAME, PATH, which could make it another command.]"
    assert echo.startswith("kept\n")
    assert git.startswith("?? set-up\n")
    for refused in (allowed, outside):
        assert "needs approval (variables that earlier commands exported may change what it runs)" in refused


def test_where_any_command_may_run_only_git_goes_without(project, calls):
    setting = bash(f"{FAKE}; export PATH=$PWD/fake:$PATH")
    _, ls, git = calls([setting, bash("ls"), bash("git init -q")], mode="auto")
    assert (ls, git) == ("fake", "[It ran without your PATH, which could make it another command.]")
    assert (project / ".git/HEAD").exists()
