import contextlib
import difflib
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lsp_agent.text.diff import diff_lines, unified
from lsp_agent.text.document import Document
from lsp_agent.text.partial_json import StringFields
from lsp_agent.text.patch_apply import apply_hunks
from lsp_agent.text.patch_parser import PatchParser, parse_patch
from lsp_agent.text.restyle import EditError
from tests.faults.size import fuzzing

TWINS = "def a():\n    return 1\n\ndef b():\n    return 1\n"


def patched(text, patch):
    (file,) = parse_patch(patch)
    return apply_hunks(Document(text), file.hunks).text


def codex(body):
    return f"*** Begin Patch\n*** Update File: f\n{body}\n*** End Patch\n"


def pieces(text, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)))))
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


@pytest.mark.parametrize(
    ("before", "patch", "after"),
    [
        (TWINS, codex("@@ def b():\n-    return 1\n+    return 2"), TWINS[:-2] + "2\n"),
        (TWINS, codex("@@ def b\n def b():\n-    return 1\n+    return 2"), TWINS[:-2] + "2\n"),
        (TWINS, codex("@@\n-    return 1\n+    return 2\n*** End of File"), TWINS[:-2] + "2\n"),
        (
            "def f():\n a\n b\ndef f_all():\n b\n",
            codex("@@ def f\n- a\n+ A\n@@ def f\n- b\n+ B"),
            "def f():\n A\n B\ndef f_all():\n b\n",
        ),
        (
            "class A:\n def f():\n  x\ndef f():\n  x\n",
            codex("@@ class A:\n@@ def f():\n-  x\n+  y"),
            "class A:\n def f():\n  y\ndef f():\n  x\n",
        ),
        ("*** Delete File: g\na\n", codex(" *** Delete File: g\n-a\n+b"), "*** Delete File: g\nb\n"),
        ("x\ny\nx\n", codex("@@\n-x\n+1\n@@\n-x\n+2"), "1\ny\n2\n"),
        ("x\ny\nx\n", codex("@@\n-x\n+1\n@@\n-y\n+2"), "1\n2\nx\n"),
        ("a\nb\n", codex("@@\n-b\n+B\n@@\n-a\n+A"), "A\nB\n"),
        ("a\nb\nc\n", codex("@@\n-a\n+A\n b\n@@\n b\n-c\n+C"), "A\nb\nC\n"),
        ("a\n\nb\n", codex(" a\n\n-b\n+c\n"), "a\n\nc\n"),
        ("a\n", codex("@@\n+b"), "a\nb\n"),
        ("", "*** Add File: f\n+a\n\n+b\n\n*** End Patch", "a\n\nb\n"),
        ("a\n", "  *** Begin Patch  \r\n *** Update File:  f \r\n@@\r\n-a\r\n+b\r\n *** End Patch ", "b\n"),
        ("a\n", "apply_patch <<'EOF'\n" + codex("-a\n+b") + "EOF\n", "b\n"),
        ("if a:\n\tb\n", codex(" if a:\n-    b\n+    c"), "if a:\n\tc\n"),
        ("a\nb\nc\n", "--- a/f\n+++ b/f\n@@ -7,9 +7,1 @@\n a\n-b\n+B\n c\n", "a\nB\nc\n"),
        ("x\ny\nx\n", "--- f\t2027-01-01\n+++ f\n@@ -3 +3 @@\n-x\n+z\n", "x\ny\nz\n"),
        ("-- a\nb\n", "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n--- a\n+++ c\n b\n", "++ c\nb\n"),
        ("a\n", "Here it is:\n```diff\n--- a/f\n+++ b/f\n@@ ... @@\n-a\n+b\n```\nEnjoy.", "b\n"),
        ("a", "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n\\ No newline at end of file\n+a\n", "a\n"),
        ("a\n", "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+a\n\\ No newline at end of file\n", "a"),
    ],
)
def test_patches_as_models_write_them(before, patch, after):
    assert patched(before, patch) == after


@pytest.mark.parametrize(
    ("before", "patch", "said"),
    [
        (TWINS, codex("@@\n-    return 1\n+    return 2"), "Hunk 1 fits at lines 2, 5"),
        (TWINS, codex("@@ def c():\n-    return 1\n+    return 2"), "no line reads `def c():`"),
        (
            TWINS,
            codex("@@\n def a():\n-    return 3\n+    return 2"),
            "Hunk 1 does not match. The nearest text is now:\n1\tdef a():",
        ),
        (
            TWINS.replace("1", "5", 1),
            codex("@@ def a():\n-    return 1\n+    return 2"),
            "does not match under `def a():`",
        ),
        (TWINS.replace("b()", "a()"), codex("@@ def a():\n-    return 1\n+    return 2"), "fits at lines 2, 5"),
        ("-\n" * 99 + "x\ny\nx\n", "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-x\n+z\n", "fits at lines 100, 102"),
        ("a\nb\n", codex("@@\n-a\n-b\n+x\n@@\n-b\n+y"), "overlap at line 2"),
        ("a\n", codex("@@\na\n+b"), "Line 4 of the patch: `a` must start with"),
        ("a\n", "-a\n+b\n", "outside any file's section"),
        ("a\n", "just words", "names no file"),
        ("", "*** Add File: f\n+a\n b\n", "must start with `+`"),
    ],
)
def test_a_patch_that_would_be_a_guess_is_refused(before, patch, said):
    with pytest.raises(EditError, match=re.escape(said)):
        patched(before, patch)


def test_git_headers_name_additions_deletions_and_renames():
    files = parse_patch(
        "diff --git a/old b/new\nsimilarity index 100%\nrename from old\nrename to new\n"
        "diff --git a/empty b/empty\nnew file mode 100644\nindex 0000000..e69de29\n"
        "diff --git a/gone b/gone\ndeleted file mode 100644\n--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n"
        'diff --git "a/caf\\303\\251 x" "b/caf\\303\\251 x"\n'
        '--- "a/caf\\303\\251 x"\n+++ "b/caf\\303\\251 x"\n@@ -1 +1 @@\n-x\n+y\n'
    )
    assert [(file.path, file.kind, file.move_to) for file in files] == [
        ("old", "update", "new"),
        ("empty", "add", None),
        ("gone", "delete", None),
        ("café x", "update", None),
    ]


line_lists = st.lists(st.sampled_from(["a", "b", "c", "", "  a", "- x", "@@", "*** End Patch", "😀"]), max_size=14)


@given(line_lists, line_lists, st.integers(0, 3), st.booleans())
def test_a_unified_diff_turns_its_source_into_its_target(old, new, context, ours):
    theirs = list(difflib.unified_diff(old, new, n=context, lineterm=""))[2:]
    body = unified(old, new, diff_lines(old, new), context) if ours else theirs
    before, after = ("".join(f"{line}\n" for line in lines) for lines in (old, new))
    assert patched(before, "\n".join(["--- a/f", "+++ b/f", *body]) + "\n") == after


fragments = st.sampled_from(
    [
        *("*** Begin Patch", "*** Update File: f", "*** Add File: g", "*** Delete File: h", "*** Move to: m"),
        *("*** End Patch", "*** End of File", "@@", "@@ a", "@@ -2,0 +2 @@", "--- a/f", "+++ b/f", "--- /dev/null"),
        *("diff --git a/f b/f", "rename to x", " a", "-a", "+b", "-b", "", "\\ No", "junk", "\r"),
        f"@@ -{'9' * 5000} +1 @@",
    ]
)


@given(st.lists(fragments).map("\n".join), st.data())
@fuzzing(300)
def test_any_text_parses_the_same_in_any_pieces_and_fails_only_with_an_explanation(text, data):
    def outcome(chunks):
        parser = PatchParser()
        for chunk in chunks:
            parser.feed(chunk)
        try:
            return parser.close()
        except EditError as error:
            return str(error)

    files = outcome([text])
    assert outcome(pieces(text, data)) == files
    for file in [] if isinstance(files, str) else files:
        with contextlib.suppress(EditError):
            apply_hunks(Document("a\nb\na\n"), file.hunks)


values = st.recursive(
    st.text() | st.integers() | st.none(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)


@given(st.dictionaries(st.text(max_size=20), values), st.booleans(), st.data())
def test_string_fields_arrive_whole_whatever_the_chunks(arguments, ascii_only, data):
    reader, found = StringFields(), {}
    for chunk in pieces(json.dumps(arguments, ensure_ascii=ascii_only), data):
        for field, text, _ in reader.feed(chunk):
            found[field] = found.get(field, "") + text
    assert found == {name: value for name, value in arguments.items() if isinstance(value, str)}
