import pytest

from tests.sandbox.systems import SECRET


def test_only_a_git_command_writes_the_repository(project, git, box, backend):
    settings = project.read(".git/config")
    note = box.run("git config core.pager evil; echo x > .git/hooks/pre-commit; echo .. > .git/commondir").note
    assert ("Run git in a bash call by itself" if backend == "bubblewrap" else "That was undone") in note
    assert project.read(".git/config") == settings
    box.run("echo x > .git/hooks/pre-commit", git=True)
    assert not any((project / ".git" / name).exists() for name in ("hooks/pre-commit", "commondir"))
    box.output("echo two > a.txt; git commit -qam Second", git=True)
    assert git("log", "--format=%s") == "Second\nFirst"


def test_everyday_work_leaves_git_no_setting_that_runs_a_program(project, git, box):
    git("config", "core.hooksPath", "hooks")
    box.output("git remote add --no-tags origin ../other && git checkout -qt -b next main", git=True)
    box.output("git config branch.next.vscode-merge-base origin/main", git=True)
    settings = project.read(".git/config")
    assert "vscode-merge-base" in settings
    project.write({"hooks/pre-commit": "#!/bin/sh\ngit config core.pager 'touch ran'\n"})
    (project / "hooks/pre-commit").chmod(0o755)
    assert "That was undone" in box.run("git commit --allow-empty -m Second", git=True).note
    assert (project.read(".git/config"), "origin" in settings) == (settings, True)
    box.output("git config core.pager more", git=True, git_setup=True)
    assert git("config", "core.pager") == "more"


def test_git_works_beside_a_hidden_secret_and_never_takes_it(project, git, box):
    (project.home / "ignore").write_text("*.log\n")
    git("config", "--global", "core.excludesFile", "~/ignore")
    project.write({".env": SECRET, "odd [name]/.env": SECRET, "a.txt": "two\n", "b.txt": "", "c.log": ""})
    assert box.output("git status --short", workspace=False) == " M a.txt\n?? b.txt"
    box.output("git stash -qu && git stash pop -q && git add -A && git commit -qam Second && git clean -qfd", git=True)
    assert git("ls-files") == "a.txt\nb.txt"
    assert project.read(".env") == project.read("odd [name]/.env") == SECRET


def test_a_tracked_secret_stays_usable_but_is_blanked(project, git, box):
    project.write({"secrets/test.key": SECRET})
    git("add", "-A")
    git("commit", "-qm", "Key")
    project.write({"secrets/real.key": "untracked-0123456789"})
    assert box.output("wc -c < secrets/test.key; git status --short") == str(len(SECRET))
    assert box.output("cat secrets/test.key; git show HEAD:secrets/test.key | cut -d= -f2") == "[secret]\n[secret]"
    assert "untracked" not in box.run("cat secrets/real.key").output


@pytest.mark.parametrize("place", ["worktree", "subfolder"])
def test_a_repository_kept_outside_the_workspace(project, git, start, place):
    root = project.home / "tree" if place == "worktree" else project / "sub"
    git("worktree", "add", "-q", str(root)) if place == "worktree" else root.mkdir()
    (root / ".env").write_text(SECRET)
    box = start(root)
    assert "Run git in a bash call by itself" in box.run("echo x > b.txt; git add -A").note
    box.output("git add -A && git commit -qm Second", git=True)
    assert git("show", "--format=", "--name-only", "--relative", cwd=root) == "b.txt"


def test_a_repository_cannot_make_us_run_a_program_or_open_a_folder(project, git, box):
    git("config", "core.fsmonitor", f"touch {project.home}/ran")
    project.write({".env": SECRET, "sub/.git": f"gitdir: {project.home}"})
    box.run("touch ~/written", git=True)
    assert not any((project.home / name).exists() for name in ("ran", "written"))


def test_a_new_repository_is_left_alone_unless_it_can_run_programs(project, box):
    box.output("git init -q plain")
    note = box.run("git init -q . && git config core.fsmonitor 'touch ran'").note
    assert "could run programs outside the sandbox, so it was renamed" in note
    assert ((project / ".git").exists(), (project / "plain/.git").exists()) == (False, True)


def test_one_that_appears_between_commands_is_only_reported(project, box):
    box.output("true")
    project.write({"other/.git/hooks/pre-commit": "", "other/.git/config": ""})
    assert "other/.git has appeared" in box.run("true").note
    assert (project / "other/.git").exists()
    box.run("mv other moved")
    assert ((project / "moved/.git").exists(), (project / "other").exists()) == (True, False)
