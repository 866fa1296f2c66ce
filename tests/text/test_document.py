import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lsp_agent.text.diff import text_edits
from lsp_agent.text.document import ENCODINGS, Document, Position, TextEdit
from lsp_agent.text.merge import rebase

texts = st.lists(st.sampled_from(["a", "b", " ", "é", "😀", "\n", "\r\n", "\r", "\f", "\x85", "\u2028"])).map("".join)
encodings = st.sampled_from(ENCODINGS)
WIDTH = {"utf-8": lambda c: len(c.encode()), "utf-16": lambda c: 1 + (ord(c) > 0xFFFF), "utf-32": lambda c: 1}


def offsets(text):
    return st.sampled_from([n for n in range(len(text) + 1) if text[max(n - 1, 0) : n + 1] != "\r\n" or n == 0])


def lsp_position(text, offset, encoding):
    lines = re.split(r"\r\n|\r|\n", text[:offset])
    return {"line": len(lines) - 1, "character": sum(map(WIDTH[encoding], lines[-1]))}


@given(texts, encodings, st.data())
def test_positions_round_trip(text, encoding, data):
    offset = data.draw(offsets(text))
    document, wire = Document(text), lsp_position(text, offset, encoding)
    position = document.from_lsp(wire, encoding)
    assert sum(map(len, document.lines[: position.line])) + position.column == offset
    assert document.to_lsp(position, encoding) == wire


@given(texts, st.lists(texts, max_size=4), encodings, st.data())
def test_a_run_of_edits_matches_string_splicing(text, insertions, encoding, data):
    document = Document(text)
    for inserted in insertions:
        start, end = sorted([data.draw(offsets(text)), data.draw(offsets(text))])
        span = {"start": lsp_position(text, start, encoding), "end": lsp_position(text, end, encoding)}
        document = document.apply(document.edit_from_lsp(span, inserted, encoding))
        text = text[:start] + inserted + text[end:]
        assert (document.text, document.lines) == (text, Document(text).lines)


@given(texts, encodings, st.data())
def test_each_version_in_a_run_of_keystrokes_keeps_its_text_whenever_it_is_read(text, encoding, data):
    versions = [(document := Document(text), text)]
    for key in data.draw(st.lists(st.sampled_from(["", "", "a", "😀", " ", "\n", "\r"]), max_size=8)):
        start = data.draw(offsets(text))
        end = start + (2 if text.startswith("\r\n", start) else 1) * (not key)
        span = {"start": lsp_position(text, start, encoding), "end": lsp_position(text, end, encoding)}
        document, text = document.apply(document.edit_from_lsp(span, key, encoding)), text[:start] + key + text[end:]
        versions.append((document, text))
    for document, text in reversed(versions):
        assert (document.text, document.lines) == (text, Document(text).lines)


@given(texts, texts)
def test_text_edits_turn_one_text_into_the_other(old, new):
    before = Document(old)
    starts = [sum(map(len, before.lines[:line])) for line in range(len(before.lines) + 1)]
    for edit in reversed(text_edits(before, Document(new))):
        assert (before.clamp(edit.start), before.clamp(edit.end)) == edit[:2]
        start, end = (starts[line] + column for line, column in edit[:2])
        old = old[:start] + edit.text + old[end:]
    assert old == new


@given(st.binary())
def test_any_bytes_survive_decoding(data):
    assert Document.decode(data).encode() == data


@pytest.mark.parametrize(
    ("position", "expected"),
    [((0, 1), (0, 0)), ((0, 99), (0, 2)), ((1, 99), (1, 1)), ((9, 0), (1, 1))],
    ids=["inside a character", "past the line", "past the last line's end", "past the last line"],
)
def test_a_position_out_of_bounds_is_clamped(position, expected):
    assert Document("😀a\r\nb").from_lsp(dict(zip(("line", "character"), position, strict=True)), "utf-16") == expected


def test_an_edit_touches_only_the_characters_that_differ():
    edits = text_edits(Document("keep\nx = old(1)\n"), Document("keep\nx = new(1)\n"))
    assert edits == [TextEdit(Position(1, 4), Position(1, 7), "new")]


@given(st.integers(1, 12), st.data())
def test_changes_to_different_lines_both_survive_and_to_the_same_line_conflict(length, data):
    def changed(replacements):
        return Document("".join(replacements.get(n, f"line {n}\n") for n in range(2 * length)))

    def side(name):
        lines = data.draw(st.dictionaries(st.integers(0, length - 1), st.integers(0, 2), min_size=1))
        return {2 * n: f"{name} {n}\n" * copies for n, copies in lines.items()}

    agent, user = side("agent"), side("user")
    merged = rebase(changed({}), changed(agent), changed(user))
    if any(agent[n] != user[n] for n in agent.keys() & user.keys()):
        assert merged is None
    else:
        assert merged.text == changed(agent | user).text


def test_an_insertion_that_the_other_side_may_already_hold_is_not_made_twice():
    assert rebase(Document("a\nb\n"), Document("a\nX\nb\n"), Document("a!\nX\nb\n")) is None
    assert rebase(Document("a\nb\n"), Document("a\nX\nb\n"), Document("a!\nb\n")).text == "a!\nX\nb\n"
