"""The providers, as data. A user's `[providers.NAME]` overrides a row's fields, or adds a row."""

from typing import Literal

from msgspec import Struct

from lsp_agent.config.settings import ModelSettings, Price, WireFormat

Cloud = Literal["aws", "google", "azure"]
LocalServer = Literal["ollama", "llamacpp", "vllm"]


class Route(Struct, frozen=True):
    """Where a provider serves one wire format, if not in the usual place."""

    base_url: str | None = None
    path: str | None = None
    key_header: str | None = None
    cloud_version: str | None = None
    """A cloud takes Claude's API version in the body, and the model in the path."""


class Provider(Struct, frozen=True):
    key_variable: str
    base_url: str | None = None
    format: WireFormat = "chat"
    claude_format: WireFormat | None = None
    routes: dict[WireFormat, Route] = {}
    key_page: str | None = None
    """Where a key is made. A provider that has such a page needs a key."""
    cloud: Cloud | None = None
    """Whose credentials stand in for a key."""
    places: dict[str, tuple[str, ...]] = {}
    """The settings that fill in its address, each with the variables that are read if it is unset."""
    local: LocalServer | None = None
    models: dict[str, ModelSettings] = {}
    """Those on offer in a picker. The first is the one to start with."""
    can_skip_thinking: bool = False
    """Whether each of its models takes the effort `off`."""
    catalogue: str | None = None
    """Its name in genai-prices."""
    filling_path: str | None = "/completions"
    """Where it fills in the middle."""


USUAL_ROUTES: dict[WireFormat, Route] = {
    "chat": Route(path="/chat/completions", key_header="authorization"),
    "messages": Route(path="/messages", key_header="x-api-key"),
    "responses": Route(path="/responses", key_header="authorization"),
    "converse": Route(path="/model/{model}/converse-stream", key_header="authorization"),
}

# From DeepSeek's pricing page, January 2027, at peak hours.
DEEPSEEK_MODELS = {
    "deepseek-flash": ModelSettings(context_window=1_048_565, price=Price(0.30, 1.20, 0.006)),
    "deepseek-v4-pro": ModelSettings(context_window=1_048_565, price=Price(1.32, 3.96, 0.044), images=False),
}
ALIASES = {"deepseek-v4-flash": "deepseek-flash"}


def usual_key_variable(provider: str) -> str:
    """For one that is not built in."""
    return f"{provider.upper().replace('-', '_')}_API_KEY"


def _offer(*names: str) -> dict[str, ModelSettings]:
    return dict.fromkeys(names, ModelSettings())


PROVIDERS = {
    "deepseek": Provider(
        "DEEPSEEK_API_KEY",
        "https://api.deepseek.com",
        routes={"messages": Route("https://api.deepseek.com/anthropic/v1")},
        key_page="https://platform.deepseek.com/api_keys",
        models=DEEPSEEK_MODELS,
        can_skip_thinking=True,
        filling_path="/beta/completions",
    ),
    "anthropic": Provider(
        "ANTHROPIC_API_KEY",
        "https://api.anthropic.com/v1",
        "messages",
        key_page="https://platform.claude.com/settings/keys",
        models=_offer("claude-sonnet-5-6", "claude-opus-5-6", "claude-haiku-5-5"),
        catalogue="anthropic",
        filling_path=None,
    ),
    "openai": Provider(
        "OPENAI_API_KEY",
        "https://api.openai.com/v1",
        "responses",
        key_page="https://platform.openai.com/api-keys",
        models=_offer("gpt-6.2-sol", "gpt-6.3-astra", "gpt-6.1-terra", "gpt-6-luna"),
        catalogue="openai",
    ),
    "openrouter": Provider(
        "OPENROUTER_API_KEY",
        "https://openrouter.ai/api/v1",
        routes={"messages": Route(key_header="authorization")},
        key_page="https://openrouter.ai/settings/keys",
        catalogue="openrouter",
    ),
    "gemini": Provider(
        "GEMINI_API_KEY",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        key_page="https://aistudio.google.com/apikey",
        models=_offer("gemini-3.8-flash", "gemini-3.1-pro-preview"),
        filling_path=None,
        catalogue="google",
    ),
    "ollama": Provider("OLLAMA_API_KEY", "http://localhost:11434/v1", local="ollama", can_skip_thinking=True),
    "llamacpp": Provider("LLAMA_API_KEY", "http://localhost:8080/v1", local="llamacpp"),
    "vllm": Provider(
        "VLLM_API_KEY", "http://localhost:8000/v1", routes={"messages": Route(key_header="authorization")}, local="vllm"
    ),
    "azure": Provider(
        "AZURE_OPENAI_API_KEY",
        "https://{resource}.openai.azure.com/openai/v1",
        "responses",
        claude_format="messages",
        routes={
            "chat": Route(key_header="api-key"),
            "responses": Route(key_header="api-key"),
            "messages": Route("https://{resource}.services.ai.azure.com/anthropic/v1"),
        },
        cloud="azure",
        places={"resource": ("AZURE_RESOURCE_NAME",)},
        catalogue="azure",
    ),
    "bedrock": Provider(
        "AWS_BEARER_TOKEN_BEDROCK",
        "https://bedrock-runtime.{region}.amazonaws.com",
        "converse",
        claude_format="messages",
        routes={
            "messages": Route(None, "/model/{model}/invoke-with-response-stream", "authorization", "bedrock-2023-05-31")
        },
        cloud="aws",
        places={"region": ("AWS_REGION", "AWS_DEFAULT_REGION")},
        catalogue="aws",
        filling_path=None,
    ),
    "vertex": Provider(
        "VERTEX_ACCESS_TOKEN",
        "https://{vertex_host}/v1/projects/{project}/locations/{region}",
        claude_format="messages",
        routes={
            "chat": Route(path="/endpoints/openapi/chat/completions"),
            "messages": Route(
                None, "/publishers/anthropic/models/{model}:streamRawPredict", "authorization", "vertex-2023-10-16"
            ),
        },
        cloud="google",
        places={"project": ("GOOGLE_CLOUD_PROJECT",), "region": ("GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION")},
        filling_path=None,
        catalogue="google",
    ),
    "compatible": Provider("COMPATIBLE_API_KEY"),
}

VERTEX_HOSTS = {
    "global": "aiplatform.googleapis.com",
    "us": "aiplatform.us.rep.googleapis.com",
    "eu": "aiplatform.eu.rep.googleapis.com",
}
"""Any other region is at REGION-aiplatform.googleapis.com."""

CLOUD_SECRETS: dict[Cloud, tuple[str, ...]] = {
    "aws": ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    "azure": ("AZURE_CLIENT_SECRET",),
    "google": (),
}
