"""`lsp-agent setup`: choose a model, try it with a key, and keep both. Piped lines answer the questions in turn."""

import contextlib
import os
import sys
from pathlib import Path
from typing import Any

import httpx2
import tomlkit
from msgspec.structs import replace
from tomlkit.items import InlineTable

from lsp_agent.config.files import read_settings
from lsp_agent.config.layers import load_configuration
from lsp_agent.config.settings import ProviderSettings, Settings
from lsp_agent.models.conversation import Conversation
from lsp_agent.models.keys import checked_key, store_key
from lsp_agent.models.messages import Failure, UserMessage
from lsp_agent.models.providers import Endpoint, choose_endpoint, provider_names, provider_of, provider_row
from lsp_agent.models.windows import SERVERS, context_window
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.files import write_file
from lsp_agent.system.http import Http
from lsp_agent.system.paths import canonical, settings_folder
from lsp_agent.terminal.answers import ask, choose, read_line
from lsp_agent.terminal.mcp_import import offer_to_import
from lsp_agent.terminal.output import say, warn
from lsp_agent.text.document import Document
from lsp_agent.text.restyle import restyle

_TRIES = 3
_TRIAL_TOKENS = 16
_ROOMY_TOKENS = 16_000


async def run_setup(model: str | None) -> int:
    path = canonical(settings_folder() / "config.toml")
    async with contextlib.aclosing(_Interview(path)) as interview:
        if code := await interview.run(model):
            return code
    offer_to_import()
    say('Try: lsp-agent -p "What does this project do?"')
    return 0


class _Interview:
    def __init__(self, path: Path) -> None:
        self._path, self._http = path, Http()
        self._before = load_configuration(settings_folder())
        self._answers: dict[str, str] = {}
        """For the provider's table."""

    async def aclose(self) -> None:
        await self._http.close()

    async def run(self, model: str | None) -> int:
        provider = provider_of(model) if model else self._ask_for_provider()
        self._ask_for_address(provider)
        settings = self._settings(model or f"{provider}/{await self._ask_for_model(provider)}")
        usual = choose_endpoint(settings)
        for _ in range(_TRIES if sys.stdin.isatty() else 1):
            endpoint = _with_typed_key(usual)
            failure = await self._try(endpoint, settings)
            if failure is None or failure.kind != "key":
                break
            warn(failure.message)
        else:
            say("Nothing was saved.")
            return 1
        # A provider shows a key once, so it is kept even if something else is wrong, such as an empty account.
        if endpoint is not usual:
            say(f"The key is in {store_key(provider, endpoint.key.text)}, which only you can read.")
            if (used := choose_endpoint(settings).key) and used.text != endpoint.key.text:
                say(f"{used.source} is used in its place while that is set.")
        if failure:
            warn(f"{endpoint.name} did not answer, so your settings are as they were. {failure.message}")
            return 1
        self._save(settings.model)
        say(f"{endpoint.name} answers, and is now your model in {self._path}.")
        if os.environ.get("LSP_AGENT_MODEL", settings.model) != settings.model:
            say("LSP_AGENT_MODEL is used in its place while that is set.")
        if (
            endpoint.local
            and (window := await context_window(self._http, endpoint, settings))
            and window < _ROOMY_TOKENS
        ):
            say(f"Its window is only {window:,} tokens. For more: {SERVERS[endpoint.local].start}")
        return 0

    def _ask_for_provider(self) -> str:
        settings = self._before.settings
        return choose("Provider", provider_names(settings), provider_of(settings.model), only_listed=True)

    def _ask_for_address(self, provider: str) -> None:
        settings = self._settings(f"{provider}/any")
        row, own = provider_row(settings, provider), settings.providers.get(provider, ProviderSettings())
        if provider not in provider_names(settings) or settings.base_url or own.base_url:
            return
        for place, variables in row.places.items():
            self._answers[place] = ask(place.title(), getattr(own, place) or os.environ.get(variables[0]))
        if row.base_url is None:
            self._answers["base_url"] = ask("Address, usually ending in /v1")
        elif row.local and (address := ask("Address", row.base_url)) != row.base_url:
            self._answers["base_url"] = address

    async def _ask_for_model(self, provider: str) -> str:
        endpoint = choose_endpoint(self._settings(f"{provider}/any"))
        names = list(endpoint.row.models)
        if endpoint.local:
            with contextlib.suppress(httpx2.HTTPError, httpx2.InvalidURL, ValueError, LookupError, TypeError):
                listed = await self._http.client.get(endpoint.url("/models"), timeout=5)
                names = [str(each["id"]) for each in listed.json()["data"]]
        return choose("Model", names, next(iter(names), None)).removeprefix(f"{provider}/")

    def _settings(self, model: str) -> Settings:
        """As they will be once saved."""
        flags: dict[str, Any] = {
            "model": model,
            "providers": {provider_of(model): self._answers} if self._answers else {},
        }
        if self._leaves_address(model) and self._before.sources["base_url"] != "LSP_AGENT_BASE_URL":
            flags["base_url"] = None
        elif self._leaves_address(model) and "model" in self._before.sources:
            held = self._before.settings.model
            raise ExplainedError(f"LSP_AGENT_BASE_URL is set for {held}, and would get this key too. Unset it first.")
        return load_configuration(settings_folder(), flags=flags).settings

    def _leaves_address(self, model: str) -> bool:
        """Whether `base_url` was set for another provider than this model's."""
        return "base_url" in self._before.sources and provider_of(model) != provider_of(self._before.settings.model)

    async def _try(self, endpoint: Endpoint, settings: Settings) -> Failure | None:
        say(f"Trying {endpoint.name}...")
        conversation = Conversation(self._http, endpoint, replace(settings, max_retries=1), "Be brief.", [])
        conversation.append(UserMessage("Say OK."))
        outcome = await conversation.respond(lambda delta: None, max_output=_TRIAL_TOKENS)
        return outcome if isinstance(outcome, Failure) else None

    def _save(self, model: str) -> None:
        """What was set for the last model stays with that one."""
        before = Document.decode(read_settings(self._path))
        document: Any = tomlkit.parse(before.plain)
        last = str(document.get("model", Settings().model))
        if provider_of(last) != provider_of(model) and "base_url" in document:
            _table(document, "providers", provider_of(last))["base_url"] = document.pop("base_url")
        if last != model and "context_window" in document:
            traits = _table(document, "providers", provider_of(last), "models", last.partition("/")[2])
            traits["context_window"] = document.pop("context_window")
        document["model"] = model
        for name, value in self._answers.items():
            _table(document, "providers", provider_of(model))[name] = value
        write_file(self._path, restyle(before, Document(tomlkit.dumps(document)).plain_lines).encode())


def _table(document: Any, *names: str) -> Any:
    for name in names:
        if name not in document:
            document[name] = tomlkit.inline_table() if isinstance(document, InlineTable) else tomlkit.table()
        document = document[name]
    return document


def _with_typed_key(endpoint: Endpoint) -> Endpoint:
    """The same endpoint, if none is typed."""
    row, key = endpoint.row, endpoint.key
    if endpoint.local:
        return endpoint
    if key:
        question = f"API key (Enter keeps the one from {key.source}): "
    elif row.key_page:
        say(f"Make a key at {row.key_page}")
        question = "API key: "
    else:
        question = "API key (Enter signs in as the cloud's tools do): " if row.cloud else "API key (Enter for none): "
    if (line := read_line(question, secret=True)) is None and sys.stdin.isatty():
        raise ExplainedError("No answer was given, and nothing was saved.")
    typed = checked_key("your answer", line or "")
    if typed.fault:
        raise ExplainedError(typed.fault)
    return replace(endpoint, key=typed) if typed else endpoint
