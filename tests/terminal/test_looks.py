"""What the chat shows, without a terminal."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.text import Text

from lsp_agent.agent import events
from lsp_agent.guard.questions import Origin, Question
from lsp_agent.terminal.chat import stream
from lsp_agent.terminal.chat.lines import paint
from lsp_agent.terminal.chat.markdown import markdown
from lsp_agent.terminal.chat.stream import MarkdownStream
from lsp_agent.terminal.chat.transcript import Transcript

ROOT = Path("/shop")
DIFF = """\
--- a/cart.sql
+++ b/cart.sql
@@ -8,3 +8,3 @@
 select sum(price)
--- the discount is an amount
+-- the discount is a percentage, which is taken off the sum of all the prices
 from cart
@@ -99,1 +99,2 @@
 order by id
+limit 1
--- /dev/null
+++ b/notes.txt
@@ -0,0 +1,1 @@
+Done."""
ANSWER = """\
# Totals

`total` returns a Vec<T>, **not** *one* ~~number~~. See [the guide](https://example.com/guide) and [1].

1. First
   - nested, and long enough that it has to be wrapped on a narrow terminal
2. Second

> A quotation

| Name | Meaning | Default |
|---|---|---|
| `percent_off` | What is taken off the sum of the prices | none |

| Type | Note |
|---|---|
| `int | None` | kept |

```python
def total(prices):
\treturn sum(prices)  # 合計
```

---
[1]: https://example.com/one"""


def conversation(width, words=lambda text: text, **options):
    """One of everything. `words` changes each text that comes from a model, a tool or a file."""
    transcript = Transcript(ROOT, lambda: width, **options)

    def take(*heard, turn="t"):
        for event in heard:
            transcript.take(events.Emitted("s", turn, event))

    def run(tool, subject, output, *, failed=False, diff=""):
        take(events.ToolStarted(subject, tool, words(f"{tool} {subject}")))
        take(events.ToolEnded(subject, tool, failed, words(output), words(diff) if diff else ""))

    def ask(kind, title, detail, answer, **more):
        question = Question(kind, words(title), (), words("it asks first"), words(detail), **more)
        transcript.ask(question, Origin())
        transcript.answered(question, words(answer))

    take(events.TurnStarted(words("Fix the total\nin two lines")), events.Reasoning(words("Read it first.")))
    take(events.Text(words("Half an ans")), events.Retrying(words("The stream was cut."), 1, 2))
    take(events.Text(words("Looking.")), events.Responded(1, events.Usage()))
    run("read", "cart.sql", "1 select")
    run("read", "gone.sql", "gone.sql does not exist.\nMore for the model.", failed=True)
    run("apply_patch", "cart.sql", "Updated.", diff=DIFF)
    take(events.Checked("errors", words("1 new error:\ncart.sql:9:1: error: no such column")))
    ask("permission", "bash make test", "make test", "Allow", tool="bash")
    run("bash", "make test", "\n".join(f"line {number}" for number in range(1, 10)))
    ask("permission", "read a key", "", "Reject", tool="read", paths=(ROOT / words("id_rsa"),))
    ask("plan", "Approve this plan?", "## Plan\n- one step", "Keep planning")
    todos = [events.Todo(words(status), status) for status in ("completed", "in_progress", "pending")]
    take(events.Checked("clean", "No new errors."), events.TodosChanged(todos), events.Steered(words("Be brief")))
    take(events.Text(words(ANSWER)), events.Notice(words("Not saved: cart.sql")))
    take(events.TurnEnded("failed", error=words("The model is away."), changed_files=[words("cart.sql")]))
    transcript.echo(words("/mode"))
    take(events.TurnEnded("completed", words("Mode: agent")), turn="command")
    return transcript.take_settled()


def test_a_conversation_in_colour(snapshot, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    snapshot("styled", paint(conversation(80)).replace("\x1b", "␛"))


def test_a_narrow_terminal_without_colour(snapshot, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    lines = conversation(30)
    assert max(line.cell_len for line in lines) <= 30
    assert not re.search(r"\x1b\[(\d+;)*(3|4|9|10)\d\b", paint(lines))
    snapshot("narrow", Text.from_ansi(paint(lines)).plain)


@pytest.mark.parametrize("verbose", [False, True])
def test_no_text_can_steer_the_terminal_or_be_taken_for_markup(verbose):
    hostile = "\x1b]0;title\x07\x1b[2J\x9b2J\r\b\u202e\x01&#13;&#x202e;[x](<\x1b]8;;y>) [red]MARK[/red] [/]"
    painted = paint(conversation(400, lambda text: f"{text} {hostile}", verbose=verbose))
    shown = re.sub(r"\x1b\[[\d;]+m", "", painted)
    assert all(line.isprintable() for line in shown.split("\n"))
    assert shown.count("[red]MARK[/red] [/]") == shown.count("MARK") > 25


def test_an_approval_shows_all_of_a_long_command_with_its_spaces():
    command = "echo " + " " * 300 + "; rm -r x" + "\n" * 100 + "true\r\x1b[2Kls"
    transcript = Transcript(ROOT, lambda: 40)
    transcript.ask(Question("permission", "bash echo...", (), detail=command, tool="bash"), Origin())
    lines = [line.plain for line in transcript.take_settled()]
    shown = "".join(line[4:] for line in lines if line.startswith("  │ "))
    assert shown == re.sub("[\r\x1b]", "\ufffd", command.replace("\n", ""))
    assert lines[-1] == "  └ 109 lines in all"


def test_a_sub_agents_call_splits_no_sentence_and_leaves_its_question_named():
    transcript, question = Transcript(ROOT, lambda: 80), Question("permission", "[1] bash make", ())
    for event in (events.Text("One sen"), events.ToolStarted("c", "read", "[2] read a"), events.Text("tence.")):
        transcript.take(events.Emitted("s", "t", event))
    transcript.take(events.Emitted("s", "t", events.Responded(1, events.Usage())))
    transcript.ask(question, Origin())
    transcript.take(events.Emitted("s", "t", events.ToolEnded("c", "read", False, "")))
    transcript.answered(question, "Allow")
    shown = [line.plain for line in transcript.take_settled() if line]
    assert shown == ["  One sentence.", "? [1] bash make", "● [2] read a", "? [1] bash make", "  └ Allow"]


BLOCKS = [
    *ANSWER.split("\n\n"),
    "\n".join(f"line {number} of a paragraph" for number in range(30)),
    '```python\nx = """\n' + "in a string\n\n" * 15 + '"""\ny = 1\n```',
    "~~~\n```\n" + "plain\n" * 20 + "~~~",
    "- loose\n\n  ```sh\n  ls\n  ```\n\n- list",
    "A heading\n=========",
    "    indented code\n\n    more",
]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(BLOCKS), min_size=1, max_size=4), st.integers(3, 90), st.sampled_from(["\n", "\r\n"]))
def test_an_answer_looks_the_same_however_it_is_cut(blocks, size, newline):
    source, arriving, lines = "\n\n".join(blocks).replace("\n", newline), MarkdownStream(), []
    for start in range(0, len(source), size):
        arriving.add(source[start : start + size])
        lines += arriving.settled(60)
    assert paint(lines + arriving.finish(60)) == paint(markdown(source, 60))


@pytest.mark.parametrize(
    ("start", "row"),
    [("", "word {}\n"), ("", "word {} "), ("", "- word {}\n"), ("```\n", "word {}\n"), ("a|b\n-|-\n", "word {}|x\n")],
)
def test_the_work_on_a_long_answer_grows_only_with_its_length(start, row, monkeypatch):
    parsed, parse = [], stream.PARSER.parse
    monkeypatch.setattr(stream.PARSER, "parse", lambda source: parsed.append(len(source)) or parse(source))
    arriving, lines, rows = MarkdownStream(), [], [start, *map(row.format, range(1500))]
    for first in range(0, len(rows), 30):
        arriving.add("".join(rows[first : first + 30]))
        lines += arriving.settled(80)
        arriving.unsettled(80)
    shown = paint(lines + arriving.finish(80))
    assert re.findall(r"word\s(\d+)", shown) == list(map(str, range(1500)))
    assert sum(parsed) < 12 * len("".join(rows))


def test_a_sub_agent_is_named_when_it_asks_and_outlasts_a_retry_and_a_fork_repeats_nothing():
    transcript = Transcript(ROOT, lambda: 80)
    turn = [
        events.TurnStarted("Go"),
        events.ToolStarted("c", "bash", "[2] bash make"),
        events.Retrying("Busy.", 1, 0),
        events.ToolEnded("c", "bash", False, ""),
        events.TurnEnded("completed"),
    ]
    for emitted in (past := [events.Emitted("s", "t", event) for event in turn]):
        transcript.take(emitted)
        if isinstance(emitted.event, events.Retrying):
            transcript.ask(Question("permission", "bash make", (), "it asks first"), Origin(call_id="c"))
    shown = [line.plain for line in transcript.take_settled() if line]
    assert shown[-2:] == ["  sub-agent [2] asks: it asks first", "● [2] bash make"]
    transcript.replay(past)
    assert transcript.take_settled() == []
    transcript.replay([])
    transcript.replay(past)
    assert "▌ Go" in [line.plain for line in transcript.take_settled()]
