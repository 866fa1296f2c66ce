import pytest

from lsp_agent.text.phrases import clipped, first_lines, list_names


@pytest.mark.parametrize(
    ("shortened", "expected"),
    [
        (clipped("abcdef", 6), "abcdef"),
        (clipped("abcdefg", 6), "abc..."),
        (first_lines("ab", 2), ["a", "b"]),
        (first_lines("abc", 2), ["a", "b", "...and 1 more line"]),
        (list_names("abcde"), "a, b, c, d, e"),
        (list_names("abcdefg"), "a, b, c, d, e and 2 more"),
    ],
)
def test_only_what_is_over_the_bound_is_cut(shortened, expected):
    assert shortened == expected
