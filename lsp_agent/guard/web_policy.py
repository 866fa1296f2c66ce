"""What may go out to the web. A request carries whatever the model puts in it, so only yolo lets one go unasked."""

import ipaddress
from collections.abc import Iterable
from urllib.parse import urlsplit

from lsp_agent.config.settings import Rule
from lsp_agent.guard.actions import ALLOW, Action, Stance, Verdict, allowing, together
from lsp_agent.guard.patterns import LOOPBACK, matches_host, matches_url, port_of, text_pattern
from lsp_agent.guard.rulebook import Rulebook, concerns

# The last 32 bits of these are an IPv4 address, to which they are translated.
_CARRYING_IPV4 = tuple(map(ipaddress.IPv6Network, ("::ffff:0:0/96", "64:ff9b::/96")))
_AZURE_PLATFORM = ipaddress.IPv4Address("168.63.129.16")


def is_private(address: ipaddress.IPv4Address | ipaddress.IPv6Address) -> bool:
    """Anything but an ordinary address on the internet: loopback, link-local, a local network's, a reserved one."""
    if isinstance(address, ipaddress.IPv6Address):
        if any(address in network for network in _CARRYING_IPV4):
            return is_private(ipaddress.IPv4Address(address.packed[-4:]))
        if address.is_site_local or (address.sixtofour and is_private(address.sixtofour)):
            return True
    return not address.is_global or address.is_multicast or address.is_reserved or address == _AZURE_PLATFORM


def private_among(hosts: Iterable[str]) -> tuple[str, ...]:
    """Those that are private on the face of it, with no name looked up. This machine is `localhost` in any form."""
    return tuple(dict.fromkeys("localhost" if host in LOOPBACK else host for host in hosts if _looks_private(host)))


def judge_web(rulebook: Rulebook, action: Action, stance: Stance) -> Verdict:
    ruling = rulebook.decide(_names(action), lambda rule: covers_errand(rule, action))
    if action.tool != "web_fetch":
        remember, reason = allowing(action.tool, "*"), "it sends the query to a search service"
    else:
        url = urlsplit(action.subject)
        host = url.hostname or ""
        remember = allowing(action.tool, f"domain:{_bracketed(host)}")
        reason = f"it sends a request to {host}"
        # Leave to reach a private address is the greater of the two, so the mode has nothing more to ask.
        if private := action.private or private_among([host]):
            verdicts = [_judge_private(rulebook, url.scheme, address, port_of(url)) for address in private]
            return together([*verdicts, ruling.verdict(remember) if ruling else ALLOW])
    if ruling:
        return ruling.verdict(remember)
    return ALLOW if stance.mode == "yolo" else Verdict("ask", reason, remember, "mode")


def covers_errand(rule: Rule, action: Action) -> bool:
    if not concerns(rule, _names(action)):
        return False
    if action.tool == "web_fetch":
        return matches_url(rule.pattern, action.subject)
    return bool(text_pattern(rule.pattern).fullmatch(action.subject))


def _names(action: Action) -> tuple[str, ...]:
    """What holds for a host whichever command asks for it holds for a fetch too."""
    return (action.tool, "network") if action.tool == "web_fetch" else (action.tool,)


def _judge_private(rulebook: Rulebook, protocol: str, address: str, port: int) -> Verdict:
    """By the address alone, since whoever owns a name can point it anywhere."""

    def matches(rule: Rule) -> bool:
        forms = LOOPBACK if address == "localhost" else [address]
        return any(matches_host(rule.pattern, protocol, form, port) for form in forms)

    remember = allowing("private_address", f"{_bracketed(address)}:{port}")
    if ruling := rulebook.decide(("private_address",), matches):
        return ruling.verdict(remember)
    return Verdict("ask", f"{address} is not a public address", remember)


def _looks_private(host: str) -> bool:
    try:
        return host in LOOPBACK or is_private(ipaddress.ip_address(host))
    except ValueError:
        return False


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host
