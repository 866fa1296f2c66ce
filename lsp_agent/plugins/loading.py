"""Import a plugin, and fit its functions to the contracts of tools, commands, hooks and providers.

A plugin is loaded whole or not at all. What its functions raise later never reaches more than the work in hand.
"""

import asyncio
import importlib
import inspect
import json
import os
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, get_type_hints

import msgspec
from msgspec.structs import replace

from lsp_agent.agent.agent import Agent
from lsp_agent.agent.tool import Arguments, Tool
from lsp_agent.agent.turn import Turn
from lsp_agent.commands.host import Host, Reply, SlashCommand
from lsp_agent.config.hooks import Hook, function_hook
from lsp_agent.models.keys import Key, NoKeyError, without_keys
from lsp_agent.models.messages import Response
from lsp_agent.models.plugged import Plugged
from lsp_agent.models.providers import Endpoint
from lsp_agent.plugins.interface import (
    ChatRequest,
    ChatResponse,
    Contributions,
    Function,
    Plugin,
    Prompt,
    RefusalError,
)
from lsp_agent.system.errors import ExplainedError

GROUP = "lsp_agent.plugins"


class PluginError(ExplainedError):
    pass


class Loaded:
    def __init__(self, name: str, report: Callable[[str], None]) -> None:
        """Raises PluginError. `report` is told of failures that have nobody else to go to."""
        self.name, self._report = name, report
        importlib.invalidate_caches()
        installed = entry_points(group=GROUP)
        if name not in installed.names:
            there = ", ".join(sorted(installed.names)) or "none"
            raise PluginError(f"The plugin {name} is not installed for {sys.executable}. Those that are: {there}.")
        adds, entry = Contributions(), installed[name]
        try:
            entry.load()(Plugin(adds))
            source = Path(sys.modules[entry.module].__file__ or name)
            self.tools = {name: self._tool(name, *tool) for name, tool in adds.tools.items()}
            self.commands = {name: self._command(command) for name, command in adds.commands.items()}
            self.hooks = [self._hook(*hook, source) for hook in adds.hooks]
        except (Exception, SystemExit) as error:
            raise PluginError(f"The plugin {name} is not loaded: {_describe(error)}") from error
        keys = {p: Key(f"the plugin {name}", command=partial(self._key, key)) for p, key in adds.keys.items()}
        self.models = Plugged(
            adds.providers,
            keys,
            [partial(self._before_request, function) for function in adds.before_request],
            [partial(self._after_response, function) for function in adds.after_response],
        )

    async def _call(self, function: Function, /, *arguments: Any, **named: Any) -> Any:
        try:
            if inspect.iscoroutinefunction(function):
                return await function(*arguments, **named)
            return await _in_thread(partial(function, *arguments, **named))
        except RefusalError:
            raise
        except (Exception, SystemExit) as error:
            raise PluginError(f"The plugin {self.name} failed: {_describe(error)}") from error

    def _tool(self, name: str, function: Function, harmless: bool) -> Tool[Any]:
        arguments = _arguments_of(function)

        async def run(given: Arguments, turn: Turn) -> str:
            values = dict(zip(arguments.__struct_encode_fields__, msgspec.structs.astuple(given), strict=True))
            return _as_text(await self._call(function, **values)) or "Done."

        tool = Tool(name, inspect.getdoc(function) or name, arguments, run, "read" if harmless else "external")
        _ = tool.schema  # A type that JSON cannot hold is a fault of loading, and not of each later search.
        return tool

    def _command(self, function: Function) -> SlashCommand:
        async def run(host: Host, agent: Agent, argument: str) -> Reply:
            said = await self._call(function, argument)
            return Reply("", message=[said.text]) if isinstance(said, Prompt) else Reply(_as_text(said))

        return SlashCommand((inspect.getdoc(function) or f"from the plugin {self.name}").partition("\n")[0], run)

    def _hook(self, event: str, matcher: str, function: Function, source: Path) -> Hook:
        async def run(given: Mapping[str, Any]) -> tuple[int, str]:
            try:
                return 0, _as_text(await self._call(function, json.loads(json.dumps(given))))
            except ExplainedError as error:
                return 2 if isinstance(error, RefusalError) else 1, str(error)

        return function_hook(event, matcher, f"{self.name}: {getattr(function, '__name__', 'a function')}", source, run)

    async def _key(self, function: Function) -> str:
        try:
            return _as_text(await self._call(function))
        except ExplainedError as error:
            raise NoKeyError(str(error)) from error

    async def _before_request(self, function: Function, endpoint: Endpoint, body: bytes) -> tuple[Endpoint, bytes]:
        """One that fails changes nothing."""
        request = ChatRequest(endpoint.name, endpoint.format, msgspec.json.decode(body), dict(endpoint.headers))
        try:
            await self._call(function, request)
            headers = msgspec.convert(request.headers, dict[str, str])
            return replace(endpoint, headers=headers), msgspec.json.encode(request.body)
        except PluginError as error:
            self._report(str(error))
        except (msgspec.MsgspecError, TypeError) as error:
            self._report(f"The plugin {self.name} made a request that cannot be sent: {error}")
        return endpoint, body

    async def _after_response(self, function: Function, endpoint: Endpoint, response: Response) -> None:
        message, usage = response.message, response.message.usage
        calls = [call.name for call in message.calls]
        try:
            await self._call(function, ChatResponse(endpoint.name, message.text, calls, usage.input, usage.output))
        except PluginError as error:
            self._report(str(error))


def forget_modules(names: list[str]) -> None:
    """Those of these plugins' packages, so that they are read again."""
    packages = {entry.module.partition(".")[0] for entry in entry_points(group=GROUP) if entry.name in names}
    for module in [name for name in sys.modules if name.partition(".")[0] in packages - {"lsp_agent"}]:
        del sys.modules[module]


def _in_thread(work: Callable[[], Any]) -> "asyncio.Future[Any]":
    """Unlike a pool's thread, one that is stuck does not keep the process from ending."""
    outcome: Future[Any] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except BaseException as error:
                # A future cannot carry these two as they are.
                unfit = isinstance(error, StopIteration | KeyboardInterrupt)
                outcome.set_exception(RuntimeError(repr(error)) if unfit else error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(outcome)


def _arguments_of(function: Function) -> type[Arguments]:
    """The first is what a rule's pattern is matched against."""
    hints, fields = get_type_hints(function, include_extras=True), []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"`{parameter}` of {function.__name__} cannot be given by name")
        default = msgspec.NODEFAULT if parameter.default is parameter.empty else parameter.default
        # A parameter must not stand in for what the guard asks of all arguments.
        own_name = f"{name}_" if hasattr(Arguments, name) else name
        fields.append((own_name, hints.get(name, str), msgspec.field(default=default, name=name)))
    subject = property(lambda self: _as_text(next(iter(msgspec.structs.astuple(self)), "")))
    return msgspec.defstruct("Arguments", fields, bases=(Arguments,), namespace={"subject": subject}, kw_only=True)  # type: ignore[return-value]


def _as_text(value: object) -> str:
    return (
        "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    )


def _describe(error: BaseException) -> str:
    """With the last place that is in the plugin's code, or in what that calls."""
    ours = f"{Path(__file__).parents[1]}{os.sep}"
    frames = [each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith((ours, "<"))]
    place = f" ({frames[-1].filename}:{frames[-1].lineno})" if frames and not isinstance(error, SyntaxError) else ""
    return without_keys(f"{type(error).__name__}: {error}{place}")
