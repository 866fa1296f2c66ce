"""`web_search`, against mocks of the services on loopback."""

import json
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.rig.samples import bash
from tests.rig.scripted_model import call

KEY = "search-key-0123456789abcdef"
FOUND = {"title": "Tasks", "url": "https://docs.example/tasks"}
SEARCH = call("web_search", query="task group", kind="docs", domains=["a.example", "b.example"])
ON_SITES = "task group documentation site:a.example OR site:b.example"


@pytest.mark.parametrize(
    ("name", "path", "header", "sent", "answer"),
    [
        (
            "brave",
            "/res/v1/web/search",
            {"x-subscription-token": KEY},
            {"q": ON_SITES},
            {"web": {"results": [FOUND | {"description": "A &amp; B"}]}},
        ),
        (
            "exa",
            "/search",
            {"x-api-key": KEY},
            {"query": "task group documentation", "includeDomains": ["a.example", "b.example"]},
            {"results": [FOUND | {"highlights": ["A & B"]}]},
        ),
        ("searxng", "/search", {}, {"q": ON_SITES, "format": "json"}, {"results": [FOUND | {"content": "A & B"}]}),
        (
            "tavily",
            "/search",
            {"authorization": f"Bearer {KEY}"},
            {"query": "task group documentation", "include_domains": ["a.example", "b.example"]},
            {"results": [FOUND | {"content": "A & B"}]},
        ),
    ],
)
def test_each_service(project, calls, site, name, path, header, sent, answer):
    project.configure(f'web_search = "{name}"\nweb_search_url = "{site.origin}"')
    project.environment[f"{name.upper()}_API_KEY"] = KEY
    site.pages[path] = json.dumps(answer).encode()
    assert calls(SEARCH) == ["1. Tasks\nhttps://docs.example/tasks\nA & B"]
    (request,) = site.requests
    fields = json.loads(request.body) if request.method == "POST" else dict(parse_qsl(urlsplit(request.target).query))
    assert sent.items() <= fields.items()
    assert header.items() <= request.headers.items()


def test_failures_are_explained_and_the_key_goes_nowhere_else(project, model, calls, site):
    project.configure(f'web_search = "exa"\nweb_search_url = "{site.origin}"\nsandbox = "off"')
    project.environment["EXA_API_KEY"] = KEY
    answers = iter([(401, f"Bad key {KEY}"), (200, "<html>"), (200, '{"results": []}')])

    def answer(exchange):
        status, text = next(answers)
        exchange.begin(status, {})
        exchange.end(text.encode())

    site.pages["/search"] = answer
    searches = [call("web_search", query=query, kind="code") for query in ("a", "b", "c", KEY)]
    assert calls([*searches, bash("echo ${EXA_API_KEY:-unset}")]) == [
        "Error: exa answered HTTP 401. Bad key [key]",
        "Error: What exa answered is not a list of results. Is `web_search_url` right?",
        "Nothing was found.",
        "Error: That holds one of the user's API keys, so it was not sent.",
        "unset",
    ]
    assert "github.com" in json.loads(site.requests[0].body)["includeDomains"]


def test_nothing_is_sent_until_the_user_has_set_a_service_up_and_agrees(project, calls, site):
    project.write({".lsp-agent/config.toml": f'web_search = "searxng"\nweb_search_url = "{site.origin}"'})
    assert calls(SEARCH)[0].startswith("Error: No search service is set up.")
    project.configure(f'web_search = "tavily"\nweb_search_url = "{site.origin}"')
    assert "can set TAVILY_API_KEY" in calls(SEARCH)[0]
    project.environment["TAVILY_API_KEY"] = KEY
    assert "--allow web_search" in calls(SEARCH, mode="auto")[0]
    assert site.requests == []
