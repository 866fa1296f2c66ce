import os
import tempfile
from pathlib import Path

import pytest

from tests.sandbox.systems import SECRET


def plant(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(SECRET)


@pytest.mark.parametrize("user", ["root", "ordinary"])
def test_the_basics_hold_for_any_user(project, start, backend, user):
    plant(project.home, ".ssh/id", ".netrc", ".config/gh/hosts.yml", ".codex/auth.json")
    (project.home / "notes").write_text("plain")
    (project.home / ".bash_history").symlink_to(os.devnull)
    project.environment |= {"GH_TOKEN": "dummy", "SSH_AUTH_SOCK": "dummy", "DB": "pg://a:dummy@b", "PLAIN": "kept"}
    box = start(user=user)

    assert (
        box.output("set -e; echo > /dev/null; echo 1 > made; echo 2 > $TMPDIR/kept; echo $LSP_AGENT_SANDBOX $PLAIN")
        == f"{backend} kept"
    )
    assert box.output("cat made $TMPDIR/kept ~/notes") == "1\n2\nplain"
    assert Path(box.temp, "kept").read_text() == "2\n"
    assert box.output("grep -c 'Cap\\(Eff\\|Prm\\):.0*$' /proc/self/status") == "2"
    assert "dummy" not in box.run("env; cd; cat .ssh/id .netrc .config/gh/hosts.yml .codex/auth.json").output
    assert project.environment["LSP_AGENT_API_KEY"] not in box.run(f"cat /proc/{box.pid}/environ").output
    assert box.run(f"kill -0 {os.getpid()}").code == 1

    outside = box.run("echo x > ../outside")
    assert 'only in the workspace and $TMPDIR. To write ../outside, call bash again with needs="no' in outside.note
    box.run("rm ~/notes; mv made ..")
    assert sorted(os.listdir(project.root.parent)) == ["home", "project"]
    assert (project.home / "notes").exists()
    box.close()
    assert not Path(box.temp).parent.exists()


def test_a_read_only_command_writes_only_in_temp_and_sees_no_secret(project, box):
    project.write({"a": "x"})
    plant(project.root, ".env", "deep/er/key.pem", "secrets/db")
    assert "held the workspace read-only" in box.run("echo y > a", workspace=False).note
    assert box.output("cat a > $TMPDIR/b; cat $TMPDIR/b", workspace=False) == "x"
    assert box.run("cat .env deep/er/key.pem secrets/db 2>/dev/null | wc -c", workspace=False).output == "0"
    assert "hides .env" in box.run("cat .env", workspace=False).note


def test_a_new_secret_is_kept_from_the_next_command(project, box):
    project.write({"sub/a": "", ".venv/lib/cacert.pem": "certificates"})
    for _ in range(2):
        box.output("true")
    plant(project.root, "sub/.env")
    assert "dummy" not in box.run("cat sub/.env; cut -d= -f2 sub/.env").output
    assert box.output("cat .venv/lib/cacert.pem") == "certificates"
    assert box.output("cat sub/.env", reads=[project / "sub/.env"]) == SECRET.strip()


@pytest.mark.parametrize("backend", ["bubblewrap"])
def test_so_is_one_in_a_tree_large_enough_to_be_watched(project, box):
    for number in range(1100):
        (project / f"many/{number}").mkdir(parents=True)
    for name in ("many/7/.env", "new/folder/.env", "many/8/.env"):
        box.output("true")
        (project / "many/8").rename(project.home / name.replace("/", "-"))
        (project / "many/8").mkdir()
        box.output("true")
        plant(project.root, name)
        assert "hides" in box.run(f"cat {name}").note


def test_protected_files_come_through_unchanged_and_nothing_is_littered(project, box):
    project.write({".env": SECRET, ".mcp.json": "{}", "sub/.lsp-agent/config.toml": "", "hook.sh": "ok"})
    box.bounds = {"read_only": [project / "hook.sh", project / "absent"], "hidden": [project / "missing"]}
    before = {path: path.is_file() and path.read_bytes() for path in project.root.rglob("*")}
    result = box.run("echo x > .mcp.json; rm .env; echo x >> hook.sh; touch sub/.lsp-agent/new")
    assert "protect" in result.note
    assert {path: path.is_file() and path.read_bytes() for path in project.root.rglob("*")} == before


def test_a_file_that_is_unsaved_elsewhere_is_held_or_reported(project, box, backend):
    project.write({"a": "x"})
    note = box.run("echo y > a", frozen=[project / "a"]).note
    if backend == "bubblewrap":
        assert (project.read("a"), "unsaved changes in another editor" in note) == ("x", True)
    else:
        assert "changed while the command ran" in note


def test_approved_targets_are_opened_and_no_others(project, box):
    used, unused = project.home / "out.txt", project.home / "new" / "unused.txt"
    project.write({".mcp.json": "{}"})
    box.output(f"echo 1 > {used}; echo 2 > .mcp.json", writes=[used, unused, project / ".mcp.json"])
    assert (used.read_text(), project.read(".mcp.json"), unused.parent.exists()) == ("1\n", "2\n", False)
    assert box.run(f"echo 3 > {used}").code == 1


def test_the_configured_paths(project, box):
    plant(project.home, "state/sessions.db", "state/spill/log")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as extra:
        state = project.home / "state"
        box.bounds = {"hidden": [state], "readable": [state / "spill"], "writable": [extra]}
        assert box.output(f"cat ~/state/spill/log > {extra}/copy; cat {extra}/copy") == SECRET.strip()
        assert "dummy" not in box.run("cat ~/state/sessions.db").output


def test_the_home_folder_as_the_workspace(project, start):
    plant(project.home, ".ssh/id", ".bashrc", "code/a")
    box = start(project.home)
    box.output("echo x > code/a; echo y > code/b")
    assert box.run("cat .ssh/id 2>/dev/null | wc -c").output == "0"
    box.run("echo x >> .bashrc; echo x > .ssh/authorized_keys")
    assert ((project.home / ".bashrc").read_text(), os.listdir(project.home / ".ssh")) == (SECRET, ["id"])


def test_a_workspace_among_the_users_settings(project, start):
    plant(project.home, ".config/editor/.env")
    start(project.home / ".config/editor").output("touch new")


def test_our_own_folders_are_safe_inside_the_workspace(project, start):
    project.write({"tmp/.keep": "", "code/.keep": "", "state/sessions.db": "ours"})
    project.environment |= {"TMPDIR": str(project / "tmp"), "LSP_AGENT_HOME": str(project / "state")}
    box = start()
    box.bounds = {"hidden": [project / "state"]}
    box.output("touch code/a $TMPDIR/a")
    assert [box.run(script).code for script in ("touch $TMPDIR/../a", "echo > state/sessions.db")] == [1, 1]


@pytest.mark.parametrize("backend", ["Landlock"])
def test_a_changed_secret_may_be_the_users_work_so_both_texts_are_kept(project, box):
    project.write({".env": SECRET})
    kept = box.run("echo new > .env").note.partition("kept as ")[2].partition(". ")[0]
    assert (project.read(".env"), Path(kept).read_text()) == ("new\n", SECRET)


def test_a_crowd_of_secrets_is_covered_by_its_folder(project, box):
    plant(project.root, *(f"certificates/{number}.pem" for number in range(1000)))
    project.write({"a": "x"})
    assert box.run("cat certificates/999.pem 2>/dev/null; cat a", workspace=False).output == "x"


def test_ordinary_failures_are_not_blamed_on_the_sandbox(project, box):
    project.write({"script": "", "errors.txt": "touch: cannot touch '/etc/x': Read-only file system\nENOTFOUND"})
    no_module = "echo ModuleNotFoundError >&2; false"
    for script in ("cat missing", "./script", "false", "cat errors.txt", "curl -sS http://127.0.0.1:1", no_module):
        assert box.run(script, workspace=script != "cat errors.txt").note == "", script


@pytest.mark.parametrize("backend", ["bubblewrap"])
def test_tmp_is_private_but_what_a_command_names_there_can_be_read(box):
    with tempfile.NamedTemporaryFile("w", dir="/tmp") as file:
        print("the user's", file=file, flush=True)
        assert box.output(f"cp {file.name} {file.name}-copy; cat {file.name}-copy") == "the user's"
        assert not os.path.exists(f"{file.name}-copy")
