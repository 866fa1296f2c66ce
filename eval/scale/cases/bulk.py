"""Work in bulk: many sub-agents, a batch of many rows, a large file of data, and a large web page."""

import json
from pathlib import Path

from eval.scale.inputs import Inputs
from eval.scale.run import Case, Run, Step, expect
from tests.rig.loopback_http import Exchange, LoopbackServer
from tests.rig.scripted_model import Request, call
from tests.rig.scripted_replies import Answer

_RECORDS_IN_A_KB = 10
_QUERIES = 20
_SCHEMA = {"type": "array", "items": {"type": "object", "required": ["id", "level"]}}
_SECTIONS_IN_A_KB = 4


def _read_and_report(request: Request) -> Answer:
    """A sub-agent's two steps."""
    return f"It says: {request.results[0]}" if request.results else call("read", file_path="README.md")


def _many_subagents(run: Run) -> None:
    spawns = [call("task", prompt=f"Do part {n}.") for n in range(run.size)]
    run.turn([Step("`task`, each reading a file", spawns, "Nothing yet.", [_read_and_report] * 2 * run.size)])


def _sheet(inputs: Inputs, rows: int) -> Path:
    text = "id,title\n" + "".join(f"{n},Bug number {n}\n" for n in range(rows))
    return inputs.written(f"rows-{rows}", {"bugs.csv": text})


def _many_rows(run: Run) -> None:
    command, replies = "/batch bugs.csv Judge {title}", ["Harmless."] * run.size
    run.say("`/batch`, one request for each", command, f"{run.size} of {run.size} items done", *replies)
    expect("`/batch`", f'{run.size - 1}","done","Harmless."', run.front_end.text_of("bugs.results.csv"))
    run.say("`/batch` again, with nothing left", command, f"{run.size} had been done before")


def _records(inputs: Inputs, kilobytes: int) -> Path:
    """Each is 100 bytes long, and one in ten is an error."""
    records = (
        json.dumps({"id": f"{n:07}", "level": "info!" if n % 10 else "error", "text": "." * 51})
        for n in range(kilobytes * _RECORDS_IN_A_KB)
    )
    return inputs.written(f"data-{kilobytes}", {"log.json": "[\n" + ",\n".join(records) + "\n]\n"})


def _large_data(run: Run) -> None:
    counting = "print(len([line for line in (await read('log.json')).splitlines() if 'error' in line]), 'errors')"
    asking = f"print((await llm_query_batched([str(n) for n in range({_QUERIES})])).count('Yes.'), 'agree')"
    run.turn(
        [
            Step("`read` its start", call("read", file_path="log.json"), '"0000000"'),
            Step("`repl` that reads it and counts", call("repl", code=counting), f"{run.size} errors"),
            Step(
                f"`repl` with {_QUERIES} queries", call("repl", code=asking), f"{_QUERIES} agree", ["Yes."] * _QUERIES
            ),
            Step(
                "`validate`, with a schema", call("validate", file_path="log.json", schema=_SCHEMA), "fits the schema"
            ),
        ]
    )


def _large_page(run: Run) -> None:
    sections = "".join(
        f'<div class="section"><h2>Part {n:05}</h2><p>Some <em>words</em> about it, and <a href="/{n:05}">a link</a>. '
        f"{'More words follow. ' * 4}</p><ul><li><code>one</code></li><li><code>two</code></li></ul></div>\n"
        for n in range(run.size * _SECTIONS_IN_A_KB)
    )

    def serve(exchange: Exchange) -> None:
        exchange.begin(200, {"content-type": "text/html"})
        exchange.end(f"<html><body>{sections}</body></html>".encode())

    with LoopbackServer(serve) as site:
        run.turn(
            [
                Step("`web_fetch`", call("web_fetch", url=site.origin), "## Part 00000"),
                Step("A later part of it", call("web_fetch", url=site.origin, offset=run.size * 300), "## Part"),
            ]
        )


def _allow_loopback(size: int) -> dict[str, str]:
    rules = (
        '{tool = "web_fetch", action = "allow"}, {tool = "private_address", pattern = "127.0.0.1", action = "allow"}'
    )
    return {"config.toml": f"permissions = [{rules}]"}


CASES = {
    "subagents": Case("Sub-agents", "sub-agents", (2, 20, 64), _many_subagents),
    "batch": Case("A batch", "rows", (10, 100, 1000), _many_rows, _sheet),
    "data": Case("A file of data", "KB", (100, 1000, 10_000), _large_data, _records),
    "web": Case("A web page", "KB", (20, 200, 1000), _large_page, user_files=_allow_loopback),
}
