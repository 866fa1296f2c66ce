"""Prices, the spending cap, and what is said when the cache is missed."""

from datetime import UTC, datetime

import pytest

from lsp_agent.agent.observers.meter import cache_drops
from lsp_agent.agent.session import Epoch
from lsp_agent.agent.view import Compacted
from lsp_agent.models.messages import AssistantMessage, Usage
from lsp_agent.models.prices import cost_of
from tests.models.wire import endpoint_of
from tests.rig.samples import bash

PRICED = """
    check_edits = false
    model = "compatible/m"
    providers.compatible.models.m.price = { input = 1000, output = 0 }
"""


@pytest.mark.parametrize(
    ("model", "dollars"),
    [
        # $1 for input, $0.10 to read the cache, $1.25 to write it and $5 for output.
        ("anthropic/claude-haiku-4-5", (1000 * 1 + 2000 * 0.1 + 1000 * 1.25 + 100 * 5) / 1e6),
        ("anthropic/unheard-of", None),
        ("deepseek/unheard-of", None),
        ("compatible/claude-haiku-4-5", None),
        ("ollama/qwen3", 0),
        ("ollama/qwen3:480b-cloud", None),
    ],
)
def test_prices(model, dollars):
    cost = cost_of(endpoint_of(model), Usage(4000, 2000, 100), datetime.now(UTC), cache_written=1000)
    assert cost == (dollars and pytest.approx(dollars))


def test_the_cap_stops_a_turn_between_steps_and_the_next_goes_on(project, model):
    project.configure(PRICED)
    model.script(bash("echo 1 >> log"), bash("echo 2 >> log"), "Done.")
    outcome = project.ask("--max-cost", "2", "--mode", "yolo")
    assert (outcome["code"], outcome["steps"], project.read("log")) == (1, 2, "1\n2\n")
    assert outcome["cost_usd"] == pytest.approx(sum(request.prompt_tokens for request in model.requests) / 1000)
    assert f"Stopped after spending ${outcome['cost_usd']:.4f}, as max_cost is $2." in outcome["error"]
    assert (project.ask("--continue", "--max-cost", "0.01")["status"], model.refusals) == ("completed", [])


def test_a_cap_is_not_passed_blindly_and_a_project_cannot_raise_it(project, model):
    project.configure("check_edits = false\nmax_cost = 1")
    project.write({".lsp-agent/config.toml": "max_cost = 100"})
    model.script(bash("true"), "Done.")
    finished = project.run("-p", "Go.", "--model", "compatible/m", "--mode", "yolo")
    assert ("the cost of this turn is unknown" in finished.stderr, model.remaining) == (True, 1)
    assert "`max_cost` is ignored" in finished.stderr


async def test_a_missed_cache_is_explained_at_once_and_by_cost(model, launch):
    editor = await launch(options={"check_edits": False})
    model.script("One.", "Two.", "Three.", "Four.")
    session_id = (await editor.chat("word " * 6000))["sessionId"]
    for text in ("Go.", "/model deepseek/deepseek-v4-pro", "Go.", "Go."):
        await editor.chat(text, sessionId=session_id)
    (notice,) = editor.events("notice")
    assert notice["text"].endswith("% to 0%, as the model changed.")
    session, turn, context, drop = (await editor.chat("/cost", sessionId=session_id))["text"].splitlines()
    assert session.startswith(f"This session: {sum(request.prompt_tokens for request in model.requests):,} tokens in")
    assert turn.startswith(f"The last turn: {model.requests[-1].prompt_tokens:,} tokens in (")
    assert (context.endswith("tokens of 1,048,565"), drop) == (True, notice["text"])


@pytest.mark.parametrize(
    ("between", "after", "seconds", "said"),
    [
        ([Compacted("threshold")], Usage(9000, 1000), 1, "the conversation was compacted"),
        (
            [Epoch("m", "max", "prompt", "other")],
            Usage(51_000, 0),
            1,
            "the effort changed and the list of tools changed",
        ),
        ([], Usage(51_000, 0), 1200, "20 minutes passed"),
        ([], Usage(51_000, 0), 1, "the provider did not keep its cache"),
        ([], Usage(200_000, 50_000), 1200, None),
    ],
)
def test_each_cause_of_a_drop(between, after, seconds, said):
    before = AssistantMessage(usage=Usage(50_000, 48_000), time=1)
    entries = [Epoch("m", None, "prompt", "tools"), before, *between, AssistantMessage(usage=after, time=1 + seconds)]
    assert [said in drop for drop in cache_drops([("turn", entry) for entry in entries])] == [True] * bool(said)
