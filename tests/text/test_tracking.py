from hypothesis import given
from hypothesis import strategies as st

from lsp_agent.text.diff import diff_lines
from lsp_agent.text.document import Document
from lsp_agent.text.tracking import Mark, Tracked

splices = st.lists(st.tuples(st.integers(0, 12), st.integers(0, 2), st.integers(0, 2)), max_size=4)


def spliced(lines, changes, author):
    lines = list(lines)
    for number, (at, removed, added) in enumerate(changes):
        lines[at : at + removed] = [f"{author} {number}.{each}\n" for each in range(added)]
    return lines


@given(st.lists(st.sampled_from(["\n", "}\n", "a\n", "b\n", "c\n"]), max_size=12), splices, splices, st.randoms())
def test_rejecting_takes_the_marked_lines_and_never_the_users(base, by_agent, by_user, random):
    left = spliced(base, by_agent, "agent")
    marks = [
        Mark(number, hunk.new_start, hunk.new_end, Document(base[hunk.start : hunk.end]))
        for number, hunk in enumerate(diff_lines(base, left))
    ]
    tracked, current = Tracked(Document(left), marks), Document(spliced(left, by_user, "user"))
    assert tracked.reverted(marks).text.lines == base

    placed = tracked.placed(current)
    marked = {line for mark in placed for line in current.lines[mark.start : mark.end]}
    assert {line for line in current.lines if line.startswith("agent")} <= marked
    chosen = [mark for mark in placed if not mark.touched and random.random() < 0.7]
    for mark in chosen:
        assert current.lines[mark.start : mark.end] == left[marks[mark.label].start : marks[mark.label].end]
    if after := tracked.without(chosen, current):
        gone = {line for mark in chosen for line in current.lines[mark.start : mark.end]}
        written = [line for line in current.lines if " " in line and line not in gone]
        assert [line for line in after.lines if " " in line] == written
