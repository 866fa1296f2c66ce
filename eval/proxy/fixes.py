"""How soon a save brings a verified fix."""

import os
from collections.abc import Iterator
from dataclasses import replace

from eval.proxy.client import Message, notification
from eval.proxy.report import Line, absolute
from eval.proxy.stage import Stage

_SAVES_PER_RUN = 3


def save_to_fix(stage: Stage) -> Iterator[Line]:
    """Each save adds a use of a name that is not imported, to a file that much of the project depends on."""
    path, times = stage.bench.workload.edited_file, []
    suggesting = replace(stage.ours, options={"fix_on_save": "suggest"})
    with stage.start(suggesting, *stage.bench.lay_out("fixes")) as editor:
        os.utime(editor.workspace / ".git/HEAD", (0, 0))  # Or the fresh copy would pass for a switch of branch.
        editor.open(path)
        ending = editor.texts[path][-200:]
        for number in range(1 + stage.runs * _SAVES_PER_RUN):
            typed = f"WAIT_{number} = zip_longest([], [])\n"
            editor.wait_until_idle()
            change = editor.type_after(path, ending, typed)
            (editor.workspace / path).write_text(editor.texts[path], encoding="utf-8")
            save = notification("textDocument/didSave", editor.document(path))
            sent = editor.client.exchange([change, save], "agent/status", [{}]).sent
            times.append((editor.client.take_notifications(_marks_a_fix)[-1][0] - sent) * 1000)
            editor.client.exchange([editor.replace(path, typed, "")], "agent/status", [{}])
            editor.client.take_notifications(lambda message: _publishes(message) and not _marks_a_fix(message))
    yield Line("Save to verified quick fix, the first", ours=f"{times[0]:,.0f} ms", samples="1")
    yield absolute("Save to verified quick fix, warm", times[1:], at_most=150)


def _publishes(message: Message) -> bool:
    return message["method"] == "textDocument/publishDiagnostics"


def _marks_a_fix(message: Message) -> bool:
    return _publishes(message) and any("fix is ready" in mark["message"] for mark in message["params"]["diagnostics"])
