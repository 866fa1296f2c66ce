"""The real systemd-inhibit, on a bus of the test's own, where a stand-in for logind hands out the locks."""

import asyncio
import contextlib
import os
import queue
import select
import subprocess
import threading

import pytest
from jeepney import MessageType, message_bus, new_method_return
from jeepney.io.blocking import open_dbus_connection

from tests.rig.project import real_program
from tests.rig.samples import bash
from tests.rig.scripted_replies import Reply

BUS = """<busconfig><listen>{}</listen><policy context="default">
<allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>"""


@pytest.fixture
def locks(project):
    """Each lock that is taken: what it holds off, and a pipe that ends when it is released."""
    real_program("systemd-inhibit")
    address, taken = project.environment["DBUS_SYSTEM_BUS_ADDRESS"], queue.Queue()
    (project.home / "bus.conf").write_text(BUS.format(address))
    command = [real_program("dbus-daemon"), f"--config-file={project.home}/bus.conf", "--print-address"]

    def serve(connection):
        with connection, contextlib.suppress(ConnectionError):
            while message := connection.receive():
                if message.header.message_type == MessageType.method_call:
                    ours, theirs = os.pipe()
                    connection.send(new_method_return(message, "h", (theirs,)))
                    os.close(theirs)
                    taken.put((message.body[:2], ours))

    with subprocess.Popen(command, stdout=subprocess.PIPE) as bus:
        bus.stdout.readline()
        connection = open_dbus_connection(address, enable_fds=True)
        connection.send_and_get_reply(message_bus.RequestName("org.freedesktop.login1"))
        logind = threading.Thread(target=serve, args=[connection])
        logind.start()
        yield taken
        bus.kill()
    logind.join()


def released(lock, seconds=30):
    return bool(select.select([lock], [], [], seconds)[0])


async def test_a_long_turn_holds_off_sleep_until_it_ends_in_whatever_way(project, model, launch, locks):
    model.script("Quick.")
    assert project.ask()["code"] == 0
    assert locks.empty()

    asking = await launch(options={"keep_awake_after": 0.05, "check_edits": False, "mode": "agent"})
    asking.answers["agent/ask"] = lambda params: asyncio.Future()
    model.script(reply := Reply("Slow.", [bash("touch a")], hold_at="Sl"))
    await asking.request("agent/chat", {"text": "Go."})
    _, lock = await asyncio.to_thread(locks.get, timeout=30)
    reply.release.set()
    await asking.until("agent/ask")
    assert await asyncio.to_thread(released, lock)

    editor = await launch(options={"keep_awake_after": 0.05, "check_edits": False})
    for ending in ("completed", "cancelled", "killed"):
        model.script(reply := Reply("Slow.", hold_at="Sl"))
        turn = await editor.request("agent/chat", {"text": "Go."})
        what, lock = await asyncio.to_thread(locks.get, timeout=30)
        assert (what, released(lock, 0)) == (("idle:sleep", "lsp-agent"), False)
        if ending == "cancelled":
            await editor.request("agent/cancel", {"sessionId": turn["sessionId"]})
        elif ending == "killed":
            editor.process.kill()
        else:
            reply.release.set()
        assert await asyncio.to_thread(released, lock)
        reply.release.set()
