"""Other tests trust the scripted model to refuse, and to count the cache. These show that it can."""

import json
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

import httpx2
import pytest

from tests.rig.chat_messages import Json
from tests.rig.scripted_model import Call, Raw, Reply, Request, ScriptedModel, call


def tool(name: str) -> Json:
    return {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}}


def user(text: str) -> Json:
    return {"role": "user", "content": text}


def calling(*ids: str, name: str = "read", arguments: str = "{}", **fields: Any) -> Json:
    calls = [{"id": id, "type": "function", "function": {"name": name, "arguments": arguments}} for id in ids]
    return {"role": "assistant", "content": "", "reasoning_content": "", "tool_calls": calls} | fields


def result(id: str, content: Any = "ok") -> Json:
    return {"role": "tool", "tool_call_id": id, "content": content}


def body(*messages: Json, **fields: Any) -> bytes:
    defaults = {"model": "deepseek-flash", "stream": True, "tools": [tool("read")]}
    return json.dumps(defaults | {"messages": messages or [user("Hi")]} | fields).encode()


def chunks(lines: Iterable[str]) -> list[Json]:
    return [json.loads(line.removeprefix("data: ")) for line in lines if line.startswith("data: {")]


def assemble(lines: Iterable[str]) -> Json:
    message = calling()
    for chunk in chunks(lines):
        delta = chunk["choices"][0]["delta"]
        for key in ("content", "reasoning_content"):
            message[key] += delta.get(key) or ""
        for part in delta.get("tool_calls", []):
            if "id" in part:
                message["tool_calls"].append(part)
            else:
                message["tool_calls"][part["index"]]["function"]["arguments"] += part["function"]["arguments"]
    return message


class Client(httpx2.Client):
    def __init__(self, model: ScriptedModel) -> None:
        headers = {"authorization": f"Bearer {model.key}"}
        # Plain HTTP needs no certificates, and loading them is most of a test's time.
        super().__init__(base_url=model.base_url, headers=headers, trust_env=False, verify=False)

    def ask(self, content: bytes | Iterator[bytes]) -> httpx2.Response:
        return self.post("/chat/completions", content=content)

    def answer(self, *messages: Json, **fields: Any) -> Json:
        return assemble(self.ask(body(*messages, **fields)).raise_for_status().iter_lines())

    def lines(self) -> Iterator[str]:
        with self.stream("POST", "/chat/completions", content=body()) as response:
            yield from response.iter_lines()


@pytest.fixture
def client(model: ScriptedModel) -> Iterator[Client]:
    with Client(model) as client:
        yield client


def test_a_reply_streams_reasoning_text_and_calls(model: ScriptedModel, client: Client) -> None:
    calls = [call("use_tool", name="é"), Call("read", '{"cut', id="mine")]
    model.script(Reply("Look.", calls, reasoning="Hmm.", chunk=2))
    lines = list(client.lines())
    message = assemble(lines)
    assert (message["reasoning_content"], message["content"]) == ("Hmm.", "Look.")
    assert [each["function"] for each in message["tool_calls"]] == [
        {"name": "use_tool", "arguments": '{"name": "é"}'},
        {"name": "read", "arguments": '{"cut'},
    ]
    assert message["tool_calls"][1]["id"] == "mine"
    assert chunks(lines)[1]["choices"][0]["delta"]["reasoning_content"] == "Hm"
    assert chunks(lines)[-1]["choices"][0]["finish_reason"] == "tool_calls"
    assert lines[-2:] == ["data: [DONE]", ""]


def test_each_sending_of_a_call_has_its_own_id(model: ScriptedModel, client: Client) -> None:
    read = call("read")
    model.script(read, [read, read])
    assert len({each["id"] for _ in range(2) for each in client.answer()["tool_calls"]}) == 3


def test_a_callable_step_sees_what_is_new(model: ScriptedModel, client: Client) -> None:
    model.script(lambda request: f"{request.results} {request.news}")
    results = [result("a", "one"), result("b", [{"type": "text", "text": "two"}])]
    message = client.answer(user("old"), calling("a", "b"), *results, user("new"))
    assert message["content"] == "['one', 'two'] one\ntwo\nnew"


def test_a_failing_step_fails_the_test() -> None:
    def step(request: Request) -> str:
        raise AssertionError("wrong request")

    model = ScriptedModel()
    model.script(step)
    with pytest.raises(AssertionError, match="wrong request"), model, Client(model) as client:
        client.ask(body())


def test_raw_responses_go_out_verbatim(model: ScriptedModel, client: Client) -> None:
    model.script(Raw(b"{}", 529, {"Retry-After": "1"}), Raw(b"data: x"), Raw(b"", 500, {"Content-Type": "a/b"}))
    responses = [client.ask(body()) for _ in range(3)]
    assert [(each.status_code, each.headers["content-type"], each.content) for each in responses] == [
        (529, "application/json", b"{}"),
        (200, "text/event-stream; charset=utf-8", b"data: x"),
        (500, "a/b", b""),
    ]
    assert responses[0].headers["retry-after"] == "1"


def test_requests_share_a_connection_and_are_timed(model: ScriptedModel, client: Client) -> None:
    model.script("one", "two", "three")
    responses = [client.ask(body()), client.ask(iter([body()[:9], body()[9:]]))]
    first, second = model.wait_for_requests(2)
    assert responses[0].extensions["network_stream"] is responses[1].extensions["network_stream"]
    assert first.received < first.answered < second.received < second.answered
    assert first.raw == second.raw == body()
    assert model.remaining == 1
    with pytest.raises(TimeoutError, match="2 of 3"):
        model.wait_for_requests(3, timeout=0)


def test_a_held_reply_waits_for_release(model: ScriptedModel, client: Client) -> None:
    reply = Reply(calls=[call("write", content="first second")], hold_at="first")
    model.script(reply)
    lines = client.lines()
    before = list(iter(lambda: next(lines), ": keep-alive"))
    assert reply.held.is_set()
    assert assemble(before)["tool_calls"][0]["function"]["arguments"] == '{"content": "first'
    assert model.requests[0].answered is None
    reply.release.set()
    assert assemble([*before, *lines])["tool_calls"][0]["function"]["arguments"].endswith('first second"}')


def test_closing_the_server_ends_a_held_reply() -> None:
    with ScriptedModel() as model:
        model.script(Reply("Wait.", hold_at=""))
        client = Client(model)
        lines = client.lines()
        assert ": keep-alive" in lines
    with closing(client), pytest.raises(httpx2.TransportError):
        list(lines)


def test_a_dropped_reply_cuts_the_connection(model: ScriptedModel, client: Client) -> None:
    model.script(Reply("one two", drop_at="one"), "again")
    seen: list[str] = []
    with pytest.raises(httpx2.RemoteProtocolError):
        seen.extend(client.lines())
    assert assemble(seen)["content"] == "one"
    assert client.answer()["content"] == "again"


def test_a_mark_must_be_in_the_reply() -> None:
    with pytest.raises(ValueError, match="neither"):
        Reply("text", hold_at="other")


NO_REASONING = {"role": "assistant", "content": "Hello"}
REFUSED = {
    "call at the end": (body(calling("a")), "No result for ['a']"),
    "one result of two": (body(calling("a", "b"), result("a"), user("Hi")), "No result for ['b']"),
    "late result": (body(calling("a"), user("Hi"), result("a")), "No result for ['a']"),
    "result without call": (body(user("Hi"), result("a")), "No call waits"),
    "result twice": (body(calling("a"), result("a"), result("a")), "No call waits"),
    "reasoning missing": (body(NO_REASONING, user("Hi")), "must be passed back"),
    "reasoning null": (body(calling("a", reasoning_content=None), result("a")), "must be passed back"),
    "content null": (body(calling("a", content=None), result("a")), "non-null"),
    "developer role": (body({"role": "developer", "content": "Hi"}), "developer"),
    "OpenAI's limit": (body(max_completion_tokens=1), "max_completion_tokens"),
    "dotted tool name": (body(tools=[tool("a.b")]), "Invalid tool name"),
    "long tool name": (body(tools=[tool("a" * 65)]), "Invalid tool name"),
    "bad name in history": (body(calling("a", name=""), result("a")), "Invalid tool name"),
    "too many tools": (body(tools=[tool(f"t{n}") for n in range(129)]), "At most 128"),
    "forced tool": (body(tool_choice="required"), "tool_choice"),
    "cut arguments": (body(calling("a", arguments='{"a'), result("a")), "not valid JSON"),
    "invalid UTF-8": (body().replace(b"Hi", b"\xff"), "UTF-8"),
    "lone surrogate": (body(user("\ud83d")), "surrogate"),
    "not JSON": (b"{", "as JSON"),
    "wrong shape": (body({"content": "Hi"}), "deserialize"),
    "not streaming": (body(stream=False), "only streams"),
}


@pytest.mark.parametrize(("content", "reason"), REFUSED.values(), ids=REFUSED)
def test_refuses(model: ScriptedModel, client: Client, content: bytes, reason: str) -> None:
    model.script("unused")
    response = client.ask(content)
    assert response.status_code == 400
    assert model.refusals == [response.json()["error"]["message"]]
    assert reason in model.refusals[0]
    assert (model.requests, model.remaining) == ([], 1)


def test_refuses_a_wrong_key_a_wrong_path_and_a_spent_script(model: ScriptedModel, client: Client) -> None:
    assert client.ask(body()).status_code == 400
    assert "no step" in model.refusals[0]
    assert client.post("/embeddings", content=body()).status_code == 404
    client.headers["authorization"] = "Bearer other"
    response = client.ask(body())
    assert (response.status_code, response.json()["error"]["type"]) == (401, "authentication_error")


@pytest.mark.parametrize("reply", [Reply("Hello"), Reply(calls=[Call("read", {}, id="a")])])
def test_reasoning_must_come_back_unchanged(model: ScriptedModel, client: Client, reply: Reply) -> None:
    model.script(reply, "Done.")
    message = client.answer()
    following = result("a") if reply.calls else user("Hi")
    assert client.ask(body(message | {"reasoning_content": ""}, following)).status_code == 400
    assert "unchanged" in model.refusals[0]
    assert client.ask(body(message, following)).is_success


def test_reasoning_is_not_needed_without_tools_or_thinking(model: ScriptedModel, client: Client) -> None:
    model.script("one", "two")
    client.answer(NO_REASONING, user("😀"), tools=[])
    assert client.answer(NO_REASONING, user("Hi"), thinking={"type": "disabled"})["reasoning_content"] == ""


def test_flags_let_other_clients_through() -> None:
    excused = ["reasoning missing", "content null", "developer role", "OpenAI's limit"]
    with ScriptedModel(require_reasoning=False, allow_openai_fields=True) as model, Client(model) as client:
        model.script(*excused)
        assert all(client.ask(REFUSED[case][0]).is_success for case in excused)


A, B, C, D = (user(letter * 4000) for letter in "abcd")


def test_a_growing_history_hits_the_cache_up_to_the_last_output(model: ScriptedModel, client: Client) -> None:
    model.script("x" * 4000, "Done.")
    usage = chunks(client.ask(body(A, client.answer(A), B)).iter_lines())[-1]["usage"]
    first, second = model.requests
    assert first.cached_tokens == 0
    assert second.extends_previous
    assert second.cached_tokens % 128 == 0
    assert second.cached_tokens == pytest.approx(first.prompt_tokens + 1000, abs=128)
    assert usage["prompt_cache_hit_tokens"] == usage["prompt_tokens_details"]["cached_tokens"]
    assert usage["prompt_cache_hit_tokens"] == second.cached_tokens
    assert usage["prompt_cache_miss_tokens"] == usage["prompt_tokens"] - second.cached_tokens


def test_a_shared_start_hits_only_on_the_third_request(model: ScriptedModel, client: Client) -> None:
    for ending in (B, C, D):
        model.script("Done.")
        client.answer(A, ending)
    assert [request.cached_tokens for request in model.requests] == [0, 0, 1024]
    assert [request.extends_previous for request in model.requests] == [True, False, False]


def test_a_new_tool_loses_the_cache(model: ScriptedModel, client: Client) -> None:
    model.script("one", "two")
    client.answer(A)
    client.answer(A, B, tools=[tool("read"), tool("write")])
    assert (model.requests[1].cached_tokens, model.requests[1].extends_previous) == (0, False)
