"""Changes on disk, with inotify and as when the system has no watches left."""

import asyncio
import errno
import random
import subprocess
import threading
import time

import inotify_simple
import pytest

from lsp_agent.runtime.project import Project
from lsp_agent.system.files import signature_of
from lsp_agent.workspace.files import DiskEvent, Workspace
from tests.rig.samples import SHOP


@pytest.fixture(params=["watching", "out of watches"])
async def changes(request, project, monkeypatch):
    """Runs a command, and returns what the scan then finds."""

    def refuse(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    if request.param != "watching":
        monkeypatch.setattr(inotify_simple.INotify, "add_watch", refuse)
    project.write({"a": "1", "sub/b": "1", ".gitignore": "build/\n*.log\n", "build/deep/c": "1"})
    (project / "empty/inner").mkdir(parents=True)
    parts = Project(Workspace(project.root))
    await parts.scan.refresh()
    assert parts.scan.is_watching == (request.param == "watching")

    async def after(command):
        with parts.scan.collecting() as events:
            subprocess.run(command, shell=True, cwd=project.root, check=True)
            await parts.scan.refresh()
        return {parts.workspace.name(path): event.name for path, event in events.items()}

    after.parts = parts
    yield after
    await parts.close()


async def test_every_kind_of_change_is_found_and_ignored_files_are_not(changes):
    assert await changes("true") == {}
    assert await changes("sed -i s/1/2/ a; echo 2 >> sub/b") == {"a": "CHANGED", "sub/b": "CHANGED"}
    assert await changes("echo > x.log; echo > build/d; echo > build/deep/c; touch t; rm t") == {}
    assert await changes("mkdir -p new/deep; echo > new/deep/e; echo > empty/inner/f") == {
        "new/deep/e": "CREATED",
        "empty/inner/f": "CREATED",
    }
    assert await changes("echo more > new/deep/e") == {"new/deep/e": "CHANGED"}
    assert await changes("mv sub moved") == {"sub/b": "DELETED", "moved/b": "CREATED"}
    assert await changes("echo 3 >> moved/b; rm -r new") == {"moved/b": "CHANGED", "new/deep/e": "DELETED"}
    assert await changes("mkdir sub") == {}
    assert await changes("echo > sub/again") == {"sub/again": "CREATED"}
    assert await changes("rm a; mkdir a; echo > a/in") == {"a": "DELETED", "a/in": "CREATED"}
    assert await changes("ln -sf ../a/in sub/again; echo > z") == {"sub/again": "DELETED", "z": "CREATED"}


async def test_a_watched_project_is_not_listed_again_for_an_ordinary_change(changes, monkeypatch):
    await changes("echo > x.log")
    listings, search = [], changes.parts.search
    listing = search.files_on_disk

    async def record(*arguments, **options):
        listings.append(await listing(*arguments, **options))
        return listings[-1]

    monkeypatch.setattr(search, "files_on_disk", record)
    assert await changes("sed -i s/1/2/ a; echo more >> x.log") == {"a": "CHANGED"}
    assert await changes("echo > sub/new") == {"sub/new": "CREATED"}
    assert [len(each.files) for each in listings] == ([1] if changes.parts.scan.is_watching else [3, 4])


async def test_an_editor_that_watches_nothing_sees_a_checkout(project, launch):
    project.write(SHOP)
    editor = await launch("neovim")
    editor.open("checkout.py")
    await editor.problems("checkout.py", lambda found: not found)
    await editor.request("textDocument/hover", editor.at("checkout.py", "total"))
    project.write({"prices.py": "def total() -> int: ...\n"})
    await editor.problems("checkout.py")
    project.write(SHOP)
    await editor.problems("checkout.py", lambda found: not found)


@pytest.mark.parametrize("turns_of_the_loop", range(8))
def test_closing_at_any_point_of_a_scan_leaves_nothing_to_wait_for(project, turns_of_the_loop):
    async def close_early():
        parts = Project(Workspace(project.root))
        parts.scan.follow()
        for _ in range(turns_of_the_loop):
            await asyncio.sleep(0)
        await parts.close()

    ending = threading.Thread(target=asyncio.run, args=[close_early()], daemon=True)
    ending.start()
    ending.join(20)
    assert not ending.is_alive()


async def test_a_change_before_the_first_listing_is_not_missed(project):
    parts = Project(Workspace(project.root))
    project.write({"older.py": ""})
    parts.scan.follow()
    began = time.time_ns()
    project.write({"early.py": ""})
    while (project / "early.py").stat().st_ctime_ns <= began:  # File times come from a coarser clock.
        (project / "early.py").touch()
    with parts.scan.collecting() as events:
        await parts.scan.refresh()
    await parts.close()
    assert list(events) == [project / "early.py"]


@pytest.mark.parametrize("listed_before", [False, True])
async def test_a_file_that_is_saved_during_a_listing_is_not_later_taken_for_a_new_one(project, listed_before):
    parts = Project(Workspace(project.root))
    if listed_before:
        await parts.scan.refresh()
    project.write({"saved": "1"})
    listing = parts.search.files_on_disk

    async def while_saving(*arguments, **options):
        parts.workspace.announce({project / "saved": DiskEvent.CHANGED})
        return await listing(*arguments, **options)

    parts.search.files_on_disk = while_saving
    await parts.scan.refresh()
    parts.search.files_on_disk = listing
    with parts.scan.collecting() as events:
        project.write({"saved": "22"})
        await parts.scan.refresh()
    await parts.close()
    assert events == {project / "saved": DiskEvent.CHANGED}


async def test_ignore_files_hold_for_new_files_and_a_folder_may_be_replaced(changes):
    await changes("printf '/sub/top\\nsub/in/*.o\\n' >> .gitignore; mkdir sub/in; echo > sub/in/keep")
    made = "echo > sub/top; echo > sub/in/top; echo > sub/in/x.o; mkdir 'é [x]'; echo > 'é [x]/!a*.'; echo > build/y"
    assert await changes(made) == {"sub/in/top": "CREATED", "é [x]/!a*.": "CREATED"}
    assert await changes("mv sub ../away; mkdir sub") == dict.fromkeys(
        ("sub/b", "sub/in/keep", "sub/in/top"), "DELETED"
    )
    assert await changes("echo > sub/b; echo > ../away/other") == {"sub/b": "CREATED"}


async def test_a_file_that_is_no_longer_ignored_is_followed_but_was_not_created(changes):
    await changes("true")
    assert await changes("echo '*.log' > .gitignore; echo > z") == {".gitignore": "CHANGED", "z": "CREATED"}
    assert await changes("echo 2 >> build/deep/c") == {"build/deep/c": "CHANGED"}


@pytest.mark.parametrize("seed", range(2))
async def test_after_any_commands_the_scan_agrees_with_a_fresh_listing(changes, seed):
    chance, parts = random.Random(seed), changes.parts

    def place():
        return "/".join(chance.choices(["sub", "p", "q", "build"], k=chance.randint(1, 2)))

    def command():
        here, there, name = place(), place(), chance.choice(["f", "g"])
        writing = f"mkdir -p {here}; echo {chance.random()} > {here}/{name}"
        moving = f"[ -e {there} ] || mv {here} {there}"
        return chance.choice([writing, writing, moving, f"rm -rf {here}", f"mkdir -p {here}", f"rm {here}/{name}"])

    for _ in range(15):
        await changes(script := f"exec 2>&-; {command()}; {command()}; true")
        listed = (await parts.search.files_on_disk(parts.workspace.root)).files
        assert parts.scan.files == {file: signature_of(file) for file in listed}, script
