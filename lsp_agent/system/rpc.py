"""JSON-RPC on pygls, for the editor's connection and each child server's.

pygls keeps the books on requests. This module changes what a proxy cannot live with:

- Payloads stay plain JSON, as typed conversion drops unknown fields and is slow. A result is not even
  parsed unless the caller asks for that.
- A handler starts in the order of its message, before the next is read, and may then return an awaitable.
- Every request gets an answer, and every request of ours gets one when the other side goes away.
"""

import asyncio
import inspect
import itertools
import json
import logging
import re
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from types import SimpleNamespace
from typing import Any, cast

import msgspec
from lsprotocol.types import ResponseError
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams, JsonRpcMethodNotFound
from pygls.protocol import JsonRPCProtocol

from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.wire import PARSE_ERROR, REQUEST_FAILED, Json, RpcError, address_of, dig, parse

logger = logging.getLogger(__name__)
# pygls logs a traceback for each error that a handler returns on purpose. We log the others ourselves.
logging.getLogger("pygls").setLevel(logging.CRITICAL)

Handler = Callable[[Json], Any]
Route = Callable[[str, bool], Handler | None]
"""From a method, and whether it came as a request, to its handler."""

MAX_MESSAGE_BYTES = 256 << 20
_CONTENT_LENGTH = re.compile(rb"content-length: *(\d{1,12})", re.IGNORECASE)
_NULL = msgspec.Raw(b"null")


class _Failure(msgspec.Struct):
    code: int = -32603
    message: str = ""
    data: Any = None


class _Envelope(msgspec.Struct):
    id: int | str | None = None
    method: str | None = None
    params: msgspec.Raw = _NULL
    result: msgspec.Raw = _NULL
    error: _Failure | None = None


_ENVELOPE = msgspec.json.Decoder(_Envelope)


class Connection(JsonRPCProtocol):
    def __init__(self, write: Callable[[bytes], object], route: Route) -> None:
        owner = SimpleNamespace(_report_server_error=lambda error, source: None)
        super().__init__(cast(Any, owner), cast(Any, None))
        self._write, self._route = write, route
        self._received = bytearray()
        self._ids = itertools.count(1)
        self._asked: set[Future[Any]] = set()
        self._hearing: set[asyncio.Future[Any]] = set()
        self._closed: str | None = None

    def feed(self, data: bytes) -> None:
        """Take bytes from the other side. Raises RpcError if they cannot be LSP."""
        self._received += data
        while (header_end := self._received.find(b"\r\n\r\n")) >= 0:
            length = _CONTENT_LENGTH.search(self._received, 0, header_end)
            if length is None:
                raise RpcError(f"bad LSP header: {bytes(self._received[:80])!r}")
            if int(length[1]) > MAX_MESSAGE_BYTES:
                raise RpcError(f"a message is over the limit of {MAX_MESSAGE_BYTES >> 20} MB")
            end = header_end + 4 + int(length[1])
            if len(self._received) < end:
                return
            body = bytes(self._received[header_end + 4 : end])
            del self._received[:end]
            self._dispatch(body)
        if len(self._received) > 1 << 16:
            raise RpcError(f"no LSP header in {bytes(self._received[:80])!r}")

    def _dispatch(self, body: bytes) -> None:
        try:
            message = _open_envelope(body)
            params = parse(message.params)
        except (ValueError, RecursionError) as error:
            self._refuse(body, "it nests too deeply" if isinstance(error, RecursionError) else str(error))
            return
        if message.method == "$/cancelRequest":
            if isinstance(its_id := dig(params, "id"), int | str) and (running := self._request_futures.get(its_id)):
                running.cancel()
        elif message.method is not None and message.id is None:
            self._hear(message.method, params)
        elif message.method is not None and message.id is not None:
            self._handle_request(message.id, message.method, params)
        elif message.id is not None:
            self._handle_response(message.id, message.result, cast(ResponseError | None, message.error))

    def _hear(self, method: str, params: Json) -> None:
        """A notification needs none of pygls's books, and each keystroke is one."""
        try:
            if (handler := self._route(method, False)) and inspect.isawaitable(result := handler(params)):
                self._hearing.add(running := asyncio.ensure_future(result))
                running.add_done_callback(self._heard)
        except Exception as error:
            _log_if_unexpected(error)

    def _heard(self, running: "asyncio.Future[Any]") -> None:
        self._hearing.discard(running)
        if not running.cancelled() and isinstance(error := running.exception(), Exception):
            _log_if_unexpected(error)

    def notify(self, method: str, params: Json = None) -> None:
        self._send_data({"method": method, "params": params})

    def _refuse(self, body: bytes, reason: str) -> None:
        """Whichever side would wait for this message hears why it will not come."""
        its_id, has_method = address_of(body)
        failure = _Failure(PARSE_ERROR, f"Not JSON-RPC: {reason}")
        if its_id is None or has_method:
            self._send_data({"id": its_id, "error": {"code": failure.code, "message": failure.message}})
        else:
            self._handle_response(its_id, None, cast(ResponseError, failure))

    def request(self, method: str, params: Json = None) -> "asyncio.Future[msgspec.Raw]":
        """Send at once. Cancelling the future cancels the request; failures arrive as RpcError."""
        answer: asyncio.Future[msgspec.Raw] = asyncio.get_running_loop().create_future()
        if self._closed:
            answer.set_exception(RpcError(self._closed))
            return answer
        # pygls keeps both sides' ids in one table, so ours must not look like theirs.
        msg_id = f"lsp-agent-{next(self._ids)}"
        sent = self.send_request(method, params, msg_id=msg_id)
        self._asked.add(sent)
        sent.add_done_callback(partial(self._settle, answer))

        def withdraw(_: object) -> None:
            if sent.cancel():
                self.notify("$/cancelRequest", {"id": msg_id})

        answer.add_done_callback(withdraw)
        return answer

    async def call(self, method: str, params: Json = None) -> Json:
        return parse(await self.request(method, params))

    def close(self, reason: str) -> None:
        self._closed = self._closed or reason
        for sent in self._asked.copy():
            sent.set_exception(JsonRpcException(self._closed))

    def _settle(self, answer: "asyncio.Future[msgspec.Raw]", sent: Future[Any]) -> None:
        self._asked.discard(sent)
        if answer.done():
            return
        if isinstance(error := sent.exception(), JsonRpcException):
            answer.set_exception(RpcError(error.message, error.code, error.data))
        else:
            answer.set_result(sent.result())

    def _get_handler(self, feature_name: str) -> Handler:
        if handler := self._route(feature_name, True):
            return handler
        raise JsonRpcMethodNotFound.of(feature_name)

    def _execute_handler(
        self,
        msg_id: int | str,
        handler: Handler,
        callback: Callable[[Future[Any]], None],
        args: tuple[Any, ...] | None = None,
        kwargs: dict[str, Any] | None = None,
    ) -> None:
        def finish(outcome: Callable[[], Any]) -> None:
            done: Future[Any] = Future()
            try:
                result = outcome()
            except asyncio.CancelledError:
                done.cancel()
            except Exception as error:
                done.set_exception(_as_response(error))
            else:
                if inspect.isawaitable(result):
                    running = asyncio.ensure_future(result)
                    self._request_futures[msg_id] = cast(Future[Any], running)
                    running.add_done_callback(lambda _: finish(running.result))
                    return
                done.set_result(result)
            self._request_futures.pop(msg_id, None)
            callback(done)

        finish(partial(handler, *args or ()))

    def _send_data(self, data: Any) -> None:
        if self._closed:
            return
        fields = data if isinstance(data, dict) else _fields(data)
        if fields.get("params", ()) is None:
            del fields["params"]
        body = _encode({"jsonrpc": "2.0", **fields})
        self._write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))


def _open_envelope(body: bytes) -> _Envelope:
    try:
        return _ENVELOPE.decode(body)
    except msgspec.DecodeError:
        return _ENVELOPE.decode(_encode(parse(body)))


def _fields(message: Any) -> dict[str, Any]:
    return {field.name: getattr(message, field.name) for field in message.__attrs_attrs__}


def _encode(message: Json) -> bytes:
    try:
        return msgspec.json.encode(message)
    except UnicodeEncodeError:
        # Half a surrogate pair, or an undecodable byte of a file. Most parsers refuse the whole message for one.
        text = json.dumps(message, ensure_ascii=False, default=_fields)
        return re.sub("[\ud800-\udfff]", "\ufffd", text).encode()


def _log_if_unexpected(error: Exception) -> None:
    if not isinstance(error, ExplainedError):
        logger.error("A message could not be handled", exc_info=error)


def _as_response(error: Exception) -> Exception:
    _log_if_unexpected(error)
    if isinstance(error, RpcError):
        return JsonRpcException(str(error), error.code, error.data)
    if isinstance(error, ExplainedError):
        return JsonRpcException(str(error), REQUEST_FAILED)
    if isinstance(error, KeyError | TypeError):
        return JsonRpcInvalidParams(f"Missing or malformed parameter: {error}")
    return JsonRpcException(f"{type(error).__name__}: {error}")
