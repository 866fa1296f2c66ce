"""Just enough of the Responses wire format to play a script to Codex, which speaks no other."""

import json
import time
import uuid

import httpx

from tests.rig.chat_messages import Json
from tests.rig.loopback_http import Exchange
from tests.rig.scripted_model import Call, Request, ScriptedModel


class ResponsesModel(ScriptedModel):
    """Each step is a function that gives one call or a text. It sees the request as Chat Completions messages."""

    def _handle(self, exchange: Exchange) -> None:
        if not exchange.target.endswith("/responses") or not self._steps:
            self.refusals.append(f"{exchange.method} {exchange.target}")
            exchange.begin(404, {})
            exchange.end(b"")
            return
        body = json.loads(exchange.body)
        chat = {"tools": body.get("tools"), "messages": list(map(_message, body["input"]))}
        request = Request(chat, exchange.body, httpx.Headers(exchange.headers), exchange.received, 0, 0, True)
        response = {"id": f"resp_{uuid.uuid4().hex}"}
        events = [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": _item(self._steps.popleft()(request))},
            {"type": "response.completed", "response": response},
        ]
        stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode()
        exchange.begin(200, {"content-type": "text/event-stream"})
        request.answered = time.perf_counter()
        exchange.end(stream)


def _message(item: Json) -> Json:
    if "output" in item:
        return {"role": "tool", "content": str(item["output"])}
    return {"role": item.get("role", "assistant"), "content": str(item.get("content", ""))}


def _item(answer: Call | str) -> Json:
    if isinstance(answer, str):
        return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": answer}]}
    identity = f"call_{uuid.uuid4().hex}"
    return {"type": "function_call", "call_id": identity, "name": answer.name, "arguments": answer.encoded_arguments}
