import os

import pytest

from tests.rig.samples import bash, edit, patch
from tests.rig.scripted_model import call

pytestmark = pytest.mark.usefixtures("unchecked")

STYLES = {
    "crlf": b"foo\r\nbar\r\n",
    "mixed": b"a\nfoo\r\nbar\r\nb\n",
    "bom": b"\xef\xbb\xbfbar\nfoo\n",
    "unterminated": b"foo\nbar",
    "latin1": b"caf\xe9\nbar\n",
}


@pytest.mark.parametrize("tool", ["edit", "write", "apply_patch"])
def test_every_tool_keeps_a_files_style(project, calls, tool):
    def change(name):
        seen = STYLES[name].decode("utf-8-sig", "replace").replace("\r", "").removesuffix("\n") + "\n"
        return {
            "edit": edit(name, "bar", "baz"),
            "write": call("write", file_path=name, content=seen.replace("bar", "baz")),
            "apply_patch": patch(f"*** Update File: {name}", "-bar", "+baz"),
        }[tool]

    project.write(STYLES)
    calls([call("read", file_path=name) for name in STYLES], [change(name) for name in STYLES])
    assert {name: (project / name).read_bytes() for name in STYLES} == {
        name: data.replace(b"bar", b"baz") for name, data in STYLES.items()
    }


def test_a_patch_adds_moves_and_deletes(project, calls):
    project.write({"run.sh": "echo one\n", "old.txt": "x\n"})
    (project / "run.sh").chmod(0o755)
    (result,) = calls(
        patch(
            "*** Add File: deep/new.txt",
            "+hello",
            "*** Update File: run.sh",
            "*** Move to: bin/run.sh",
            "-echo one",
            "+echo two",
            "*** Delete File: old.txt",
        )
    )
    assert result == "Created deep/new.txt (+1).\nDeleted run.sh.\nCreated bin/run.sh (+1).\nDeleted old.txt."
    assert sorted(os.listdir(project.root)) == ["bin", "deep"]
    assert (project.read("deep/new.txt"), project.read("bin/run.sh")) == ("hello\n", "echo two\n")
    assert (project / "bin/run.sh").stat().st_mode & 0o777 == 0o755


def test_no_file_changes_if_the_second_does_not_match(project, calls):
    project.write({"a": "1\n", "b": "2\n"})
    (result,) = calls(patch("*** Update File: a", "-1", "+one", "*** Update File: b", "-3", "+three"))
    assert result.startswith("Error: b: Hunk 1 does not match")
    assert (project.read("a"), project.read("b")) == ("1\n", "2\n")


def test_what_landed_is_reversed_if_a_later_file_cannot_be_written(project, calls):
    project.write({"a": "1\n", "b": "2\n"})
    (project / "b").chmod(0o444)
    (result,) = calls(
        patch("*** Update File: a", "-1", "+one", "*** Add File: c", "+new", "*** Update File: b", "-2", "+two")
    )
    assert result == "Error: Cannot write b: The file is read-only. No file was changed."
    assert {name: project.read(name) for name in os.listdir(project.root)} == {"a": "1\n", "b": "2\n"}


def test_write_replaces_only_text_that_the_model_has_seen(project, calls):
    names = ["unread", "changed", "partly", "paged", "edited"]
    project.write(dict.fromkeys(names, "1\n2\n3\n"))
    results = calls(
        [
            call("read", file_path="changed"),
            call("read", file_path="partly", limit=2),
            call("read", file_path="paged", limit=2),
            call("read", file_path="paged", offset=3),
            call("read", file_path="edited"),
            edit("edited", "1", "one"),
            bash("echo 4 >> changed"),
        ],
        [call("write", file_path=name, content="new\n") for name in names],
    )
    assert "you have not read it" in results[0]
    assert "it has changed since you read it" in results[1]
    assert "you have not read line 3" in results[2]
    assert [project.read(name) == "new\n" for name in names] == [False, False, False, True, True]


def test_adding_a_file_never_overwrites_one(project, calls):
    project.write({"a": "precious\n", "b": "other\n"})
    results = calls([patch("*** Add File: a", "+x"), patch("*** Update File: b", "*** Move to: a")])
    assert all("a already exists" in result for result in results)
    assert (project.read("a"), project.read("b")) == ("precious\n", "other\n")


def test_links_and_modes_stay(project, calls):
    project.write({"script.sh": "echo one\n", "original": "a long line\n"})
    (project / "script.sh").chmod(0o755)
    (project / "link").symlink_to("script.sh")
    (project / "twin").hardlink_to(project / "original")
    *_, deleting = calls([edit("link", "one", "two"), edit("twin", "a long", "one"), patch("*** Delete File: link")])
    assert "it is a link" in deleting
    assert (project / "link").is_symlink()
    assert (project.read("script.sh"), project.read("original")) == ("echo two\n", "one line\n")
    assert (project / "script.sh").stat().st_mode & 0o777 == 0o755
