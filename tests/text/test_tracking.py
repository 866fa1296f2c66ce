import asyncio
from itertools import count, pairwise

from hypothesis import given
from hypothesis import strategies as st

from lsp_agent.text.document import Document
from lsp_agent.text.tracking import Tracked
from lsp_agent.workspace.change import FileEdit
from lsp_agent.workspace.files import Workspace
from lsp_agent.workspace.journal import Author
from lsp_agent.workspace.review import Review

splices = st.lists(st.tuples(st.integers(0, 12), st.integers(0, 2), st.integers(0, 2)), max_size=4)


def spliced(lines, changes, author):
    lines = list(lines)
    for number, (at, removed, added) in enumerate(changes):
        lines[at : at + removed] = [f"{author} {number}.{each}\n" for each in range(added)]
    return lines


bases = st.lists(st.sampled_from(["\n", "}\n", "a\n", "b\n", "c\n"]), max_size=12)


def written(lines):
    return [line for line in lines if " " in line]


def marked(tracked, marks):
    return [line for mark in marks for line in tracked.text.lines[mark.start : mark.end]]


@given(bases, st.lists(splices, max_size=3))
def test_edits_upon_edits_are_all_marked_and_can_all_be_taken_back(base, edits):
    tracked, labels = Tracked(Document(base), []), count()
    for number, changes in enumerate(edits):
        tracked = tracked.edited(Document(spliced(tracked.text.lines, changes, f"agent{number}")), labels.__next__)
    assert written(marked(tracked, tracked.marks)) == written(tracked.text.lines)
    assert tracked.reverted(range(next(labels))).text.lines == base


@given(bases, st.lists(st.tuples(splices, splices), max_size=3), st.randoms())
def test_rejecting_takes_the_marked_lines_and_never_the_users(base, rounds, random):
    tracked, labels = Tracked(Document(base), []), count()
    for number, (by_agent, by_user) in enumerate(rounds):
        left = tracked.edited(Document(spliced(tracked.text.lines, by_agent, f"agent{number}")), labels.__next__)
        tracked = left.following(Document(spliced(left.text.lines, by_user, f"user{number}")))
        assert {line for line in tracked.text.lines if f"agent{number}" in line} <= {*marked(tracked, tracked.marks)}
        assert all(one.end <= other.start or other.touched for one, other in pairwise(tracked.marks))

    chosen = [mark for mark in tracked.marks if not mark.touched and random.random() < 0.7]
    gone, after = marked(tracked, chosen), tracked.reverted({mark.label for mark in chosen}).text.lines
    assert not any(line.startswith("user") for line in gone)
    assert [line for line in after if line in written(tracked.text.lines)] == [
        line for line in written(tracked.text.lines) if line not in gone
    ]


def test_a_change_of_line_endings_that_is_undone_is_no_longer_marked():
    before = Document("a\r\nb")
    tracked = Tracked(before, []).edited(Document("a\nb\n"), count().__next__)
    assert (len(tracked.following(tracked.text).marks), tracked.following(before).marks) == (1, [])


async def test_a_hunk_that_is_accepted_while_a_long_edit_is_being_marked_stays_accepted(tmp_path):
    review = Review(workspace := Workspace(tmp_path), writer=None, enabled=True)
    path, rest, author = workspace.resolve("a"), "same\n" * 1000, Author("session", "turn")
    texts = [Document(f"{top}\n{rest}{bottom}\n") for top, bottom in ("ab", "Ab", "AB")]
    path.write_text(texts[1].text)
    await review.record([FileEdit(path, texts[0], texts[1])], author)
    first = review.hunks()
    path.write_text(texts[2].text)
    marking = asyncio.create_task(review.record([FileEdit(path, texts[1], texts[2])], author))
    await asyncio.sleep(0)
    review.accept(first)
    await marking
    assert [hunk.mark.removed.text for hunk in review.hunks()] == ["b\n"]
