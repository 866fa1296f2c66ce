import subprocess
import sys

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from lsp_agent.extensions.frontmatter import Frontmatter, FrontmatterError
from tests.faults.size import fuzzing


def read(fields):
    return Frontmatter(f"---\n{fields}\n---\nBody\n")


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("Use when: x", "Use when: x"),
        ("[a] [b]", "[a] [b]"),
        ('"Quoted" and more', '"Quoted" and more'),
        ('"a: \\"b\\""', 'a: "b"'),
        ("'it''s'", "it's"),
        ("no", "no"),
        ("1.10 # a comment", "1.10"),
        ("Fixes #12", "Fixes #12"),
        ("*bold* `code` @you", "*bold* `code` @you"),
        ("one\n  two: three", "one two: three"),
        ("\n  Use it when: x\n  or y", "Use it when: x or y"),
        (">-\n  one\n  two\n\n  three", "one two\nthree"),
        ("|\n  one: 1\n    # two\n  ---", "one: 1\n  # two\n---"),
        ("\n- a\n# not b\n- c", ["a", "c"]),
        ("\n\t- a\n\t- b", ["a", "b"]),
        ('\n  bash:\n    "git *": allow\n  edit: false', {"bash": {"git *": "allow"}, "edit": "false"}),
        ("", ""),
    ],
)
def test_a_field_is_read_as_it_was_meant(written, value):
    assert dict(read(f"a: {written}\nnext: kept")) == {"a": value, "next": "kept"}


@pytest.mark.parametrize(
    "written",
    [
        "Read Bash(git status:*), Bash(a, b)",
        "[Read, Bash(git status:*), Bash(a, b)]",
        '["Read", "Bash(git status:*)", "Bash(a, b)"]',
        "\n  - Read\n  - Bash(git status:*)\n  - Bash(a, b)",
    ],
)
def test_words_are_a_list_or_a_string(written):
    assert read(f"tools: {written}").words("tools") == ["Read", "Bash(git status:*)", "Bash(a, b)"]


def test_text_flags_and_the_body():
    page = Frontmatter("\ufeff\r\n--- \r\nhint: [file]\r\non: Yes\r\n---\r\n\r\nOne\r\n---\r\nTwo\r\n")
    assert (page.text("hint"), page.text("absent"), page.body) == ("[file]", "", "One\n---\nTwo")
    assert (page.flag("on", default=False), page.flag("absent", default=True), page.line("on")) == (True, True, 4)
    assert (dict(plain := Frontmatter("# Title\na: b")), plain.body) == ({}, "# Title\na: b")


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("---\na: b\nBody", 1, "never ends"),
        ("---\n\njust words\n---", 3, "Expected a field"),
        ("---\na:\n  b: 1\n   c: 2\n---", 4, "not valid YAML"),
        ("---\nb: 1\na: [&x [1, 1], [*x, *x]]\n---", 3, "alias"),
        (f"---\na: {'[' * 5000}\n---", 2, "levels deep"),
        (f"---\na: {'x' * 70_000}\n---", 1, "at most 65,536"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fault_names_its_line(text, line, message):
    with pytest.raises(FrontmatterError, match=message) as caught:
        dict(Frontmatter(text))
    assert caught.value.line == line


def test_usual_fields_do_not_import_yaml():
    text = '---\nname: a\nhint: "b"\ndescription: >\n  c\nmetadata:\n  d: e\n---'
    script = f"""import sys; from lsp_agent.extensions.frontmatter import Frontmatter
print([Frontmatter({text!r}).text(name) for name in ("name", "hint", "description")], "yaml" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "['a', 'b', 'c'] False\n"


PIECES = [*"\n\n\r\t :-[]{}\"'#&*!|>?,\\(\0\x85é", "\n  ", "\na: ", "\nb:\n  ", "- ", ": ", "---", "x", "\\U99999999"]


@fuzzing(400)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_gives_fields_or_a_fault(noise):
    text = f"---\na: {noise}\n---\n"
    try:
        page = Frontmatter(text)
        assert all(isinstance(page.text(name), str) for name in page)
        assert all(isinstance(page[name], str | list | dict) for name in page)
        assert all(page.words("a"))
    except FrontmatterError as error:
        line = error.line
    else:
        line = 1
    assert 1 <= line <= len(text.splitlines())


KEYS = st.sampled_from(["a", "b-c", "d_e"])
SCALARS = st.text("ab :#'\"[-é", min_size=1, max_size=8).map(str.strip).filter(bool)
VALUES = st.recursive(SCALARS, lambda v: st.lists(v, max_size=3) | st.dictionaries(KEYS, v, max_size=2), max_leaves=5)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(KEYS, VALUES, min_size=1))
def test_strict_yaml_reads_as_yaml_does(fields):
    assert dict(read(yaml.safe_dump(fields))) == fields
