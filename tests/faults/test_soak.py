"""The agent edits an open file and the user types in it, for a long time, with the real language servers running."""

import json

import psutil

from tests.faults.size import sized
from tests.rig.samples import edit

EDITS_A_TURN = 20
TURNS_A_SESSION = sized(2, 20)


async def test_memory_stays_flat(project, model, cold_start, launch):
    project.write({"a.py": "typed = 0\n" + "".join(f"value_{line} = 0\n" for line in range(200))})
    editor, session, first, megabytes = await launch(), {}, None, []
    editor.open("a.py")
    server, turns = psutil.Process(editor.process.pid), sized(12, 500)
    for turn in range(turns):
        lines = [(f"value_{line * 10} = {turn}\n", f"value_{line * 10} = {turn + 1}\n") for line in range(EDITS_A_TURN)]
        model.script([edit("a.py", old, new) for old, new in lines], "Done.")
        started = await editor.request("agent/chat", {"text": "Go.", **session})
        for count in range(turn * EDITS_A_TURN, (turn + 1) * EDITS_A_TURN):
            editor.type("a.py", f"typed = {count}\n", f"typed = {count + 1}\n")
        assert (await editor.turn_end(started))["status"] == "completed"
        assert all(new in editor.text("a.py") for _, new in lines)
        session = {"sessionId": started["sessionId"]} if (turn + 1) % TURNS_A_SESSION else {}
        first = first or started["sessionId"]
        editor.received.clear()
        model.requests.clear()
        megabytes.append(server.memory_info().rss / 2**20)

    tenths = [round(megabytes[turns * tenth // 10 - 1], 1) for tenth in range(1, 11)]
    print(f"\n{turns * EDITS_A_TURN:,} edits and as many keystrokes. Resident MB after each tenth: {tenths}")
    model.script("Done.")
    await editor.chat(sessionId=first)
    assert "value_0 = 1" in json.dumps(model.requests[-1].messages), "a session that left memory still resumes"
    assert editor.text("a.py").startswith(f"typed = {turns * EDITS_A_TURN}\n")
    # The first half is for warming up.
    assert tenths[-1] - tenths[4] < 3
