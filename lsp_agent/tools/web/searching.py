"""`web_search`, through the service that the user has chosen. Without a choice, no query goes anywhere."""

import html
from collections.abc import Callable
from typing import Annotated, Any, Literal

import httpx2
from msgspec import Meta

from lsp_agent.agent.tool import Arguments, Errand, Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.config.settings import SearchService, Settings
from lsp_agent.models.keys import SEARCH_KEY_VARIABLES, key_file, key_in, stored_key
from lsp_agent.system.http import Http
from lsp_agent.system.wire import Json, dig, parse
from lsp_agent.text.phrases import clipped, one_line
from lsp_agent.tools.web.exchange import ONLY_GZIP, reaching, read_body, refuse_keys
from lsp_agent.tools.web.search_services import RESULTS, SERVICES, Service

_CODE_SITES = ("github.com", "gitlab.com", "stackoverflow.com")
_EXCERPT_LENGTH = 1500
_QUOTED_OF_AN_ERROR = 300

Domain = Annotated[str, Meta(pattern=r"^[\w.-]+\Z", max_length=253)]


class SearchArguments(Arguments, frozen=True):
    query: Annotated[str, Meta(pattern=r"\S", max_length=400)]
    kind: Annotated[Literal["web", "code", "docs"], Meta(description="code: source, issues and answers")] = "web"
    domains: Annotated[tuple[Domain, ...], Meta(max_length=5, description="Only these sites, such as docs.rs")] = ()

    @property
    def subject(self) -> str:
        return " ".join([self.query, *(f"site:{domain}" for domain in self.domains)])


def web_search_tools(http: Http, settings: Callable[[], Settings]) -> list[Tool[Any]]:
    async def web_search(arguments: SearchArguments, turn: Turn) -> Errand:
        refuse_keys(arguments.subject)
        if (name := settings().web_search) is None:
            raise ToolError(
                "No search service is set up. The user can set `web_search` in lsp-agent's settings to one of: "
                f"{', '.join(SERVICES)}. web_fetch works without one."
            )
        service = SERVICES[name]
        if (origin := settings().web_search_url or service.origin) is None:
            raise ToolError(f"{name} has no address. The user can set `web_search_url` in lsp-agent's settings.")
        query = f"{arguments.query} documentation" if arguments.kind == "docs" else arguments.query
        fields = service.fields(query, arguments.domains or (_CODE_SITES if arguments.kind == "code" else ()))
        request = http.client.build_request(
            service.method,
            origin.rstrip("/").removesuffix(service.path) + service.path,
            headers=ONLY_GZIP | {"accept": "application/json"} | service.headers(_key(name)),
            **{"params" if service.method == "GET" else "json": fields},
        )
        return Errand(arguments.subject, lambda onward: _search(http, name, request))

    description = "Search the web, public code or documentation. Gives titles, URLs for web_fetch, and excerpts."
    return [Tool("web_search", description, SearchArguments, web_search, "web")]


def _key(name: SearchService) -> str:
    if (variable := SEARCH_KEY_VARIABLES.get(name)) is None:
        return ""
    key = key_in(variable) or stored_key(name)
    if key is None:
        raise ToolError(f"There is no key for {name}. The user can set {variable}, or put it in {key_file(name)}.")
    if key.fault:
        raise ToolError(key.fault)
    return key.text


async def _search(http: Http, name: SearchService, request: httpx2.Request) -> str:
    async with reaching(name):
        response = await http.client.send(request, stream=True)
        try:
            body = await read_body(response)
        finally:
            await response.aclose()
    if (name, response.status_code) == ("searxng", 403):
        raise ToolError("searxng answered HTTP 403. Its settings.yml must list json under search.formats.")
    if not response.is_success:
        said = clipped(one_line(body.decode(errors="replace")), _QUOTED_OF_AN_ERROR)
        raise ToolError(f"{name} answered HTTP {response.status_code}. {said}".strip())
    try:
        # Brave leaves the list out when it is empty.
        results = dig(parse(body), SERVICES[name].results) or []
        listed = [_entry(number, result, SERVICES[name]) for number, result in enumerate(results[:RESULTS], 1)]
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        raise ToolError(f"What {name} answered is not a list of results. Is `web_search_url` right?") from None
    return "\n\n".join(listed) or "Nothing was found."


def _entry(number: int, result: Json, service: Service) -> str:
    excerpt = result.get(service.excerpt) or ""
    excerpt = "\n".join(excerpt) if isinstance(excerpt, list) else html.unescape(excerpt)
    return f"{number}. {result.get('title') or ''}\n{result['url']}\n{excerpt[:_EXCERPT_LENGTH]}".strip()
