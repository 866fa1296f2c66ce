"""The headers that say who is asking: a key, or a cloud's own credentials. A cloud's SDK is imported on first use."""

import asyncio
from collections.abc import Callable
from functools import cache
from typing import Any

from lsp_agent.models.keys import NoKeyError, keep_secret, take_keys_from_environment
from lsp_agent.models.providers import Endpoint
from lsp_agent.models.table import Cloud
from lsp_agent.text.phrases import clipped, one_line

_ANTHROPIC_VERSION = "2023-06-01"


async def headers_for(endpoint: Endpoint, url: str, body: bytes, *, afresh: bool = False) -> dict[str, str]:
    """Raises NoKeyError. `afresh` is for when the last were refused, as they may have expired."""
    headers = {"content-type": "application/json"}
    if endpoint.format == "messages" and not endpoint.route.cloud_version:
        headers["anthropic-version"] = _ANTHROPIC_VERSION
    if problem := endpoint.key_problem:
        raise NoKeyError(problem)
    if key := await endpoint.key.reveal(afresh=afresh):
        name = str(endpoint.route.key_header)
        headers[name] = f"Bearer {key}" if name == "authorization" else key
    elif endpoint.row.cloud:
        take_keys_from_environment()
        headers |= await asyncio.to_thread(_sign, endpoint.row.cloud, endpoint, url, body, afresh)
    return headers | {name.lower(): value for name, value in endpoint.headers.items()}


def _sign(cloud: Cloud, endpoint: Endpoint, url: str, body: bytes, afresh: bool) -> dict[str, str]:
    signer, remedy = _CLOUDS[cloud]
    if afresh:
        _aws_session.cache_clear()
        _google_credentials.cache_clear()
        _azure_tokens.cache_clear()
    try:
        return signer(endpoint, url, body)
    except Exception as error:  # The SDKs' errors have no common base, and pass on those of their own libraries.
        said = clipped(one_line(str(error)), 300)
        raise NoKeyError(
            f"No credentials for {endpoint.provider}. {remedy}, or set {endpoint.key.source}. ({said})"
        ) from error


def _aws(endpoint: Endpoint, url: str, body: bytes) -> dict[str, str]:
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest

    session = _aws_session()
    region = endpoint.region or session.get_config_variable("region")
    if not region or (found := session.get_credentials()) is None:
        raise LookupError("none were found" if region else "a signature needs a region")
    credentials, request = found.get_frozen_credentials(), AWSRequest("POST", url, data=body)
    for secret in filter(None, (credentials.secret_key, credentials.token)):
        keep_secret(secret)
    SigV4Auth(credentials, "bedrock", region).add_auth(request)
    return dict(request.headers)


@cache
def _aws_session() -> Any:
    import botocore.session

    return botocore.session.get_session()


def _google(endpoint: Endpoint, url: str, body: bytes) -> dict[str, str]:
    from google.auth.transport.requests import Request

    credentials, headers = _google_credentials(), dict[str, str]()
    if not credentials.valid:
        credentials.refresh(Request())
    credentials.apply(headers)
    keep_secret(credentials.token)
    return headers


@cache
def _google_credentials() -> Any:
    import google.auth

    return google.auth.default(["https://www.googleapis.com/auth/cloud-platform"])[0]


def _azure(endpoint: Endpoint, url: str, body: bytes) -> dict[str, str]:
    audience = "ai" if endpoint.format == "messages" else "cognitiveservices"
    return {"authorization": f"Bearer {keep_secret(_azure_tokens(f'https://{audience}.azure.com/.default')())}"}


@cache
def _azure_tokens(scope: str) -> Any:
    from azure.identity import DefaultAzureCredential, get_bearer_token_provider

    return get_bearer_token_provider(DefaultAzureCredential(), scope)


_CLOUDS: dict[Cloud, tuple[Callable[[Endpoint, str, bytes], dict[str, str]], str]] = {
    "aws": (_aws, "Run `aws configure` or `aws sso login`"),
    "google": (_google, "Run `gcloud auth application-default login`"),
    "azure": (_azure, "Run `az login`"),
}
