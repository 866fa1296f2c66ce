"""The real gh. It speaks plain HTTP to `github.localhost`, and its proxy, for every host, is a mock on loopback."""

import json
import re
import shutil

import pytest

from tests.rig.loopback_http import LoopbackServer
from tests.rig.project import real_program
from tests.rig.samples import bash
from tests.rig.scripted_model import call

HOST, TOKEN = "github.localhost", "dummy-login-0123456789"
URL = f"http://{HOST}/acme/shop"


def nodes(*items):
    return {"nodes": items, "totalCount": len(items), "pageInfo": {"hasNextPage": False}}


ISSUE = {
    "id": "I",
    "number": 7,
    "state": "OPEN",
    "title": "It rounds",
    "author": {"login": "first", "id": "U"},
    "url": f"{URL}/7",
}
ISSUE |= {"body": f"Down. {TOKEN}", "comments": nodes({"author": {"login": "second"}, "body": "Here too."})}
CHECK = {"__typename": "CheckRun", "name": "lint", "status": "COMPLETED", "conclusion": "FAILURE", "detailsUrl": URL}
CHECKS = {"statusCheckRollup": nodes({"commit": {"statusCheckRollup": {"contexts": nodes(CHECK)}}})}
PULL = ISSUE | {"headRefName": "main", "baseRefName": "trunk", "files": nodes({"path": "a.txt", "additions": 2})}
PULL |= {"reviews": nodes({"author": {"login": "third"}, "state": "APPROVED", "body": "Good."})}
REPOSITORY = {"id": "R", "name": "shop", "owner": {"login": "acme"}, "hasIssuesEnabled": True}
ANSWERS = {
    "IssueList": {"repository": {"hasIssuesEnabled": True, "issues": nodes(ISSUE)}},
    "IssueByNumber": {"repository": {"hasIssuesEnabled": True, "issue": ISSUE}},
    "PullRequestList": {"repository": {"pullRequests": nodes()}},
    "PullRequestByNumber": {"repository": {"pullRequest": PULL}},
    "PullRequestForBranch": {"repository": {"pullRequests": nodes(PULL)}},
    "PullRequestStatusChecks": {"node": CHECKS},
    "RepositoryInfo": {"repository": REPOSITORY | {"defaultBranchRef": {"name": "trunk"}}},
    "IssueRepositoryInfo": {"repository": REPOSITORY},
    "IssueCreate": {"createIssue": {"issue": {"url": f"{URL}/8"}}},
    "PullRequestCreate": {"createPullRequest": {"pullRequest": {"url": f"{URL}/9"}}},
    "CommentCreate": {"addComment": {"commentEdge": {"node": {"url": f"{URL}/7#new"}}}},
}


@pytest.fixture
def written(project, git):
    """The input of each mutation."""
    mutations = []

    def answer(exchange):
        assert (exchange.target, exchange.headers["authorization"]) == (f"http://api.{HOST}/graphql", f"token {TOKEN}")
        request = json.loads(exchange.body)
        kind, name = re.search(r"(query|mutation) (\w+)", request["query"]).groups()
        mutations.extend([request["variables"]["input"]] if kind == "mutation" else [])
        exchange.begin(200, {"content-type": "application/json"})
        exchange.end(json.dumps({"data": ANSWERS.get(name, {})}).encode())

    (project.home / "bin").mkdir()
    # A link would not do, as the sandbox hides a checkout that lies in /tmp.
    shutil.copy(real_program("gh"), project.home / "bin")
    (project.home / ".config/gh").mkdir(parents=True)
    (project.home / ".config/gh/config.yml").write_text('version: "1"\n')
    (project.home / ".config/gh/hosts.yml").write_text(f"{HOST}:\n  oauth_token: {TOKEN}\n  user: first\n")
    project.configure("check_edits = false")
    git("remote", "add", "origin", f"git@{HOST}:acme/shop.git")
    with LoopbackServer(answer) as server:
        project.environment |= dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), server.origin)
        project.environment |= {"NO_PROXY": "127.0.0.1", "PATH": f"{project.home}/bin:/usr/bin:/bin"}
        project.environment["DBUS_SESSION_BUS_ADDRESS"] = project.environment["DBUS_SYSTEM_BUS_ADDRESS"]
        yield mutations


def github(operation, **arguments):
    return call("github", operation=operation, **arguments)


def test_reading_uses_a_login_that_the_model_never_sees(model, written, calls):
    *results, login = calls(
        [
            github("list_issues"),
            github("view_issue", number=7),
            github("list_prs", state="closed"),
            github("view_pr"),
            github("checks", number=7),
            github("view_issue"),
            bash("gh auth token; env"),
        ]
    )
    heading = "#7 OPEN It rounds (first)"
    assert results == [
        heading,
        f"{heading}\n{URL}/7\nDown. [key]\n\nsecond: Here too.",
        "None.",
        f"{heading}\n{URL}/7\nmain into trunk\nDown. [key]\na.txt +2 -0\n\nthird APPROVED: Good.\n\nsecond: Here too.",
        f"fail lint {URL}",
        "Error: view_issue takes: number, repo?.",
    ]
    assert "PATH=" in login
    assert TOKEN.encode() not in model.requests[-1].raw


def test_publishing_needs_a_rule_or_an_answer_in_every_mode(project, model, written, calls):
    title, body = "--web", "$(id) `id`\n@.env é"
    steps = [
        github("create_issue", title=title, body=body),
        github("comment_issue", number=7, body=body),
        github("comment_pr", number=7, body=body),
        github("create_pr", title=title, body=body, head="side", draft=True),
    ]
    assert all("needs approval (it publishes this in your name)" in result for result in calls(steps))
    assert "needs approval (it uses the network" in calls(github("list_issues"), mode="auto")[0]
    project.configure('check_edits = false\npermissions = [{tool = "github", action = "allow"}]')
    assert "plan mode only reads" in calls(steps[0], mode="plan")[0]
    assert written == []

    *made, leak = calls([*steps, github("comment_pr", number=7, body=f"Use {model.key}")], mode="agent")
    assert made == [f"{URL}/8", f"{URL}/7#new", f"{URL}/7#new", f"{URL}/9"]
    assert "looks like a key" in leak
    assert [(each.get("title"), each["body"]) for each in written] == [
        (title, body),
        *[(None, body)] * 2,
        (title, body),
    ]
    assert (written[3]["headRefName"], written[3]["baseRefName"], written[3]["draft"]) == ("side", "trunk", True)


def test_a_token_from_the_environment_goes_only_to_the_users_own_host(project, written, calls):
    (project.home / ".config/gh/hosts.yml").unlink()
    project.environment |= dict.fromkeys(("GH_TOKEN", "GH_ENTERPRISE_TOKEN"), TOKEN)
    assert calls(github("list_issues")) == [f"Error: gh is not logged in to {HOST}. The user can run `gh auth login`."]
    project.environment["GH_HOST"] = HOST
    assert calls(github("list_issues"))[0].startswith("#7 OPEN")


def test_a_token_that_an_mcp_server_has_too_still_works_and_only_secrets_are_blanked(project, written, calls):
    harmless = {"GIT_AUTHOR_EMAIL": "somebody@example.com", "OAUTH_URL": "https://login.example.com"}
    server = {"command": "true", "env": {"GITHUB_TOKEN": TOKEN, **harmless}}
    (project.home / "state/mcp.json").write_text(json.dumps({"mcpServers": {"hub": server}}))
    echo = bash(f"echo {TOKEN} {' '.join(harmless.values())}")
    _, listed, echoed = calls([call("mcp__hub__any"), github("list_issues"), echo])
    assert echoed.split() == ["[key]", *harmless.values()]
    assert listed.startswith("#7 OPEN")
