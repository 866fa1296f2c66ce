"""The command for a real model, with the scripted one at its address."""

import os
import shlex
import socket

import httpx2
import msgspec
import pytest

from eval.suite import relay
from eval.suite.__main__ import main
from eval.suite.provider import reach
from eval.suite.report import read_rows, report
from eval.suite.runs import Row
from eval.suite.task import TASKS
from tests.rig import scripted_model
from tests.rig.project import real_program
from tests.rig.scripted_model import Raw, Reply, call

ANSWER = "/account/close\n/admin/reset\n/import\n/logout\n"


@pytest.fixture
def run(model, tmp_path, monkeypatch):
    real_program("bwrap")
    environment = {"PATH": os.environ["PATH"], "LSP_AGENT_HOME": str(tmp_path), "LSP_AGENT_API_KEY": model.key}
    monkeypatch.setattr(os, "environ", environment)

    def start(*arguments):
        chosen = ["--model", "deepseek/deepseek-flash", "--base-url", model.base_url, "--arms", "no-checks"]
        code = main(["run", *chosen, "--tasks", "*/who-deletes", "--out", str(tmp_path), *arguments])
        return code, read_rows(tmp_path / "rows.jsonl") if code < 2 else []

    return start


def test_the_agent_has_only_its_project_and_every_token_is_counted(run, model, tmp_path):
    (tmp_path / "notes.txt").write_text("the user's")
    outside = shlex.join(map(str, [TASKS / "python/who-deletes.toml", tmp_path / "notes.txt"]))
    direct = f"python -c 'import urllib.request as web; web.urlopen(\"{model.base_url}\")'"
    looks = [call("bash", command=command) for command in (f"cat {outside}", direct, "env; ls")]
    model.script(looks, call("write", file_path="answer.txt", content=ANSWER), "Done.")
    code, (row,) = run("--price", "2", "10", "1")
    files, network, environment = model.requests[1].results
    assert files.count("No such file") == 2
    assert "Connection refused" in network
    assert "portal_jobs.py" in environment
    assert model.key not in environment
    assert (code, row.outcome, row.ending, row.steps) == (0, "passed", "finished", 3)
    assert row.input == sum(request.prompt_tokens for request in model.requests)
    assert row.cached == sum(request.cached_tokens for request in model.requests) > 0
    assert row.cost_usd == pytest.approx((2 * (row.input - row.cached) + 10 * row.output + row.cached) / 1e6)


def test_the_cost_cap_ends_the_suite_and_fails_nobody(run, model):
    model.script(*[call("glob", pattern="*")] * 5)
    code, (row,) = run("--max-cost", "0.0001", "--runs", "3")
    assert (code, row.outcome, row.ending, len(model.requests)) == (1, "void", "cost cap", 1)


def test_an_outage_inside_a_stream_fails_nobody(run, model):
    model.script(*[Raw(b'data: {"error": {"type": "overloaded_error", "message": "Busy"}}\n\n')] * 2)
    code, (row,) = run("--max-steps", "1")
    assert (code, row.outcome, row.fault) == (1, "void", "HTTP 529: Busy")


def test_the_step_limit_is_named_as_the_ending(run, model):
    model.script(call("glob", pattern="*"))
    code, (row,) = run("--max-steps", "1")
    assert (code, row.outcome, row.ending) == (0, "failed", "step limit")


def test_a_refused_key_ends_the_suite(run, capsys):
    os.environ["LSP_AGENT_API_KEY"] = "sk-another-dummy-key"
    code, (row,) = run("--runs", "3")
    assert (code, row.outcome, row.ending) == (1, "void", "provider")
    assert "HTTP 401" in capsys.readouterr().err


@pytest.mark.usefixtures("run")
def test_the_relay_serves_one_model_and_charges_for_a_response_that_never_ends(model, monkeypatch):
    monkeypatch.setattr(relay, "GRACE_SECONDS", 0)
    monkeypatch.setattr(scripted_model, "_KEEP_ALIVE_SECONDS", 60)
    model.script(silent := Reply("Endless", hold_at="End"))
    purse = relay.Purse(1)
    between = relay.Relay(reach("deepseek/deepseek-flash", model.base_url, None, None), purse, 1, "compact")

    def ask(name):
        body = {"model": name, "stream": True, "messages": [{"role": "user", "content": "Go."}]}
        url, headers = f"{between.base_url}/chat/completions", {"authorization": f"Bearer {between.key}"}
        with httpx2.stream("POST", url, headers=headers, json=body, verify=False, trust_env=False) as response:
            return response.status_code

    with between.serving(socket.create_server(("127.0.0.1", between.port))):
        assert [ask("deepseek-v4-pro"), ask("deepseek-flash"), ask("deepseek-flash")] == [400, 200, 400]
    silent.release.set()
    assert (len(model.requests), between.limit, between.usage.cost_usd) == (1, "step limit", None)
    assert (purse.spent > 0, between.excuse) == (True, None)


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["--model", "compatible/mine"], "The price of compatible/mine is unknown"),
        (["--tasks", "rust/*"], "No task is named rust/*"),
        (["--agents", "pi", "--peers", "nowhere"], "pi is not installed"),
        (["--agents", "pi", "--arms", "fan-out"], "pi has none of those arms"),
    ],
)
def test_nothing_is_spent_on_a_run_that_cannot_work(run, model, capsys, arguments, error):
    assert run(*arguments) == (2, [])
    assert error in capsys.readouterr().err
    assert not model.requests


def test_the_report_keeps_failures_and_replays_apart():
    def row(task, agent, outcome, steps, model="real/model"):
        return Row(task, "bug", agent, "checks", model, outcome, "finished", steps, 0, 10, 5, 1, None, 1, None, "")

    rows = [row("a", "x", "passed", 2), row("b", "x", "passed", 4), row("c", "x", "passed", 30)]
    rows += [row("a", "y", "passed", 3), row("b", "y", "failed", 99), row("c", "y", "void", 777)]
    real, replayed = report([*rows, msgspec.structs.replace(rows[0], model="scripted")]).split("## scripted")
    success, passed, failed, alike = real.split("\n\nRuns that ")
    assert "| x, checks | 3 of 3 | 3 of 3 |\n| y, checks | 1 of 2 |" in success
    assert "| x, checks | 3 | 4 (2-30) | 10 | 1 | 50% | unknown | 1.0 |\n| y, checks | 1 | 3 |" in passed
    assert "| y, checks | 1 | 99 |" in failed
    assert "| x, checks | 1 | 2 |" in alike
    assert "777" not in real
    assert "not solve rates" in replayed
    assert "Solved" not in replayed
