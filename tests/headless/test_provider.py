"""What the user sees when the provider is slow, down or unwilling."""

import json
import time
from datetime import datetime
from email.utils import formatdate

import pytest

from lsp_agent.config.settings import Settings
from lsp_agent.models.messages import Usage
from lsp_agent.models.prices import cost_of
from lsp_agent.models.providers import choose_endpoint
from tests.rig.samples import bash
from tests.rig.scripted_model import Raw, Reply

pytestmark = pytest.mark.usefixtures("unchecked")


def error(status, message="Busy", **headers):
    body = json.dumps({"error": {"message": message}}).encode()
    return Raw(body, status, {name.replace("_", "-"): value for name, value in headers.items()})


def test_a_dropped_stream_is_retried_and_no_tool_runs_twice(project, model, calls):
    calls(
        bash("echo first >> log"),
        Reply(calls=[bash("echo lost >> log"), bash("echo cut >> log")], drop_at="cut"),
        bash("echo second >> log"),
    )
    assert project.read("log") == "first\nsecond\n"
    assert model.requests[1].raw == model.requests[2].raw


def test_retry_after_is_obeyed(project, model):
    model.script(error(429, retry_after="1"), error(503, retry_after=formatdate(time.time() - 5, usegmt=True)), "Done.")
    events = map(json.loads, project.run("-p", "Go.", "--output-format", "events").stdout.splitlines())
    assert [event["delay"] for event in events if event["type"] == "retrying"] == [1, 0]
    assert model.requests[1].received - model.requests[0].answered >= 1


@pytest.mark.parametrize(
    ("failure", "requests", "said"),
    [
        (error(500, retry_after_ms="0"), 6, "HTTP 500: Busy (tried 6 times)"),
        (error(429, retry_after="3600"), 1, "asks for a wait of 3600 s"),
        (error(402, "Insufficient Balance"), 1, "HTTP 402: Insufficient Balance"),
        (error(400, "This model's maximum context length is 9 tokens"), 1, "Start a new session"),
        (Raw(b"<html>\n Not Found</html>", 404), 1, "HTTP 404: <html> Not Found"),
    ],
)
def test_retries_are_bounded_and_the_session_goes_on(project, model, failure, requests, said):
    model.script(*[failure] * requests, "Done.")
    outcome = project.ask()
    assert (outcome["status"], outcome["code"], len(model.requests)) == ("failed", 1, requests)
    assert said in outcome["error"]
    assert project.ask("--continue")["code"] == 0


def test_keep_alives_do_not_hide_a_stall(project, model):
    project.configure("check_edits = false\nstall_timeout = 0.5\nmax_retries = 0")
    model.script(Reply("Stuck here", hold_at="Stuck"))
    assert "sent nothing for 0.5 s" in project.ask()["error"]


def test_a_missing_key_says_what_to_set(project, model):
    del project.environment["LSP_AGENT_API_KEY"]
    finished = project.run("-p", "Go.")
    assert (finished.returncode, model.requests + model.refusals) == (2, [])
    assert "Set DEEPSEEK_API_KEY" in finished.stderr


def test_a_refused_key_is_named_and_never_shown(project, model):
    project.environment["DEEPSEEK_API_KEY"] = project.environment.pop("LSP_AGENT_API_KEY")
    model.script(error(401, f"The key {model.key} is revoked"))
    assert project.ask()["error"] == (
        "deepseek refused the key in DEEPSEEK_API_KEY. Set DEEPSEEK_API_KEY to a valid key. "
        "(HTTP 401: The key [key] is revoked)"
    )


def test_one_providers_key_is_not_sent_to_another(project, model):
    project.environment["DEEPSEEK_API_KEY"] = project.environment.pop("LSP_AGENT_API_KEY")
    assert "compatible needs a key. Set COMPATIBLE_API_KEY" in project.ask("--model", "compatible/any")["error"]


def test_any_compatible_model_works_at_an_unknown_price(project, model):
    model.script(bash("true"), "Done.")
    outcome = project.ask("--model", "compatible/vendor/model-1", "--mode", "yolo")
    assert (outcome["code"], outcome["cost_usd"]) == (0, None)
    assert model.requests[0].body["model"] == "vendor/model-1"


@pytest.mark.parametrize(("effort", "thinking", "level"), [("off", "disabled", None), ("max", "enabled", "max")])
def test_effort(project, model, effort, thinking, level):
    project.configure(f'effort = "{effort}"')
    model.script("Done.")
    project.ask()
    body = model.requests[0].body
    assert (body["thinking"], body.get("reasoning_effort")) == ({"type": thinking}, level)


def test_leaked_markup_is_run_as_a_call(model, calls):
    leak = (
        '<§calls><§invoke name="bash"><§parameter name="command" string="true">echo healed</§parameter>'
        "</§invoke></§calls>"
    ).replace("§", "｜DSML｜ ")
    assert calls(Reply(f"Running it.{leak}", chunk=5)) == ["healed"]
    assert "DSML" not in model.requests[1].raw.decode()


@pytest.mark.parametrize(
    ("when", "share"), [("2027-01-04T01:00Z", 1), ("2027-01-04T04:00Z", 0.5), ("2027-01-02T02:00Z", 0.5)]
)
def test_deepseek_costs_half_off_peak(when, share):
    usage = Usage(input=3_000_000, cached=2_000_000, output=1_000_000)
    assert cost_of(choose_endpoint(Settings()), usage, datetime.fromisoformat(when)) == pytest.approx(1.512 * share)
