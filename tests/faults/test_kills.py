"""Each seed kills the agent, the editor, a language server and an MCP server once, each in a turn of its own.

The moment is a seeded event of the real work: a write to the database, to a project's file or to the MCP server's log,
or a message to the editor. The user types all along. An editor that is killed comes back with its unsaved text, as it
would from a swap file.
"""

import asyncio
import contextlib
import random
import sys

import psutil
import pytest

from tests.faults.size import sized
from tests.faults.work import FILES, OPEN, Rounds, assert_nothing_is_left
from tests.rig.fake_editor import CLIENTS_AT_HAND, FakeEditor
from tests.rig.killing import kill, working_in
from tests.rig.waiting import assert_gone

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The moments are found with inotify.")

# Every turn has at least this many of each. The MCP server and the language servers run by the time of the last two.
EVENTS = {"store": 12, "message": 14, "file": 30, "served": 1}
VICTIMS = ["agent", "editor", "language server", "MCP server"]


class Scene:
    def __init__(self, project, chance):
        self.project, self.chance = project, chance
        self.typed, self.doomed, self.session = [], [], {}

    async def open_editor(self, text=None):
        self.editor = await FakeEditor(self.project, self.chance.choice(CLIENTS_AT_HAND)).launch({"mode": "yolo"})
        self.editor.open(OPEN, text)

    def type(self):
        self.typed.append(line := f"# typed {len(self.typed)}.\n")
        self.editor.insert(OPEN, 0, line)

    async def start_turn(self, text):
        turn = await self.editor.request("agent/chat", {"text": text, **self.session})
        self.session = {"sessionId": turn["sessionId"]}
        return turn

    async def finish_turn(self, turn):
        ended = await self.editor.turn_end(turn)
        assert (ended["status"], ended["text"]) == ("completed", "Done."), ended

    @contextlib.contextmanager
    def moment(self, act):
        """Yields a future for what `act` returns. It acts within the event, as a task would be too late."""
        from inotify_simple import INotify, flags

        loop, (kind, most) = asyncio.get_running_loop(), self.chance.choice([*EVENTS.items(), ("file", 30)])
        acted, due, typing_at = loop.create_future(), self.chance.randint(1, most), self.chance.randint(1, 30)

        def happened(what):
            nonlocal due, typing_at
            due, typing_at = due - (what == kind), typing_at - 1
            if not acted.done() and not typing_at:
                self.type()
            if not acted.done() and (due <= 0 or what == "end"):
                acted.set_result(act())

        def take():
            for event in notify.read(timeout=0):
                named = {"sessions.db-wal": "store", "mcp.log": "served"}.get(event.name)
                happened("file" if event.wd == files else named)

        with INotify() as notify:
            files = notify.add_watch(self.project.root, flags.CREATE | flags.MODIFY | flags.MOVED_TO)
            for folder in (self.project.home, self.project.home / "state"):
                notify.add_watch(folder, flags.MODIFY)
            loop.add_reader(notify, take)
            self.editor.overhear = lambda params: happened("end" if "turnEnded" in str(params) else "message")
            try:
                yield acted
            finally:
                loop.remove_reader(notify)

    def kill(self, victim):
        """Returns whether it was there to be killed."""
        agent = psutil.Process(self.editor.process.pid)
        if victim == "agent":
            self.doomed = kill(agent, self.project)
        elif victim == "editor":
            self.doomed = [agent, *agent.children(recursive=True)]
            self.editor.die()
        else:
            mark = "server" if victim == "language server" else "mcp_server.py"
            self.doomed = []
            for child in agent.children():
                with contextlib.suppress(psutil.Error):
                    self.doomed += [child] if any(word.rpartition("/")[2] == mark for word in child.cmdline()) else []
            self.doomed = self.chance.sample(self.doomed, min(len(self.doomed), 1))
            for child in self.doomed:
                child.kill()
        return bool(self.doomed)


@pytest.mark.parametrize("seed", range(sized(2, 50)))
@pytest.mark.usefixtures("mcp_server", "temp")
async def test_four_kills(project, model, seed):
    project.write(FILES)
    model.script(*[rounds := Rounds(project)] * 100)
    scene = Scene(project, random.Random(seed))
    await scene.open_editor()
    await scene.finish_turn(await scene.start_turn("Round 0."))
    # The servers go first, while those that the first round started are running.
    for number, victim in enumerate([*scene.chance.sample(VICTIMS[2:], 2), *scene.chance.sample(VICTIMS[:2], 2)], 1):
        scene.type()
        with scene.moment(lambda victim=victim: scene.kill(victim)) as killed:
            starting = asyncio.ensure_future(scene.start_turn(f"Round {number}."))
            assert await asyncio.wait_for(killed, 60), f"no {victim} was running"
        if victim in VICTIMS[:2]:
            await asyncio.wait_for(scene.editor.process.wait(), 30)
            await scene.editor.stop()
            await asyncio.gather(starting, return_exceptions=True)
            await asyncio.to_thread(assert_gone, scene.doomed)
            await scene.open_editor(scene.editor.text(OPEN))
            starting = scene.start_turn("Go on.")
        await scene.finish_turn(await starting)
        rounds.assert_true_to(buffer := scene.editor.text(OPEN))
        assert buffer.startswith("".join(reversed(scene.typed)) + "# top\n")
        assert "typed" not in project.read(OPEN)

    await scene.finish_turn(await scene.start_turn("Round 5."))
    assert [result for name, result in rounds.results.items() if name[-1] in "05" and "Error" in result] == []
    rounds.assert_true_to(scene.editor.text(OPEN))
    await scene.editor.quit()
    assert_gone(working_in(project))
    assert_nothing_is_left(project)
    assert model.refusals == []
    assert all(request.extends_previous for request in model.requests)
