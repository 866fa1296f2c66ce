"""`repl`, on the real Monty."""

import asyncio
import json

import psutil

from tests.rig.casts import Cast
from tests.rig.scripted_model import Raw, Reply, call
from tests.rig.waiting import assert_gone


def repl(code):
    return call("repl", code=code)


def test_variables_are_kept_and_reads_pass_the_guard(project, calls):
    log = "".join(f"{number} {'ERROR' if number % 1000 == 0 else 'fine'}\n" for number in range(300_000))
    project.write({"big.log": log, ".env": "TOKEN=hunter2hunter2\n"})
    counted, searched, secret, opened, broken, flooded, endless, kept = calls(
        repl("lines = (await read('big.log')).splitlines()"),
        [
            repl("print(len(lines)); len([line for line in lines if 'ERROR' in line])"),
            repl("await glob('*.log'), await grep('^299000 '), await grep('hunter2')"),
            repl("await read('.env')"),
            repl("open('.env').read()"),
            repl("kept = 1\n1 / 0"),
            repl("kept = 2\nx = 'x' * 2**31"),
            repl("kept = 3\nwhile True: print('x' * 100)"),
            repl("kept, lines[0]"),
        ],
    )
    assert counted == "300000\n300"
    assert searched == "(['big.log'], ['big.log:299001:299000 ERROR'], [])"
    assert "needs approval" in secret
    assert opened.startswith("Error")
    assert "hunter2" not in secret + opened
    assert "ZeroDivisionError" in broken
    assert "as before this call" in flooded
    assert ("printed over 10 MB" in endless, len(endless) < 3000) == (True, True)
    assert kept == "(1, '0 ERROR')"


def test_queries_recurse_within_one_budget(project, model):
    project.configure("check_edits = false\nmax_queries = 6\nmax_retries = 0")
    parent = [
        repl("await llm_query_batched(['Part one', 'Part two']), await llm_query('Part three')"),
        repl("await rlm_query('Count it.', 'x' * 500_000)"),
        repl("await llm_query_batched(['a', 'b'])"),
        "Done.",
    ]
    cast = Cast(
        model,
        {
            "Go.": parent,
            "Part one": ["1"],
            "Part two": [Raw(b"Too long", status=400)],
            "Part three": ["3"],
            "Count it.": [
                repl("len(context), await rlm_query('Deeper.', context[:9])"),
                lambda asked: asked.results[0],
            ],
            "Deeper.": [repl("print(context); await rlm_query('Deepest.')"), lambda asked: asked.results[0]],
        },
    )
    outcome = project.ask()
    batched, recursed, refused = (request.results[0] for request in cast.requests["Go."][1:])
    assert batched.startswith("(['1', 'Error: ")
    assert batched.endswith("'3')")
    assert "tools" not in cast.requests["Part one"][0].body
    assert recursed.startswith(("'(500000, ", '"(500000, '))
    assert "xxxxxxxxx" in recursed
    assert "goes 2 levels deep" in recursed
    assert "takes 2 queries, and 1 of this turn's 6 are left" in refused
    assert max(len(request.raw) for request in model.requests) < 20_000
    failed = cast.requests["Part two"][0]
    assert outcome["usage"]["input"] == sum(each.prompt_tokens for each in model.requests if each is not failed)


def test_code_is_never_given_part_of_the_truth(project, calls):
    project.write({"wide.log": "café\r\n".encode("utf-16"), "long.log": ("x" * 399 + "\n") * 45_000})
    wide, searched, crowded, kept = calls(
        [
            repl("kept = await read('wide.log'); kept"),
            repl("len(await grep('x'))"),
            repl("kept = 'x' * 2**28; 'made'"),
            repl("len(kept)"),
        ]
    )
    assert (wide, kept) == (r"'café\r\n'", "6")
    assert "The search stopped at 16 MB" in searched
    assert crowded.startswith("Error: 'made'\nWhat it left could not be kept")


async def test_queries_end_with_their_call(model, editor):
    held = [Reply("Half done.", hold_at="Half") for _ in range(8)]
    model.script(repl("await llm_query_batched(['a'] * 30)"), *held)
    turn = await editor.request("agent/chat", {"text": "Go."})
    for reply in held:
        assert await asyncio.to_thread(reply.held.wait, 30)
    await editor.request("agent/cancel", {"sessionId": turn["sessionId"]})
    model.script(*["Done."] * 23)
    for reply in held:
        reply.release.set()
    await editor.chat("Again.")
    await editor.chat("And again.")
    assert len(model.requests) == 11


def test_hooks_hear_of_what_a_script_or_a_command_does_and_are_heard(project, model):
    hook = {"type": "command", "command": 'cat >>"$HOME/heard"; echo Mind the gap. >&2; exit 2'}
    project.write({"a.csv": "id\n1\n"})
    (project.home / "state" / "hooks.json").write_text(
        json.dumps({"hooks": {"PostToolUse": [{"matcher": "Read|Write", "hooks": [hook]}]}})
    )
    model.script(repl("len(await read('a.csv'))"), "Done.", "Found it.", "Done.")
    project.ask()
    assert "After `read a.csv`: Mind the gap." in model.requests[1].news
    session = project.ask(prompt="/batch a.csv Look.")["session_id"]
    assert "Found it." in (project.home / "heard").read_text()
    project.ask("--resume", session)
    assert b"After `write a.results.csv`: Mind the gap." in model.requests[-1].raw


def test_a_busy_worker_ends_when_we_are_killed(project, model):
    query = Reply("Half done.", hold_at="Half")
    model.script(repl("await llm_query('Ready?')\nwhile True: pass"), query)
    with project.start("-p", "Go.") as process:
        assert query.held.wait(30)
        (worker,) = (child for child in psutil.Process(process.pid).children() if child.name() == "monty")
        query.release.set()
        idle = worker.cpu_times().user
        while worker.cpu_times().user < idle + 0.05:
            psutil.wait_procs([worker], timeout=0.02)
        process.kill()
    assert_gone([worker])
