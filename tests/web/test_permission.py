"""Verdicts, as pure functions: nothing is sent to any address here."""

from ipaddress import ip_address
from pathlib import Path

import pytest

from lsp_agent.config.rules import RuleFile, parse_rule
from lsp_agent.guard.actions import Action, Stance
from lsp_agent.guard.rulebook import Rulebook
from lsp_agent.guard.web_policy import is_private, judge_web

PRIVATE = """
127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 172.31.255.255 192.168.1.1 169.254.169.254 100.100.100.200 198.18.0.1
168.63.129.16 224.0.0.1 255.255.255.255 ::1 :: fe80::1 fe80::1%eth0 fd00:ec2::254 fec0::1 ff02::1 ::ffff:127.0.0.1
::ffff:169.254.169.254 ::10.0.0.1 64:ff9b::10.0.0.1 2002:c0a8:101::
"""
PUBLIC = "1.1.1.1 172.32.0.1 100.128.0.1 2606:4700::1111 ::ffff:1.1.1.1 64:ff9b::1.1.1.1"


def test_the_classes_of_addresses():
    assert [each for each in (PRIVATE + PUBLIC).split() if is_private(ip_address(each))] == PRIVATE.split()


def judge(rules, mode, url, private=(), tool="web_fetch"):
    parsed = [parse_rule(*reversed(rule.split(" ", 1))) for rule in filter(None, rules.split("; "))]
    action = Action(tool, "web", tool, url, private=private)
    return judge_web(Rulebook([RuleFile("test", parsed)]), action, Stance(mode, Path("plan")))


@pytest.mark.parametrize(
    ("rules", "mode", "url", "answer"),
    [
        *(("", mode, "https://example.com/", "ask") for mode in ("plan", "agent", "auto")),
        ("", "yolo", "https://example.com/", "allow"),
        ("allow WebFetch", "plan", "https://example.com/", "allow"),
        ("deny WebFetch", "yolo", "https://example.com", "deny"),
        ("allow WebFetch(domain:example.com)", "plan", "https://example.com:8443/a?b", "allow"),
        ("allow WebFetch(domain:example.com)", "auto", "https://example.com.evil.test/example.com", "ask"),
        ("allow WebFetch(domain:*.example.com)", "auto", "https://evil.test/.example.com", "ask"),
        ("deny WebFetch(domain:example.com)", "yolo", "http://example.com./", "deny"),
        ("deny web_fetch(domain:bücher.example)", "yolo", "https://xn--bcher-kva.example/", "deny"),
        ("allow web_fetch(example.com:*)", "auto", "https://example.com:1/", "allow"),
        ("allow web_fetch(https://example.com/docs/)", "auto", "https://example.com/docs/a?b", "allow"),
        ("allow web_fetch(https://example.com/docs/*)", "auto", "https://example.com/docs/", "allow"),
        ("allow web_fetch(https://example.com/docs)", "auto", "http://example.com/docs", "ask"),
        ("allow web_fetch(https://example.com/docs)", "auto", "https://example.com/docs2", "ask"),
        ("allow web_fetch(https://example.com/docs/*)", "auto", "https://example.com/docs/%2e%2e/admin", "ask"),
        ("deny web_fetch(*/admin)", "yolo", "https://example.com//%61dmin?x", "deny"),
        ("deny web_fetch(example.com/a?b=*)", "yolo", "https://example.com/a?b=1", "deny"),
        ("allow *; allow WebFetch; allow network(*)", "yolo", "http://10.0.0.1/", "ask"),
        ("allow private_address(10.0.0.*)", "plan", "http://10.0.0.1/", "allow"),
        ("allow private_address(127.0.0.1:3000)", "agent", "http://[::1]:3000/", "allow"),
        ("allow private_address(localhost:3000)", "yolo", "http://localhost:3001/", "ask"),
        ("allow private_address; deny web_fetch(domain:localhost)", "yolo", "http://localhost/", "deny"),
    ],
)
def test_a_fetch_is_judged_by_its_url(rules, mode, url, answer):
    assert judge(rules, mode, url).answer == answer


def test_a_name_does_not_vouch_for_the_address_behind_it():
    rules = "allow WebFetch(domain:example.com); allow private_address(example.com)"
    verdict = judge(rules, "yolo", "https://example.com/", private=("10.0.0.1",))
    assert (verdict.answer, verdict.cause) == ("ask", "guarded")


@pytest.mark.parametrize("url", ["https://example.com/a", "http://[fd00::1]:81/", "https://[2606:4700::1111]/"])
def test_the_rule_that_is_offered_allows_what_was_asked(url):
    (rule,) = judge("", "agent", url).remember
    assert judge(f"allow {rule}", "agent", url).answer == "allow"


def test_a_search_asks_unless_it_is_allowed():
    cases = [("", "plan"), ("allow WebSearch", "plan"), ("", "yolo"), ("deny web_search(*secret*)", "yolo")]
    answers = [judge(*case, "a secret", tool="web_search").answer for case in cases]
    assert answers == ["ask", "allow", "allow", "deny"]
