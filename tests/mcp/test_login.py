"""OAuth against the SDK's own authorization server, with curl for a browser."""

import socket

import pytest

from tests.rig.project import real_program
from tests.rig.scripted_model import call

WHOAMI = call("mcp__bank__whoami")


@pytest.fixture
def bank(project):
    from tests.rig.mcp_oauth_server import ProtectedServer

    project.environment["BROWSER"] = f"{real_program('curl')} --silent --location %s"
    with ProtectedServer() as server:
        yield server


def test_a_login_lasts_is_refreshed_and_stays_private(project, model, calls, declare, bank):
    declare(bank={"type": "http", "url": bank.url})
    assert "/mcp login bank" in calls([WHOAMI])[0]
    assert not bank.authority.issued, "no browser opens unasked"

    login = project.run("-p", "/mcp login bank", "--verbose")
    assert login.stdout.endswith("): running\n"), login.stderr
    assert "Log in to bank in your browser: http://127.0.0.1:" in login.stderr

    def expire(request):
        bank.authority.access.clear()
        return WHOAMI

    assert calls(WHOAMI, expire) == model.requests[-2].results == ["You hold [key]"]
    assert (bank.calls, len(bank.authority.issued)) == (2, 4)
    files = [path for path in project.home.rglob("*") if path.is_file()]
    (store,) = (path for path in files if any(token.encode() in path.read_bytes() for token in bank.authority.issued))
    assert (store.parent.name, store.stat().st_mode & 0o777) == ("keys", 0o600)
    assert not any(token in login.stderr for token in bank.authority.issued)
    assert "needs approval" in calls([call("read", file_path=str(store))])[0]

    assert project.ask(prompt="/mcp logout bank")["text"] == "Logged out of bank."
    assert "/mcp login bank" in calls([WHOAMI])[0]


def test_a_client_that_was_registered_beforehand_and_a_token_in_a_header(project, calls, declare, bank):
    from mcp.shared.auth import OAuthClientInformationFull

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    bank.authority.clients["mine"] = OAuthClientInformationFull(
        client_id="mine", redirect_uris=[f"http://localhost:{port}/callback"], token_endpoint_auth_method="none"
    )
    declare(bank={"url": bank.url, "oauth": {"clientId": "mine", "callbackPort": port}})
    assert project.ask(prompt="/mcp login bank")["text"].endswith(": running")
    assert list(bank.authority.clients) == ["mine"]

    project.environment["PASS"] = bank.authority.issued[0]
    good, bad = ({"url": bank.url, "headers": {"Authorization": f"Bearer {token}"}} for token in ("${PASS}", "wrong"))
    declare(bank=good, other=bad)
    accepted, refused = calls([WHOAMI, call("mcp__other__whoami")])
    assert accepted == "You hold [key]"
    assert "HTTP 401" in refused
