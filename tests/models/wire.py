"""The builders and decoders, with no server."""

import json
import struct
import zlib

from msgspec.structs import replace

from lsp_agent.config.settings import ProviderSettings, Settings
from lsp_agent.models.providers import choose_endpoint
from lsp_agent.models.wire.formats import classes_of
from tests.rig.project import shared_file

CLAUDE, RESPONSES, CONVERSE = "anthropic/claude-sonnet-5-6", "openai/gpt-6-luna", "bedrock/us.amazon.nova-2-lite-v1:0"
_RECORDED_MODELS = {
    "anthropic": "anthropic/claude-haiku-4-5-20251001",
    "azure": "azure/gpt-5-mini chat",
    "bedrock-converse": CONVERSE,
    "bedrock-invoke": "bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0",
    "deepseek-v4-responses": "deepseek/deepseek-v4-flash responses",
    "deepseek": "deepseek/deepseek-v4-flash",
    "gemini": "gemini/gemini-2.5-pro",
    "llamacpp-messages": "llamacpp/smol messages",
    "llamacpp": "llamacpp/smol",
    "ollama": "ollama/qwen3",
    "openai-parallel": "openai/gpt-4o chat",
    "openai": "openai/gpt-5-nano",
    "openrouter": "openrouter/anthropic/claude-haiku-4.5",
    "vertex": "vertex/claude-3-7-sonnet@20250219",
}


def endpoint_of(model):
    """A model's name may be followed by a wire format."""
    model, _, wire = model.partition(" ")
    own = ProviderSettings(base_url="http://127.0.0.1", format=wire or None)
    return choose_endpoint(Settings(model=model, providers={model.partition("/")[0]: own}))


def recording(name):
    """Its bytes, and the model that sent them."""
    model = next(model for start, model in _RECORDED_MODELS.items() if name.startswith(start))
    return shared_file(f"streams/{name}").read_bytes(), model


def decode(*chunks, model="compatible/any", tools=()):
    endpoint = endpoint_of(model)
    stream = classes_of(endpoint.format)[1](endpoint, tools)
    deltas = [delta for chunk in chunks for delta in stream.feed(chunk)] + stream.close()
    return stream.outcome(), deltas


def request_to(model, *messages, effort=None, system="Be brief.", tools=()):
    endpoint = endpoint_of(model)
    request = classes_of(endpoint.format)[0](endpoint, effort, system, tools)
    for message in messages:
        request.append(message)
    return request


def answering(request, message):
    """Append a message as the answer to this request, and return it as a session would store it."""
    message = replace(message, origin=request.origin)
    request.append(message)
    return message


def frame(headers, payload):
    """One frame of Bedrock's binary stream."""
    fields = b"".join(
        struct.pack(f">B{len(name)}sBH{len(value)}s", len(name), name.encode(), 7, len(value), value.encode())
        for name, value in headers.items()
    )
    data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    lengths = struct.pack(">II", 16 + len(fields) + len(data), len(fields))
    checked = lengths + zlib.crc32(lengths).to_bytes(4) + fields + data
    return checked + zlib.crc32(checked).to_bytes(4)
