"""`web_fetch`, against servers on loopback."""

import gzip
import json
import re
import socket
import threading
from types import SimpleNamespace

import pytest

from lsp_agent.agent.tool import ToolError
from lsp_agent.system.http import Http
from lsp_agent.tools.web import exchange, fetching
from lsp_agent.tools.web.pages import page_text
from tests.rig.scripted_model import call

HTML = {"content-type": "text/html"}
PAGE = b"""<!doctype html><title>The  guide</title><style>p {}</style><script>alert(1)</script>
<h1>Start</h1><p>See <a href="../api#x">max_size</a>. <img alt="logo" src="data:image/png;base64,AAAA">
<pre><code class="language-python">if a &lt; b:
    pass</code></pre>"""


def fetch(url, **more):
    return call("web_fetch", url=url, **more)


def moved(to):
    return 302, {"location": to, "set-cookie": "session=1"}, b""


def allow(project, *sites):
    rule = '[[permissions]]\ntool = "private_address"\npattern = "localhost:{}"\naction = "allow"\n'
    project.configure("".join(rule.format(site.port) for site in sites))


def test_pages_become_markdown_and_what_cannot_be_read_says_why(project, model, calls, site):
    allow(project, site)
    packed = {"content-encoding": "gzip"}
    site.pages = {
        "/old": moved("/docs/guide/"),
        "/docs/guide/": (200, HTML | packed, gzip.compress(PAGE)),
        "/bomb": (200, packed, gzip.compress(bytes(20 << 20), 1)),
        "/large": b"a" * ((5 << 20) + 1),
        "/cut": (200, packed, gzip.compress(PAGE)[:-20]),
        "/brotli": (200, {"content-encoding": "br"}, b"x"),
        "/paper": (200, {"content-type": "application/pdf"}, b"%PDF"),
        "/loop": moved("/loop"),
        "/local": moved("file:///etc/hostname"),
    }
    faults = {
        f"{site.origin}/bomb": "over the limit of 5 MB",
        f"{site.origin}/large": "over the limit of 5 MB",
        f"{site.origin}/cut": "broke off",
        f"{site.origin}/brotli": "packed with br",
        f"{site.origin}/paper": "is application/pdf",
        f"{site.origin}/loop": "over 10 redirects",
        f"{site.origin}/local": "Only http and https",
        f"{site.origin}/absent": "HTTP 404. No such page.",
        f"{site.origin}/?key={model.key}": "holds one of the user's API keys",
        f"http://me:secret@127.0.0.1:{site.port}/": "user name or password",
        "http://127.0.0.1:99999/": "port is out of range",
        "http://127.0.0.1:x/": "is not a URL",
        "http://*/": "with a proper host",
    }
    page, *failures = calls([fetch(f"{site.origin}/old"), *map(fetch, faults)], mode="plan")
    assert page == (
        f"[{site.origin}/docs/guide/]\nTitle: The guide\n\n# Start\n\n"
        f"See [max_size]({site.origin}/docs/api#x). ![logo]()\n\n```python\nif a < b:\n    pass\n```"
    )
    for fault, failure in zip(faults.values(), failures, strict=True):
        assert fault in failure
    assert not any("cookie" in request.headers or "key=" in request.target for request in site.requests)


def test_a_long_page_is_read_in_parts_from_one_download(project, model, site):
    allow(project, site)
    text = "".join(f"línea {number} 日本語\n" for number in range(4000))
    site.pages["/long"], parts = text.encode(), []

    def read_on(request):
        part, offset = re.fullmatch(
            r"\[.*?\]\n(.*?)(?:\n\[The page.*offset (\d+)\.\])?", request.results[0], re.DOTALL
        ).groups()
        parts.append(part)
        return fetch(f"{site.origin}/long", offset=int(offset)) if offset else "Done."

    model.script(fetch(f"{site.origin}/long"), *[read_on] * 4)
    assert project.ask()["status"] == "completed"
    assert ("".join(parts), site.targets) == (text, ["/long"])


async def test_private_addresses_and_redirects_ask_even_in_yolo(project, model, editor, sites):
    first, second = sites(), sites()
    # This spelling of 127.0.0.1 is a name until it has been looked up.
    disguised = f"http://0x7f.1:{second.port}/secret"
    first.pages["/a"], second.pages["/secret"] = moved(disguised), b"Secret."
    answers = iter(["always", "reject", "allow"])
    editor.answers["agent/ask"] = lambda params: {"answer": next(answers)}
    model.script(*[fetch(f"{first.origin}/a")] * 2, "Done.")
    await editor.chat()
    assert [(each["detail"], each["reason"]) for each in editor.all("agent/ask")] == [
        (url, "localhost is not a public address") for url in (f"{first.origin}/a", disguised, disguised)
    ]
    assert model.requests[1].results[0].startswith("Error: The user rejected this")
    assert model.requests[2].results == [f"[{disguised}]\nSecret."]
    assert [request.headers["host"] for request in second.requests] == [f"0x7f.1:{second.port}"]


def test_a_hook_sees_each_redirect_and_a_proxy_is_used(project, calls, sites):
    site, proxy = sites(), sites()
    allow(project, site)
    hook = {"matcher": "WebFetch", "hooks": [{"type": "command", "command": "! grep -q /admin || exit 2"}]}
    (project.home / ".claude").mkdir()
    (project.home / ".claude/settings.json").write_text(json.dumps({"hooks": {"PreToolUse": [hook]}}))
    model_address = project.environment["LSP_AGENT_BASE_URL"].split("/")[2]
    project.environment |= {"http_proxy": proxy.origin, "no_proxy": model_address}
    proxy.pages[f"{site.origin}/a"] = moved("/admin")
    (result,) = calls(fetch(f"{site.origin}/a"))
    assert "hook" in result
    assert (proxy.targets, site.targets) == ([f"{site.origin}/a"], [])


@pytest.fixture
def fetch_here(tmp_path, monkeypatch):
    """In this process, with every further request permitted."""
    monkeypatch.setattr(fetching, "proxy_for", lambda url: None)
    (tool,) = fetching.fetching_tools(Http(), tmp_path / "pages")

    async def permit(arguments, private):
        pass

    async def run(url):
        return await (await tool.run(fetching.FetchArguments(url), SimpleNamespace(room=1000))).run(permit)

    return run


async def test_the_connection_goes_to_the_address_that_was_judged(fetch_here, site, monkeypatch):
    looked_up, look_up = [], socket.getaddrinfo

    def pretend(host, *others, **named):
        looked_up.append(host)
        return look_up("127.0.0.1", *others, **named)

    monkeypatch.setattr(socket, "getaddrinfo", pretend)
    site.pages["/"] = b"Here."
    assert (await fetch_here(f"http://docs.invalid:{site.port}/")).endswith("Here.")
    assert (looked_up, site.requests[0].headers["host"]) == (["docs.invalid"], f"docs.invalid:{site.port}")


async def test_a_public_page_is_cached_and_a_private_one_is_fresh(fetch_here, site, monkeypatch):
    async def twice():
        site.pages["/"] = b"Old."
        await fetch_here(f"{site.origin}/")
        site.pages["/"] = b"New."
        return (await fetch_here(f"{site.origin}/"))[-4:]

    assert await twice() == "New."
    monkeypatch.setattr(fetching, "private_among", lambda hosts: ())
    assert await twice() == "Old."


async def test_a_server_that_never_finishes_meets_the_deadline(fetch_here, site, monkeypatch):
    monkeypatch.setattr(exchange, "SECONDS", 0.2)
    over = threading.Event()
    site.pages["/"] = lambda request: (request.begin(200, {}), request.write(b"a"), over.wait(30))
    with pytest.raises(ToolError, match="did not finish answering"):
        await fetch_here(f"{site.origin}/")
    over.set()


@pytest.mark.parametrize(
    ("body", "kind", "charset", "text"),
    [
        ("“café”".encode("cp1252"), "text/plain", "ISO-8859-1", "“café”"),
        ("<meta charset=shift_jis>日本語".encode("shift_jis"), "text/html", None, "日本語"),
        ("<meta charset=latin1>é".encode(), "text/html", "utf-8", "é"),
        ("é\r\n".encode("utf-16"), "text/plain", "latin1", "é\n"),
        ("é".encode(), "application/json", "no-such-charset", "é"),
        ("é".encode() + b"\xff", "text/plain", "utf-8", "é\ufffd"),
        (b"caf\xe9", "", None, "café"),
        (b"<html><b>a</b>", "", None, "**a**"),
        (b"<b>a</b>", "text/markdown", None, "<b>a</b>"),
        pytest.param(b"<div>" * 2000 + b"deep", "text/html", None, "deep", id="deep"),
    ],
)
def test_charsets_and_kinds(body, kind, charset, text):
    assert page_text(body, kind, charset, "https://example.com/") == text
