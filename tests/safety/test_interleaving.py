"""Whatever the order of typing, the agent's edits, undo and redo, no character of the user's is lost or doubled.

Each character that the user types is unique. The agent replaces only its own words, so that any loss is ours.
"""

import itertools
import random
import re

import pytest
from pygls.exceptions import JsonRpcException

from tests.rig.samples import bash, edit, patch

STEPS = 120
_WORD = re.compile(r"w\d+_")


class Play:
    """`open` is in the editor, `closed` only on disk, and `made` is the agent's to create."""

    def __init__(self, project, model, editor, seed):
        self.project, self.model, self.editor, self.random = project, model, editor, random.Random(seed)
        self.words = (f"w{number}_" for number in itertools.count())
        self.typed, self.session, self.turns, self.reversed = [], {}, 0, 0
        project.write({name: "".join(f"{next(self.words)}\n" for _ in range(6)) for name in ("open", "closed")})
        editor.open("open")

    def text(self, name):
        if name == "open":
            return self.editor.text(name)
        return self.project.read(name) if (self.project / name).exists() else ""

    def type(self):
        name = self.random.choice(["open", "open", "closed", *(["made"] if self.text("made") else [])])
        self.typed.append(character := chr(0x20000 + len(self.typed)))
        text, new = self.text(name), self.random.choice(["{}", "{}", "{}\n", "\n{}"]).format(character)
        at = self.random.choice([0, *(match.end() for match in re.finditer(r"[^w\d]", text))])
        if name == "open":
            self.editor.insert(name, at, new, report=self.random.random() < 0.6)
        else:
            self.project.write({name: (text[:at] + new + text[at:]).encode()})

    def save(self):
        self.editor.save("open")

    def a_call(self):
        name = self.random.choice(["open", "open", "closed"])
        old, new = self.random.choice(_WORD.findall(self.text(name)) or ["absent"]), next(self.words)
        return self.random.choice(
            [
                *(edit(name, old, text) for text in (new, new, f"{old}\n{new}", f"{new}\n{old}", f"{old}{new}", "")),
                bash(f"sed -i s/{old}/{new}/ {name}"),
                patch("*** Add File: made", f"+{new}"),
            ]
        )

    async def turn(self):
        self.model.script([self.a_call() for _ in range(self.random.randint(1, 3))], "Done.")
        ended = await self.editor.chat(**self.session)
        assert ended["status"] == "completed"
        self.session, self.turns = {"sessionId": ended["sessionId"]}, self.turns + 1

    async def reverse(self):
        which = {"turnId": str(self.random.randint(1, self.turns))} if self.random.random() < 0.4 else {}
        try:
            outcome = await self.editor.request(
                "agent/undo", self.session | which | {"redo": self.random.random() < 0.35}
            )
            self.reversed += bool(outcome["changedFiles"])
        except JsonRpcException as refusal:
            if not re.search("nothing to|no changes to|has just changed the same lines", refusal.message):
                raise


@pytest.mark.parametrize("seed", range(3))
async def test_no_character_of_the_users_is_lost(project, model, launch, seed):
    play = Play(project, model, await launch(), seed)
    await play.turn()
    for step in range(STEPS):
        action = play.random.choice([play.type] * 4 + [play.save] + [play.turn] * 2 + [play.reverse] * 3)
        if pending := action():
            await pending
        everything = "".join(map(play.text, ("open", "closed", "made")))
        assert sorted(c for c in everything if not c.isascii()) == play.typed, (step, action.__name__)
    assert play.reversed >= 5
