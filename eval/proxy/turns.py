"""How soon a turn in the editor starts, shows its progress and stops."""

from collections.abc import Iterator
from contextlib import contextmanager

from eval.proxy.client import Message, Timed
from eval.proxy.editor import Editor
from eval.proxy.pacing import DELTAS_PER_SECOND, PacedReply
from eval.proxy.report import Line, absolute
from eval.proxy.stage import Stage
from eval.speed.trial import TrialFailed
from tests.rig.scripted_model import Call, Step

_TURNS_PER_RUN = 4
_WORD = "word "
_LONGEST_STREAM_SECONDS = 600
_CANCEL_AFTER_SECONDS = 0.1
_STREAMED_LINES = 50
_ENCODED_LINE = r"value = 12345\n"


def latencies(stage: Stage) -> Iterator[Line]:
    with stage.start(stage.ours, *stage.bench.lay_out("turns")) as editor:
        editor.open(stage.bench.workload.edited_file)
        session = _chat(stage, editor, "Done.").result["sessionId"]
        _finish(editor, "completed")
        editor.wait_until_idle()
        count = stage.runs * _TURNS_PER_RUN
        for title, continued in (("same session", session), ("new session", None)):
            times = [_first_request_ms(stage, editor, continued) for _ in range(count)]
            yield absolute(f"`agent/chat` to first request, {title}", times, at_most=15)
        times = [ms for _ in range(stage.runs) for ms in _progress_times(stage, editor)]
        yield absolute("Model bytes to `agent/patchProgress`", times, at_most=50)
        yield absolute("`agent/cancel` to answered", [_cancel_ms(stage, editor) for _ in range(count)], at_most=100)


@contextmanager
def streaming(stage: Stage, editor: Editor) -> Iterator[None]:
    """Keeps a turn streaming text. It ends as cancelled only if it lasted throughout."""
    turn, reply = _start_talking(stage, editor)
    yield
    _cancel(editor, turn)
    heard = "".join(message["params"]["text"] for _, message in _finish(editor, "cancelled") if _is(message, "text"))
    # Up to a second's worth may have been on its way.
    if heard.count(_WORD) < len(reply.sent) - DELTAS_PER_SECOND:
        raise TrialFailed(f"the editor got {heard.count(_WORD)} of {len(reply.sent)} deltas")


def _first_request_ms(stage: Stage, editor: Editor, session: str | None) -> float:
    editor.wait_until_idle()
    earlier = len(stage.model.requests)
    turn = _chat(stage, editor, "Done.", session)
    _finish(editor, "completed")
    return (stage.model.requests[earlier].received - turn.sent) * 1000


def _progress_times(stage: Stage, editor: Editor) -> list[float]:
    """For each line of a `write`, from its delta to the first notification that counts it."""
    opening = '{"file_path": "streamed.py", "content": "'
    # Padded so that each delta is exactly one line.
    padding = " " * (-len(opening) % len(_ENCODED_LINE))
    lines = _ENCODED_LINE * _STREAMED_LINES
    # Held short of its end, so that no file is written and every count is one of the stream's.
    write = Call("write", f'{padding}{opening}{lines}"}}')
    reply = PacedReply(calls=[write], chunk=len(_ENCODED_LINE), hold_at=lines)
    turn = _chat(stage, editor, reply)
    heard = editor.client.take_notifications(lambda message: _lines_counted(message) >= _STREAMED_LINES)
    _cancel(editor, turn)
    _finish(editor, "cancelled")
    times = [
        (next(stamp for stamp, message in heard if _lines_counted(message) >= number) - sent) * 1000
        for number, (sent, _) in enumerate(reply.sent[-_STREAMED_LINES:], start=1)
    ]
    if min(times) <= 0:
        raise TrialFailed("a line was counted before it was sent")
    return times


def _cancel_ms(stage: Stage, editor: Editor) -> float:
    turn, _ = _start_talking(stage, editor)
    editor.client.listen(_CANCEL_AFTER_SECONDS)
    answer = _cancel(editor, turn)
    _finish(editor, "cancelled")
    return answer.ms


def _start_talking(stage: Stage, editor: Editor) -> tuple[Timed, PacedReply]:
    reply = PacedReply(_WORD * DELTAS_PER_SECOND * _LONGEST_STREAM_SECONDS, chunk=len(_WORD))
    turn = _chat(stage, editor, reply)
    _, last = editor.client.take_notifications(lambda message: _is(message, "text", "turnEnded"))[-1]
    if not _is(last, "text"):
        raise TrialFailed(f"the turn ended before it streamed: {last['params']}")
    return turn, reply


def _chat(stage: Stage, editor: Editor, answer: Step, session: str | None = None) -> Timed:
    stage.model.script(answer)
    return editor.client.request("agent/chat", {"text": "Go on."} | ({"sessionId": session} if session else {}))


def _cancel(editor: Editor, turn: Timed) -> Timed:
    return editor.client.request("agent/cancel", {"sessionId": turn.result["sessionId"]})


def _finish(editor: Editor, status: str) -> list[tuple[float, Message]]:
    heard = editor.client.take_notifications(lambda message: _is(message, "turnEnded"))
    if (ending := heard[-1][1]["params"])["status"] != status:
        raise TrialFailed(f"the turn ended as {ending['status']}, not {status}: {ending.get('error')}")
    return heard


def _is(message: Message, *event_types: str) -> bool:
    return message["method"] == "agent/event" and message["params"]["type"] in event_types


def _lines_counted(message: Message) -> int:
    return int(message["params"]["added"]) if message["method"] == "agent/patchProgress" else 0
