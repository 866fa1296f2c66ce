"""`generate_image`, through an OpenAI-style image endpoint."""

import asyncio
import io
import json
from collections.abc import Callable
from typing import Annotated, Any

import httpx2
import msgspec
from msgspec import Meta, Struct
from PIL import Image

from lsp_agent.agent.effects import Effects
from lsp_agent.agent.session import Spent
from lsp_agent.agent.tool import Arguments, Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.config.settings import Settings
from lsp_agent.models.failures import failure_from_response
from lsp_agent.models.messages import Usage
from lsp_agent.models.providers import Endpoint, choose_endpoint, with_model
from lsp_agent.models.signing import headers_for
from lsp_agent.system.http import Http
from lsp_agent.tools.whole_files import WholeFiles

_SECONDS = 300
_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}


class DrawArguments(Arguments, frozen=True):
    prompt: Annotated[str, Meta(min_length=1)]
    file_path: Annotated[str, Meta(description="A new .png, .jpg or .webp file")]
    size: Annotated[str, Meta(description="Such as 1024x1024")] | None = None

    @property
    def subject(self) -> str:
        return self.file_path


class _Picture(Struct):
    b64_json: bytes


class _Pictures(Struct):
    data: Annotated[list[_Picture], Meta(min_length=1)]


def drawing_tools(http: Http, settings: Callable[[], Settings], effects: Callable[[Turn], Effects]) -> list[Tool[Any]]:
    async def generate_image(arguments: DrawArguments, turn: Turn) -> str:
        if not (model := settings().image_model):
            raise ToolError("No image model is set up. The user can name one in the image_model setting.")
        if settings().max_cost is not None:
            raise ToolError("What an image costs is not known, so none is made while max_cost is set.")
        files = WholeFiles(effects(turn))
        path = files.workspace.resolve(arguments.file_path)
        if (form := _FORMATS.get(path.suffix.lower())) is None:
            raise ToolError("The file's name must end in .png, .jpg or .webp.")
        if path.exists():
            raise ToolError(f"{arguments.file_path} exists. Name a new file.")
        endpoint = choose_endpoint(with_model(settings(), model))
        await files.permit_writing(arguments.file_path, b"")
        drawn = await _draw(http, endpoint, arguments)
        turn.add(Spent(Usage(cost_usd=None)))
        data, size = await asyncio.to_thread(_converted, drawn, form)
        await files.write(arguments.file_path, data)
        return f"Wrote {arguments.file_path}, {size} pixels. read shows it to you, and artifact to the user."

    return [
        Tool("generate_image", "Draw a picture from a description, into a new file.", DrawArguments, generate_image)
    ]


async def _draw(http: Http, endpoint: Endpoint, arguments: DrawArguments) -> bytes:
    if endpoint.key_problem:
        raise ToolError(endpoint.key_problem)
    asked = {"model": endpoint.model, "prompt": arguments.prompt} | ({"size": arguments.size} if arguments.size else {})
    # The gpt-image models always answer in base64, and refuse the field.
    asked |= {} if "gpt-image" in endpoint.model else {"response_format": "b64_json"}
    url, body = endpoint.url("/images/generations"), json.dumps(asked).encode()
    try:
        response = await http.client.post(
            url, content=body, headers=await headers_for(endpoint, url, body), timeout=_SECONDS
        )
        if response.status_code != 200:
            raise ToolError(failure_from_response(response.status_code, response.headers, response.content).message)
        return msgspec.json.decode(response.content, type=_Pictures).data[0].b64_json
    except (httpx2.HTTPError, msgspec.DecodeError) as error:
        raise ToolError(f"{endpoint.name} gave no image: {error or type(error).__name__}") from None


def _converted(data: bytes, form: str) -> tuple[bytes, str]:
    """A picture that is in that format already keeps its bytes, and so the provider's mark of origin."""
    try:
        with Image.open(io.BytesIO(data), formats=[*_FORMATS.values()]) as image:
            if image.format != form:
                image.convert("RGB" if form == "JPEG" else "RGBA").save(out := io.BytesIO(), form)
                data = out.getvalue()
            return data, f"{image.width}x{image.height}"
    except (OSError, Image.DecompressionBombError):
        raise ToolError("What the image model sent is no PNG, JPEG or WebP picture.") from None
