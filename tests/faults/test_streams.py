"""A model's stream is dropped, stalls or is garbled at a seeded point of a call. The work is still done, once."""

import json
import random

import pytest

from tests.faults.size import sized
from tests.rig.samples import edit
from tests.rig.scripted_model import Raw, Reply, call

MODELS = ["deepseek/deepseek-flash", "anthropic/claude-sonnet-5-6", "openai/gpt-6-luna"]
GARBAGE = [b"\xff\xfe\0", b'{"choices": 1, "type": "message_delta"}', b"<html>", b"[" * 100_000, b'{"a": 1e999, "b']


def faulty(kind, wanted, chance):
    arguments = wanted.encoded_arguments
    point = arguments[: chance.randint(1, len(arguments))]
    if kind == "garbled":
        delta = {"tool_calls": [{"index": 0, "id": "c", "function": {"name": wanted.name, "arguments": point}}]}
        events = json.dumps({"choices": [{"delta": delta}]}).encode(), chance.choice(GARBAGE)
        return Raw(b"data: %b\n\ndata: %b\n\n" % events)
    return Reply(calls=[wanted], chunk=chance.randint(1, 30), **{"drop_at" if kind == "dropped" else "hold_at": point})


@pytest.mark.parametrize("seed", range(sized(3, 30)))
def test_three_broken_streams(project, model, seed):
    project.configure("check_edits = false\nstall_timeout = 0.5\nmax_retries = 0")
    project.write({"a": "end\n"})
    chance, name = random.Random(seed), MODELS[seed % len(MODELS)]
    kinds = chance.sample(["dropped", "stalled", "garbled"], 3)
    calls = [edit("a", "end", f"{kind}\nend") for kind in kinds]
    model.script(faulty(kinds[0], calls[0], chance))
    assert (project.ask("--model", name)["status"], project.read("a")) == ("failed", "end\n")

    project.configure("check_edits = false\nstall_timeout = 0.5")
    retried = (
        step for kind, each in zip(kinds[1:], calls[1:], strict=True) for step in (faulty(kind, each, chance), each)
    )
    model.script(calls[0], *retried, "Done.")
    assert (project.ask("--model", name, "--continue")["text"], model.refusals) == ("Done.", [])
    assert project.read("a").split() == [*kinds, "end"]
    assert all(request.extends_previous for request in model.requests)


@pytest.mark.usefixtures("unchecked")
def test_http_413_is_an_overflow_that_compaction_recovers_from(project, model):
    project.write({f"{number}.txt": f"line {number}\n" * 1500 for number in range(6)})
    reads = [call("read", file_path=f"{number}.txt") for number in range(6)]
    model.script(*reads, Raw(b"<html><h1>413 Request Entity Too Large</h1></html>", 413), *["Done."] * 2)
    assert project.ask()["text"] == "Done."
    assert len(model.requests[-1].raw) < len(model.requests[6].raw) * 0.75
