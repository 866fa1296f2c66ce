"""What the user has typed in the client is seen, kept, and not saved without their leave."""

import pytest

from tests.rig.samples import bash, patch
from tests.rig.scripted_model import call

SAVED, TYPED = "one\ntwo\nthree\nfour\n", "one\ntwo\nthree\nfour typed\n"
READ = call("read", file_path="a.txt")


def edit(old="one", new="ONE", name="a.txt"):
    return call("edit", file_path=name, old_string=old, new_string=new)


@pytest.fixture(autouse=True)
def files(project):
    project.configure('mode = "yolo"\ncheck_edits = false\nsandbox = "off"')
    project.write({"a.txt": SAVED})


@pytest.fixture
async def turn(project, model, connect):
    """Runs steps of calls in one session, and returns all their results."""

    async def run(*steps):
        first = len(model.requests) + 1
        model.script(*steps, "Done.")
        assert await run.client.say(session) == "end_turn"
        return [result for request in model.requests[first:] for result in request.results]

    run.client, run.path = await connect(), str(project / "a.txt")
    session = await run.client.open()
    return run


async def test_typing_is_read_searched_and_edited_only_with_leave(project, turn):
    client = turn.client
    client.buffers[turn.path], client.answers = TYPED, ["reject"]
    delete = patch("*** Delete File: a.txt")
    read, found, ran, deleted, refused = await turn(
        READ, call("grep", pattern="typed"), bash("cat a.txt"), delete, edit()
    )
    assert "four typed" in read
    assert "four typed" in found
    assert ran.endswith("[Stale on disk, as the editor holds unsaved changes: a.txt]")
    assert "unsaved typing" in deleted
    assert "does not want them saved" in refused
    assert (project.read("a.txt"), client.buffers[turn.path], client.written) == (SAVED, TYPED, [])

    def type_more_and_allow():
        client.buffers[turn.path] += "five\n"
        return "allow"

    client.answers = [type_more_and_allow]
    found, edited = await turn(call("grep", pattern="typed"), edit())
    assert "four typed" in found
    assert edited.startswith("Updated a.txt")
    assert project.read("a.txt") == client.buffers[turn.path] == "ONE\ntwo\nthree\nfour typed\nfive\n"


async def test_typing_after_the_model_has_read_is_not_overwritten(project, turn):
    def type_then_overwrite(request):
        turn.client.buffers[turn.path] = TYPED
        return call("write", file_path="a.txt", content="new\n")

    _, written, _ = await turn(READ, type_then_overwrite, bash("sed -i s/two/TWO/ a.txt"))
    assert written.startswith("Error:")
    assert (turn.client.buffers[turn.path], turn.client.written) == (TYPED, [])
    assert "The disk and your unsaved text both have changes: a.txt" in turn.client.text()


async def test_clean_files_keep_their_bytes_whatever_the_client_makes_of_them(project, turn):
    client = turn.client
    project.write({"dos.txt": b"\xef\xbb\xbfone\r\ntwo\r\n", "latin.txt": b"one\ncaf\xe9\n"})
    client.formats = lambda text: text.replace("ONE", "ONE;")
    results = await turn([edit(), edit(name="dos.txt"), edit(name="latin.txt")], bash("echo five >> a.txt"), READ)
    assert [result[:7] for result in results[:3]] == ["Updated"] * 3
    assert (project / "dos.txt").read_bytes() == b"\xef\xbb\xbfONE\r\ntwo\r\n"
    assert (project / "latin.txt").read_bytes() == b"ONE\ncaf\xe9\n"
    # The client has not reloaded the file that the command changed, and that is not taken for typing.
    assert "five" not in client.buffers[turn.path]
    assert all(word in results[-1] for word in ("ONE;", "five"))
    assert (client.written, client.asked) == (["a.txt"], [])


async def test_a_client_that_does_not_save_has_its_files_written_before_a_command(project, turn):
    turn.client.saves = False
    *_, ran, _ = await turn(edit(), bash("head -1 a.txt"), edit("two", "TWO"))
    assert ran == "ONE"
    assert (project.read("a.txt")[:8], turn.client.buffers[turn.path][:8]) == ("ONE\ntwo\n", "ONE\nTWO\n")
    assert "Not saved yet" in turn.client.text()


async def test_a_client_that_only_reads_is_never_written_behind(project, model, connect):
    client = await connect({"fs": {"readTextFile": True}})
    client.buffers[str(project / "a.txt")] = TYPED
    model.script(edit(), "Done.")
    await client.say(await client.open())
    assert "The user must save first" in model.requests[1].results[0]
    assert (project.read("a.txt"), client.written) == (SAVED, [])


async def test_another_session_that_looks_at_a_file_does_not_upset_an_edit_to_it(model, turn):
    async def look():
        await turn.client.say(other, "/status")

    other, turn.client.before_confirming = await turn.client.open(), look
    assert await turn(edit()) == ["Updated a.txt (+1 -1) from line 1."]
