"""What the proxy adds to an editor's requests and keystrokes."""

from collections.abc import Iterator
from functools import partial
from operator import attrgetter
from pathlib import Path
from statistics import median

from eval.proxy import turns
from eval.proxy.client import Timed
from eval.proxy.comparison import compare
from eval.proxy.editor import Editor
from eval.proxy.report import Line, added, p99
from eval.proxy.stage import Pair, Stage
from eval.speed.trial import TrialFailed

_PROBE = Path("probe.py")
_LONG_FILE = Path("long_file.py")
_NAMES = 5_000
_LINES = 20_000
_LOOKUPS_PER_RUN = 200
_COMPLETIONS_PER_RUN = 6
_KEYSTROKES_PER_RUN = 20
_LOOKUP_PAUSE_SECONDS = 0.002
# Each side gets every other turn, so it sees some ten keys a second.
_TYPING_PAUSE_SECONDS = 0.05

_result = attrgetter("result")


def lookups(stage: Stage) -> Iterator[Line]:
    workload = stage.bench.workload
    module = ".".join(workload.edited_file.with_suffix("").parts)
    probe = f"from {module} import {workload.function}\n\nprint({workload.function})\n"

    def ask(feature: str, editor: Editor) -> Timed:
        params = editor.document(_PROBE) | {"position": editor.after(_PROBE, "print(")}
        return editor.client.request(f"textDocument/{feature}", params)

    def lines(pair: Pair, state: str) -> Iterator[Line]:
        for feature in ("hover", "definition"):
            times = compare(pair, partial(ask, feature), _result, stage.runs * _LOOKUPS_PER_RUN, _LOOKUP_PAUSE_SECONDS)
            yield added(f"{feature.capitalize()}, {state}: median", *times, at_most=1, statistic=median)
            yield added(f"{feature.capitalize()}, {state}: p99", *times, at_most=5, statistic=p99)

    with stage.pair(stage.ty, {_PROBE: probe}) as pair:
        yield from lines(pair, "idle")
        with turns.streaming(stage, pair.proxied):
            # Held back until the turn is known to have streamed throughout.
            during = list(lines(pair, "while a turn streams"))
        yield from during


def completions(stage: Stage) -> Iterator[Line]:
    """With pyright, because ty cuts its list off at 1,000 items."""
    yield _completions(stage, "utf-16", translated=False)
    yield _completions(stage, "utf-8", translated=True)


def keystrokes(stage: Stage) -> Iterator[Line]:
    """A one-character `didChange`, to the answer of a request sent with it.

    The request is for the selection range in a one-line file. That needs no analysis, and a server takes its
    messages in order, so the answer comes only once it has the change.
    """
    source = [f"value_{number} = {number}\n" for number in range(_LINES)]
    name = "typed_"
    source[_LINES // 2] = f"{name} = 0\n"

    def selection(editor: Editor, path: Path, needle: str) -> dict[str, object]:
        return editor.document(path) | {"positions": [editor.after(path, needle)]}

    def press(editor: Editor) -> Timed:
        change = editor.type_after(_LONG_FILE, name, "x")
        return editor.client.exchange([change], "textDocument/selectionRange", [selection(editor, _PROBE, "a")])

    with stage.pair(stage.ty, {_LONG_FILE: "".join(source), _PROBE: "answer = 42\n"}) as pair:
        times = compare(pair, press, _result, stage.runs * _KEYSTROKES_PER_RUN, _TYPING_PAUSE_SECONDS)
        for editor in pair:
            (word,) = editor.client.request("textDocument/selectionRange", selection(editor, _LONG_FILE, name)).result
            if word["range"]["end"]["character"] != editor.texts[_LONG_FILE].splitlines()[_LINES // 2].index(" "):
                raise TrialFailed(f"the keystrokes did not all reach the server, whose word is at {word['range']}")
    yield added(f"Keystroke in {_LINES:,} lines", *times, at_most=1)


def _completions(stage: Stage, encoding: str, *, translated: bool) -> Line:
    files = {
        Path("many_names.py"): "".join(f"def name_{number}() -> None: ...\n" for number in range(_NAMES)),
        # The encodings count this line's columns differently.
        _PROBE: 'import many_names\n\nprint("é😀", many_names.name_)\n',
    }

    def ask(editor: Editor) -> Timed:
        params = editor.document(_PROBE) | {"position": editor.after(_PROBE, ".name_")}
        return editor.client.request("textDocument/completion", params)

    with stage.pair(stage.pyright, files, encoding) as pair:
        if (pair.direct.encoding != pair.proxied.encoding) != translated:
            raise TrialFailed(f"pyright chose {pair.direct.encoding} and lsp-agent {pair.proxied.encoding}")
        count = len(_labels(ask(pair.direct)))
        if count < _NAMES:
            raise TrialFailed(f"pyright gave {count:,} completions, not {_NAMES:,}")
        times = compare(pair, ask, _labels, stage.runs * _COMPLETIONS_PER_RUN, _TYPING_PAUSE_SECONDS)
    return added(f"{count:,} completions: pyright in {pair.direct.encoding}, editor in {encoding}", *times, at_most=25)


def _labels(answer: Timed) -> list[str]:
    items = answer.result["items"] if isinstance(answer.result, dict) else answer.result or []
    return sorted(item["label"] for item in items)
