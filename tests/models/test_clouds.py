"""The clouds' own SDKs, with dummy credentials, against a server on loopback that answers with recordings."""

import hashlib
import hmac
import json
import re
import time
from functools import reduce
from urllib.parse import parse_qs, quote

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import jwt

from tests.rig.loopback_http import LoopbackServer
from tests.rig.project import shared_file

SECRET, TOKEN = "dummy/secret+access/key", "dummy-token-from-the-cloud"


@pytest.fixture
def cloud(project, configure):
    """Every request but one for a token gets the `recording`, which ends in a call."""

    def answer(exchange):
        server.seen.append(exchange)
        exchange.begin(200, {})
        granted = json.dumps({"access_token": TOKEN, "expires_in": 3600}).encode()
        exchange.end(
            granted if exchange.target == "/token" else shared_file(f"streams/{server.recording}").read_bytes()
        )

    def ask(model, recording, own=""):
        """Two steps, so that the second request is a follow-up."""
        shared_file(f"streams/{recording}")
        server.recording = recording
        configure(f'model = "{model}"\n[providers.{model.partition("/")[0]}]\nbase_url = "{server.origin}"\n{own}')
        return project.ask("--max-steps", "2")

    # No SDK may ask a metadata service.
    project.environment |= {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
    project.environment["AZURE_TOKEN_CREDENTIALS"] = "AzureCliCredential"
    with LoopbackServer(answer) as server:
        server.seen, server.ask = [], ask
        yield server


def expected_signature(exchange, scope, signed):
    """Signature Version 4, from the bytes that arrived."""
    headers = [f"{name}:{exchange.headers[name]}" for name in signed.split(";")]
    canonical = ["POST", quote(exchange.target), "", *headers, "", signed, hashlib.sha256(exchange.body).hexdigest()]
    text = [
        "AWS4-HMAC-SHA256",
        exchange.headers["x-amz-date"],
        scope,
        hashlib.sha256("\n".join(canonical).encode()).hexdigest(),
    ]
    parts = [*scope.split("/"), "\n".join(text)]
    return reduce(lambda key, part: hmac.digest(key, part.encode(), "sha256"), parts, f"AWS4{SECRET}".encode()).hex()


@pytest.mark.parametrize(
    ("name", "recording", "route"),
    [
        ("us.amazon.nova-2-lite-v1:0", "bedrock-converse-tool.bin", "converse-stream"),
        (
            "us.anthropic.claude-haiku-4-5-20251001-v1:0",
            "bedrock-invoke-claude-tool.bin",
            "invoke-with-response-stream",
        ),
    ],
)
def test_bedrock_signs_each_request(project, cloud, name, recording, route):
    project.environment |= {"AWS_ACCESS_KEY_ID": "DUMMY", "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_SESSION_TOKEN": TOKEN}
    outcome = cloud.ask(f"bedrock/{name}", recording, 'region = "eu-west-1"')
    assert (outcome["status"], len(cloud.seen), outcome["cost_usd"] > 0) == ("step_limit", 2, True)
    for exchange in cloud.seen:
        form = r"AWS4-HMAC-SHA256 Credential=DUMMY/(\d+/eu-west-1/bedrock/\w+), SignedHeaders=(\S+), Signature=(\w+)"
        scope, signed, signature = re.fullmatch(form, exchange.headers["authorization"]).groups()
        assert signature == expected_signature(exchange, scope, signed)
        assert (exchange.target, exchange.headers["x-amz-security-token"]) == (f"/model/{quote(name)}/{route}", TOKEN)


def test_vertex_trades_a_service_account_for_one_token(project, cloud):
    key, pem = rsa.generate_private_key(65537, 2048), serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode()
    account = {"type": "service_account", "project_id": "p", "client_email": "a@p.example", "private_key": private}
    (project.home / "account.json").write_text(json.dumps(account | {"token_uri": f"{cloud.origin}/token"}))
    project.environment["GOOGLE_APPLICATION_CREDENTIALS"] = str(project.home / "account.json")
    assert cloud.ask("vertex/claude-3-7-sonnet@20250219", "vertex-claude-tool.sse")["status"] == "step_limit"
    grant, *asked = cloud.seen
    claims = jwt.decode(parse_qs(grant.body.decode())["assertion"][0], verify=False)
    assert claims["scope"].endswith("/cloud-platform")
    assert [exchange.headers["authorization"] for exchange in asked] == [f"Bearer {TOKEN}"] * 2


def test_azure_takes_a_token_from_its_command_line_which_gets_no_key(project, cloud):
    az, told = project.home / "az", project.home / "told"
    granted = json.dumps({"accessToken": TOKEN, "expires_on": int(time.time()) + 3600})
    az.write_text(f"#!/bin/sh\n(echo \"$@\"; env) >> {told}\necho '{granted}'")
    az.chmod(0o755)
    project.environment |= {"PATH": f"{project.home}:{project.environment['PATH']}", "OPENAI_API_KEY": SECRET}
    assert cloud.ask("azure/gpt-5-mini", "azure-chat-tool.sse", 'format = "chat"')["status"] == "step_limit"
    assert [exchange.headers["authorization"] for exchange in cloud.seen] == [f"Bearer {TOKEN}"] * 2
    assert (told.read_text().count("https://cognitiveservices.azure.com"), SECRET in told.read_text()) == (1, False)


@pytest.mark.parametrize(
    ("name", "remedy"), [("bedrock/m", "aws configure"), ("vertex/m", "gcloud auth"), ("azure/m", "az login")]
)
def test_without_credentials_nothing_is_sent_and_the_remedy_is_named(project, cloud, name, remedy):
    project.environment["PATH"] = str(project.home)
    assert remedy in cloud.ask(name, "azure-chat-tool.sse", 'region = "r"')["error"]
    assert cloud.seen == []


@pytest.mark.parametrize(
    ("name", "variable", "header", "value"),
    [
        ("bedrock/nova", "AWS_BEARER_TOKEN_BEDROCK", "authorization", f"Bearer {TOKEN}"),
        ("vertex/claude", "VERTEX_ACCESS_TOKEN", "authorization", f"Bearer {TOKEN}"),
        ("azure/gpt", "AZURE_OPENAI_API_KEY", "api-key", TOKEN),
        ("azure/claude", "AZURE_OPENAI_API_KEY", "x-api-key", TOKEN),
        ("anthropic/claude", "ANTHROPIC_API_KEY", "x-api-key", TOKEN),
    ],
)
async def test_a_key_goes_in_the_one_header_that_its_provider_reads(
    cloud, talk, monkeypatch, name, variable, header, value
):
    monkeypatch.setenv(variable, TOKEN)
    shared_file("streams")
    cloud.recording = "error-deepseek-overflow.json"
    await talk(model=name, base_url=cloud.origin).respond(lambda delta: None)
    headers = cloud.seen[0].headers
    assert {field: each for field, each in headers.items() if TOKEN in each} == {header: value}
    assert ("anthropic-version" in headers) == (header == "x-api-key")
