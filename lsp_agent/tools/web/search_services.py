"""The search services: what each is sent, and where its answer has the results."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from lsp_agent.config.settings import SearchService
from lsp_agent.system.wire import Json

RESULTS = 8


class Service(NamedTuple):
    origin: str | None
    """None for one that users run themselves."""
    method: Literal["GET", "POST"]
    path: str
    fields: Callable[[str, Sequence[str]], Json]
    """From the query and the domains: a GET's parameters, or a POST's JSON."""
    headers: Callable[[str], dict[str, str]]
    """From the key."""
    results: str
    excerpt: str
    """A result's field beside `title` and `url`."""


def _on_sites(query: str, domains: Sequence[str]) -> str:
    return f"{query} {' OR '.join(f'site:{domain}' for domain in domains)}".strip()


SERVICES: dict[SearchService, Service] = {
    "brave": Service(
        "https://api.search.brave.com",
        "GET",
        "/res/v1/web/search",
        lambda query, domains: {"q": _on_sites(query, domains), "count": RESULTS, "text_decorations": "false"},
        lambda key: {"x-subscription-token": key},
        "web.results",
        "description",
    ),
    "exa": Service(
        "https://api.exa.ai",
        "POST",
        "/search",
        lambda query, domains: (
            {"query": query, "numResults": RESULTS, "contents": {"highlights": True}}
            | ({"includeDomains": domains} if domains else {})
        ),
        lambda key: {"x-api-key": key},
        "results",
        "highlights",
    ),
    "searxng": Service(
        None,
        "GET",
        "/search",
        lambda query, domains: {"q": _on_sites(query, domains), "format": "json"},
        lambda key: {},
        "results",
        "content",
    ),
    "tavily": Service(
        "https://api.tavily.com",
        "POST",
        "/search",
        lambda query, domains: {"query": query, "max_results": RESULTS, "include_domains": domains},
        lambda key: {"authorization": f"Bearer {key}"},
        "results",
        "content",
    ),
}
