"""The endpoint that a user's settings choose: a provider's row, with what they have overridden.

`base_url` and LSP_AGENT_API_KEY name no provider. They belong to that of `model`, and never follow a switch.
"""

import os
import re
from collections.abc import Mapping
from importlib.util import find_spec
from typing import TypeVar
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import asdict, replace

from lsp_agent.config.settings import ModelSettings, ProviderSettings, Settings, SettingsError, WireFormat
from lsp_agent.models.keys import (
    KEY_VARIABLE,
    SEARCH_KEY_VARIABLES,
    Key,
    keep_secret,
    keep_stored_keys_secret,
    key_in,
    stored_key,
)
from lsp_agent.models.plugged import PLUGGED
from lsp_agent.models.table import (
    ALIASES,
    CLOUD_SECRETS,
    PROVIDERS,
    USUAL_ROUTES,
    VERTEX_HOSTS,
    LocalServer,
    Provider,
    Route,
    usual_key_variable,
)

S = TypeVar("S", bound=Struct)

_OLLAMA_PORT = ":11434/"
_SECRET_HEADERS = ("key", "token", "auth", "secret")
_SDKS = {"aws": ("botocore",), "google": ("google", "google.auth"), "azure": ("azure", "azure.identity")}


class Endpoint(Struct, frozen=True):
    provider: str
    model: str
    row: Provider
    format: WireFormat
    route: Route
    base_url: str
    key: Key
    traits: ModelSettings
    region: str | None
    headers: Mapping[str, str]

    def __repr__(self) -> str:
        return f"Endpoint({self.name!r})"

    @property
    def name(self) -> str:
        return f"{self.provider}/{self.model}"

    @property
    def is_claude(self) -> bool:
        return "claude" in self.model.lower() or (self.provider, self.format) == ("azure", "messages")

    @property
    def is_deepseek(self) -> bool:
        """Its models keep their rules behind a proxy too."""
        return "deepseek" in self.name.lower()

    @property
    def local(self) -> LocalServer | None:
        return self.row.local or ("ollama" if _OLLAMA_PORT in f"{self.base_url}/" else None)

    def url(self, path: str | None = None) -> str:
        """By default, where the model is asked. A server's own paths, and DeepSeek's `/beta`, are beside `/v1`."""
        path = path or str(self.route.path).format(model=quote(self.model, safe="@"))
        base, mark, query = self.base_url.partition("?")
        base = base.rstrip("/")
        beside = path.startswith(("/beta/", "/api/", "/props"))
        return f"{base.removesuffix('/v1').removesuffix('/anthropic') if beside else base}{path}{mark}{query}"

    @property
    def key_problem(self) -> str | None:
        if self.key or self.key.fault:
            return self.key.fault
        advice = f"Set {self.key.source} in the environment, or run `lsp-agent setup`."
        if self.row.key_page:
            return f"No API key for {self.provider}. {advice}"
        if self.row.cloud and not all(map(find_spec, _SDKS[self.row.cloud])):
            extra = f"To sign in as your cloud's own tools do, install lsp-agent[{self.provider}]."
            return f"No API key for {self.provider}. {advice} {extra}"
        return None


def choose_endpoint(settings: Settings, *, small: bool = False) -> Endpoint:
    chosen = (small and settings.small_model) or settings.model
    name, _, model = chosen.partition("/")
    if name not in provider_names(settings) or not model or not model.isprintable():
        raise SettingsError(
            f"`{'model' if chosen == settings.model else 'small_model'}` is {chosen!r}, but must be PROVIDER/MODEL "
            f"with one of these providers: {', '.join(provider_names(settings))}. "
            "For any Chat Completions endpoint, use compatible/MODEL and set base_url."
            + "".join(f"\n{fault}" for fault in PLUGGED.broken)
        )
    row, own = provider_row(settings, name), _own(bind_overrides(settings), name)
    traits = _over(row.models.get(ALIASES.get(model, model), ModelSettings()), own.models.get(model, ModelSettings()))
    if chosen == settings.model and settings.context_window:
        traits = replace(traits, context_window=settings.context_window)
    wire = traits.format or own.format or ("claude" in model.lower() and row.claude_format) or row.format
    route = _over(USUAL_ROUTES[wire], row.routes.get(wire, Route()))
    route = replace(route, key_header=(own.key_header or str(route.key_header)).lower())
    places = {place: _place(name, place, row, own) for place in row.places}
    base_url = own.base_url or _address(chosen, route.base_url or row.base_url, places)
    key = _key(name, row, own)
    return Endpoint(name, model, row, wire, route, base_url, key, traits, places.get("region"), own.headers)


def bind_overrides(settings: Settings) -> Settings:
    """Settings that mean the same, and in which `model` can be replaced without an address or a key following."""
    name = provider_of(settings.model)
    if name not in provider_names(settings):
        return settings
    claimed = any(own.key_variable == KEY_VARIABLE for own in settings.providers.values())
    overrides = ProviderSettings(
        base_url=settings.base_url, key_variable=KEY_VARIABLE if key_in(KEY_VARIABLE) and not claimed else None
    )
    providers = settings.providers | {name: _over(_own(settings, name), overrides)}
    return replace(settings, base_url=None, providers=providers)


def with_model(settings: Settings, model: str) -> Settings:
    if model == settings.model:
        return settings
    same_provider = provider_of(model) == provider_of(settings.model)
    return replace(settings if same_provider else bind_overrides(settings), model=model, context_window=None)


def with_key_kept_for(settings: Settings, provider: str) -> Settings:
    """LSP_AGENT_API_KEY stays with the provider that it was first sent to, if the settings later choose another."""
    if settings.base_url or provider_of(settings.model) == provider or not key_in(KEY_VARIABLE):
        return settings
    return replace(bind_overrides(replace(settings, model=f"{provider}/")), model=settings.model)


def provider_of(model: str) -> str:
    return model.partition("/")[0]


def provider_names(settings: Settings) -> list[str]:
    return list(PROVIDERS | PLUGGED.providers | settings.providers)


def provider_row(settings: Settings, name: str) -> Provider:
    row = PROVIDERS.get(name) or PLUGGED.providers.get(name) or Provider(usual_key_variable(name))
    variable = _own(settings, name).key_variable
    return row if variable in (None, KEY_VARIABLE) else replace(row, key_variable=variable)


def models_on_offer(settings: Settings) -> list[str]:
    """The model in use and those beside it, then those of each other provider that has a key or settings."""
    current = provider_of(settings.model)
    models = []
    for name in sorted(provider_names(settings), key=lambda name: name != current):
        row, own = provider_row(settings, name), _own(settings, name)
        if name == current or name in settings.providers | PLUGGED.providers or _key(name, row, own):
            models += [f"{name}/{model}" for model in row.models | own.models]
    return list(dict.fromkeys(filter(None, [*models, settings.model, settings.small_model])))


def guard_secrets(settings: Settings) -> set[str]:
    """Keep the keys that these settings lead to out of text. Returns the variables that no child may have."""
    keep_stored_keys_secret()
    for header, value in (each for own in settings.providers.values() for each in own.headers.items()):
        if any(word in header.lower() for word in _SECRET_HEADERS):
            keep_secret(value.split()[-1])
    in_use = {provider_of(model) for model in (settings.model, settings.small_model) if model}
    variables = {name for row in map(PROVIDERS.get, in_use) if row and row.cloud for name in CLOUD_SECRETS[row.cloud]}
    for name in variables:
        keep_secret(os.environ.get(name, "").strip())
    # An editor's language servers start before its plugins do, when only `model` tells of a plugin's provider.
    others = {*settings.providers, *PLUGGED.providers, *in_use.difference(PROVIDERS)}
    # Other search services' keys may be meant for their MCP servers.
    if search_key := SEARCH_KEY_VARIABLES.get(settings.web_search or ""):
        variables.add(key_in(search_key).source)
    return variables | {key_in(provider_row(settings, name).key_variable).source for name in others}


def _own(settings: Settings, name: str) -> ProviderSettings:
    return settings.providers.get(name, ProviderSettings())


def _over(under: S, over: S) -> S:
    return replace(under, **{name: value for name, value in asdict(over).items() if value not in (None, {})})


def _key(name: str, row: Provider, own: ProviderSettings) -> Key:
    if own.key_variable == KEY_VARIABLE and (override := key_in(KEY_VARIABLE)):
        return override
    if own.key_command:
        return Key(f"providers.{name}.key_command", command=tuple(own.key_command))
    if name in PLUGGED.keys:
        return PLUGGED.keys[name]
    key = key_in(row.key_variable)
    return key if key or (stored := stored_key(name)) is None else stored


def _place(provider: str, place: str, row: Provider, own: ProviderSettings) -> str | None:
    value: str | None = getattr(own, place) or next(filter(None, map(os.environ.get, row.places[place])), None)
    # It becomes part of the host to which the key is sent.
    if value and not re.fullmatch(r"[A-Za-z0-9-]+", value):
        raise SettingsError(f"{value!r} is no {place} of {provider}: that has only letters, digits and hyphens.")
    return value


def _address(model: str, template: str | None, places: Mapping[str, str | None]) -> str:
    provider = provider_of(model)
    if template is None:
        raise SettingsError(
            f"{model} needs an address. Set base_url, LSP_AGENT_BASE_URL or providers.{provider}.base_url."
        )
    for place, value in places.items():
        if not value:
            variable = PROVIDERS[provider].places[place][0]
            raise SettingsError(f"{model} needs a {place}. Set providers.{provider}.{place} or {variable}.")
    region = places.get("region") or ""
    return template.format(**places, vertex_host=VERTEX_HOSTS.get(region, f"{region}-aiplatform.googleapis.com"))
