"""Ask a model for the text between a prefix and a suffix."""

import httpx2
from msgspec.structs import replace

from lsp_agent.models.failures import failure_from_response
from lsp_agent.models.keys import NoKeyError, without_keys
from lsp_agent.models.messages import Failure
from lsp_agent.models.providers import Endpoint
from lsp_agent.models.signing import headers_for
from lsp_agent.models.table import USUAL_ROUTES
from lsp_agent.system.http import Http
from lsp_agent.system.wire import dig, parse

_MAX_TOKENS = 128
_SECONDS = 10


async def fill(http: Http, endpoint: Endpoint, prefix: str, suffix: str) -> str | Failure:
    """There is one try: by the time of a second, the user has typed on."""
    if (path := endpoint.row.filling_path) is None:
        return Failure("refused", f"{endpoint.provider} does not fill in the middle.")
    body = {"model": endpoint.model, "prompt": prefix, "suffix": suffix, "max_tokens": _MAX_TOKENS, "temperature": 0}
    try:
        url = endpoint.url(path)
        headers = await headers_for(
            replace(endpoint, route=USUAL_ROUTES["chat"]) if endpoint.format == "messages" else endpoint, url, b""
        )
        response = await http.client.post(url, headers=headers, json=body, timeout=_SECONDS)
        if response.status_code != 200:
            return failure_from_response(response.status_code, response.headers, without_keys(response.content))
        text = dig(parse(response.content)["choices"][0], "text")
    except NoKeyError as error:
        return Failure("key", str(error))
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, LookupError, TypeError) as error:
        return Failure("transient", str(error) or type(error).__name__)
    return text if isinstance(text, str) else ""
