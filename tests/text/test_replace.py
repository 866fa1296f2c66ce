import pytest
from hypothesis import given
from hypothesis import strategies as st

from lsp_agent.text.document import Document
from lsp_agent.text.replace import overwrite, replace
from lsp_agent.text.restyle import EditError


def edited(data, old, new, **options):
    return replace(Document.decode(data), old, new, **options).encode()


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"foo\r\nbar\r\n", "foo\nbar", "foo\nnew\nbaz", b"foo\r\nnew\r\nbaz\r\n"),
        (b"a\r\nb\nc\r\nd\n", "b\nc", "B\nc", b"a\r\nB\nc\r\nd\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\nb", "b\n", "c\n", b"a\nc"),
        (b"a\nb", "b", "b\n", b"a\nb\n"),
        (b"x = 1  # caf\xe9\n", "x = 1", "x = 2", b"x = 2  # caf\xe9\n"),
        (b"x = 1  # caf\xe9\n", "1  # caf\ufffd", "2  # caf\ufffd", b"x = 2  # caf\xe9\n"),
        (b"a\nb\n", "a\nb\n", "", b""),
        (b"if a:\n    if b:\n        x\n", "    x", "    x\n    y", b"if a:\n    if b:\n        x\n        y\n"),
        (b"a  \nb\n", "a\nb", "a\nc", b"a  \nc\n"),
    ],
)
def test_bytes_outside_the_edit_stay(before, old, new, after):
    assert edited(before, old, new) == after


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (
            "def f():\n\tif a:\n\t\tb()\n",
            "    if a:\n        b()",
            "    if a:\n        if c:\n            b()",
            "def f():\n\tif a:\n\t\tif c:\n\t\t\tb()\n",
        ),
        ("f:\n\tif a:\n\t\tb()\n", "    b()", "    b()\n  c()", "f:\n\tif a:\n\t\tb()\n\tc()\n"),
        (
            "f:\n  if a:\n    b()\n",
            "    if a:\n        b()",
            "    if a:\n        if c:\n            b()",
            "f:\n  if a:\n    if c:\n      b()\n",
        ),
        (
            "class A:\n    def f():\n        pass\n",
            "def f():\n\tpass",
            "def f():\n\tif a:\n\t\tpass",
            "class A:\n    def f():\n        if a:\n            pass\n",
        ),
    ],
    ids=["spaces for tabs", "one level quoted", "another width", "tabs for spaces, dedented"],
)
def test_a_match_that_differs_in_whitespace_applies_in_the_files_style(before, old, new, after):
    assert replace(Document(before), old, new).text == after


@pytest.mark.parametrize(
    ("before", "old", "new", "said"),
    [
        (b"x\ny\nx\n", "x", "z", "more than once, at lines 1, 3"),
        (b"aaa\n", "aa", "b", "more than once, at line 1."),
        (b"\tx\ny\n\tx\n", "  x", "  z", "more than once, at lines 1, 3"),
        (
            b"def f():\n    a = 2\n    return a\n",
            "def f():\n    a = 1\n    return a",
            "pass",
            "now:\n1\tdef f():\n2\t    a = 2",
        ),
        (b"total = price * 2\n", "total = price * 3", "pass", "now:\n1\ttotal = price * 2"),
        (b"if a:\n\tb()\nc()\n", "if a:\n  b()\n  c()", "pass", "nested differently"),
        (b"a\nx=\xe9\nx=\xe8\n", "a\nx=\ufffd\n", "a\n", "could hit the wrong one"),
        (b"a\n", "a", "a", "the same"),
        (b"a\n", "", "b", "old_string is empty"),
        (b"caf\xe9\nx\n", "x", "\ufffd", "not UTF-8"),
    ],
)
def test_an_edit_that_would_be_a_guess_is_refused(before, old, new, said):
    with pytest.raises(EditError) as refusal:
        edited(before, old, new)
    assert said in str(refusal.value)


def test_replace_all():
    assert edited(b"x\r\ny\nx\r\n", "x", "z", everywhere=True) == b"z\r\ny\nz\r\n"


@st.composite
def styled_files(draw):
    """Distinct lines, as raw bytes, with any mix of endings, a BOM or none, and a final newline or none."""
    tails = draw(st.lists(st.sampled_from([b"", b" caf\xe9", "😀".encode(), b"\f", b"\t"]), min_size=1, max_size=8))
    lines = [b"<%d>%b%b" % (n, tail, draw(st.sampled_from([b"\n", b"\r\n"]))) for n, tail in enumerate(tails)]
    if draw(st.booleans()):
        lines[-1] = lines[-1].rstrip(b"\r\n")
    return draw(st.sampled_from([b"", b"\xef\xbb\xbf"])) + b"".join(lines), draw(st.integers(0, len(lines) - 1))


@given(styled_files())
def test_an_edit_and_a_rewrite_change_only_the_bytes_that_the_model_changed(case):
    data, line = case
    expected = data.replace(b"<%d>" % line, "né".encode())
    document = Document.decode(data)
    assert edited(data, f"<{line}>", "né") == expected
    assert overwrite(document, document.plain.replace(f"<{line}>", "né").removesuffix("\n") + "\n").encode() == expected
