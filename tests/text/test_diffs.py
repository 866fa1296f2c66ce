import random

import pytest

from lsp_agent.text.diff import diff_lines


@pytest.mark.parametrize("changes", [3, 3000])
def test_the_hunks_of_a_long_file_are_narrow_and_lead_to_the_new_text(changes):
    chance = random.Random(changes)
    old = [f"line {number}" if number % 4 else "" for number in range(12_000)]
    new = old.copy()
    for number in range(changes):
        at = chance.randrange(len(new))
        new[at : at + chance.randint(0, 1)] = chance.choice([[], [""], [f"new {number}"], [chance.choice(old)]])
    hunks, rebuilt = diff_lines(old, new), old.copy()
    for hunk in reversed(hunks):
        rebuilt[hunk.start : hunk.end] = new[hunk.new_start : hunk.new_end]
    assert rebuilt == new
    assert sum(hunk.end - hunk.start for hunk in hunks) <= changes
