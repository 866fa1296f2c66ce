"""How each thing in a conversation looks, other than the model's own words. Pure."""

from collections.abc import Sequence

from msgspec.structs import replace
from rich.text import Text

from lsp_agent.agent import events
from lsp_agent.commands.diff import split_reply
from lsp_agent.guard.questions import Question
from lsp_agent.terminal.chat.diffs import diff_lines
from lsp_agent.terminal.chat.lines import ACCENT, Lines, clipped, folded, hanging, marked, plain, wrapped
from lsp_agent.terminal.chat.markdown import code, markdown
from lsp_agent.text.phrases import count, list_names

_OUTPUT_LINES = 5
_DIFF_LINES = 60
_TOOL = r"^(\[\d+\] )?\S+"
"""After the number of the sub-agent that calls it, if one does."""
_CHECKS = {"clean": ("✓", "green"), "errors": ("✗", "red"), "pending": ("…", "yellow"), "unavailable": ("!", "yellow")}
_TODOS = {"completed": ("✓", "dim"), "in_progress": ("▸", f"bold {ACCENT}"), "pending": ("○", "")}


def message(text: str, width: int) -> Lines:
    bar = plain("▌ ", ACCENT)
    return hanging(bar, wrapped(plain(text, "bold"), width - 2), bar)


def call_title(title: str) -> Text:
    text = plain(title)
    text.highlight_regex(_TOOL, "bold")
    return text


def call(title: str, size: Text, ended: events.ToolEnded, width: int, *, verbose: bool, diff_seen: bool) -> Lines:
    heading = marked("●", "red" if ended.failed else "green", call_title(title).append(size), width)
    if ended.diff:
        diff = [] if diff_seen else diff_lines(ended.diff, width - 2, named=title.partition(" ")[2])
        if not verbose and len(diff) > _DIFF_LINES + 1:
            diff[_DIFF_LINES:] = wrapped(plain(f"… {len(diff) - _DIFF_LINES} more lines: /diff", "dim"), width - 2)
        return heading + hanging("  ", diff)
    if not (output := ended.output.strip("\n")) or not (verbose or ended.failed or ended.tool == "bash"):
        return heading
    if verbose:
        return heading + outcome(folded(plain(output, "dim"), width - 4))
    if ended.tool != "bash":
        return heading + outcome(wrapped(plain(ended.gist, "red"), width - 4))
    rows = output.split("\n")
    if len(rows) > _OUTPUT_LINES + 1:
        rows[:-_OUTPUT_LINES] = [f"… {len(rows) - _OUTPUT_LINES} earlier lines"]
    return heading + outcome([line for row in rows for line in _at_most(2, plain(row[:1000], "dim"), width - 4)])


def outcome(lines: Lines) -> Lines:
    return hanging(plain("  └ ", "dim"), lines)


def check(checked: events.Checked, width: int) -> Lines:
    (mark, style), (summary, _, rest) = _CHECKS[checked.status], checked.text.partition("\n")
    text = plain(summary, style).append(plain(rest and f"\n{rest}"))
    text.highlight_regex(r"(?m)^\S+:\d+:\d+(?=:)", "bold")
    text.highlight_regex(r"(?m)^    .*", "dim")  # The line of source under an error.
    return marked(mark, style, text, width)


def todos(items: Sequence[events.Todo], width: int) -> Lines:
    done = sum(todo.status == "completed" for todo in items)
    lines = marked("●", ACCENT, plain("todo", "bold").append(f" {done} of {len(items)} done"), width)
    for todo in items:
        mark, style = _TODOS[todo.status]
        lines += marked(f"  {mark}", style, plain(todo.content, style), width)
    return lines


def notice(text: str, width: int) -> Lines:
    return marked("!", "yellow", plain(text, "yellow"), width)


def failure(text: str, width: int) -> Lines:
    return marked("✗", "red", plain(text, "red"), width)


def reply(text: str, width: int) -> Lines:
    diff, rest = split_reply(text)
    lines = diff_lines(diff, width - 2) if diff else []
    for row in rest.split("\n") if rest else ():
        lines += _wrapped_row(row, width - 2)
    return hanging("  ", lines)


def ending(ended: events.TurnEnded, width: int) -> Lines:
    if ended.error:
        lines = failure(ended.error, width)
    else:
        lines = notice("Cancelled.", width) if ended.status == "cancelled" else []
    if ended.changed_files:
        lines += marked(" ", "", plain(f"Changed {list_names(ended.changed_files)} · /diff · /undo", "dim"), width)
    return lines


def question_title(asked: Question, width: int) -> Lines:
    title = call_title(asked.title) if asked.kind == "permission" else plain(asked.title, "bold")
    return marked("?", "bold yellow", title, width)


def question(asked: Question, names: Sequence[str], width: int) -> Lines:
    """All of what is being approved, however long. `names` are those of its files."""
    is_said_twice = asked.title == f"{asked.tool} {asked.detail}"
    lines = question_title(replace(asked, title=asked.tool) if is_said_twice else asked, width)
    if asked.language == "markdown":
        detail = markdown(asked.detail, width - 4)
    elif asked.language == "diff":
        detail = diff_lines(asked.detail, width - 4, named=asked.title.partition(" ")[2])
    else:
        unnamed = [name for name in names if name not in asked.title]
        text = "\n".join(filter(None, [*unnamed, asked.detail]))
        detail = code(text, asked.language, width - 4) if text else []
    bar = plain("  │ ", "yellow")
    lines += hanging(bar, detail, bar)
    if len(detail) > _OUTPUT_LINES * 2:
        lines += marked("  └", "yellow", plain(f"{count(len(detail), 'line')} in all", "yellow"), width)
    return lines + (marked(" ", "", plain(asked.reason, "dim"), width) if asked.reason else [])


def _wrapped_row(row: str, width: int) -> Lines:
    """A command answers in lists and tables, so what does not fit is indented under its own row."""
    if (whole := plain(row)).cell_len <= width:
        return [whole]
    indentation = " " * min(len(row) - len(row.lstrip(" ")), width // 4)
    lines = wrapped(plain(row.lstrip(" ")), width - len(indentation) - 2)
    return hanging(indentation, lines, Text(f"{indentation}  "))


def _at_most(rows: int, text: Text, width: int) -> Lines:
    lines = folded(text, width)
    return lines if len(lines) <= rows else [*lines[: rows - 1], clipped(lines[rows - 1].append("……"), width)]
