"""Seatbelt, for macOS. UNTESTED: the profile has unit tests, but has never been run by `sandbox-exec`."""

import socket
from collections.abc import Sequence

from lsp_agent.guard.sandbox.layout import Layout
from lsp_agent.guard.sandbox.site import Site

_BASE = """\
(version 1)
(deny default)
(allow process-fork process-exec file-read* sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty user-preference-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow signal process-info* (target same-sandbox))
(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|tty|ptmx|ttys[0-9]+|fd/[0-9]+|dtracehelper)$"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.bsd.dirhelper"
  "com.apple.system.logger" "com.apple.system.notification_center" "com.apple.cfprefsd.daemon"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
(allow mach-lookup (global-name "com.apple.trustd.agent"))"""
_NETWORK = """\
(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.SystemConfiguration.configd" "com.apple.networkd"
  "com.apple.SystemConfiguration.DNSConfiguration"))"""
_RULES = {
    "write": "(allow file-read-data file-write* (subpath {0}))\n"
    "(allow network-bind network-inbound network-outbound (subpath {0}))",
    "read": "(allow file-read-data (subpath {0}))\n(deny file-write* network-outbound (subpath {0}))",
    "none": "(deny file-read-data file-write* network-outbound (subpath {0}))",
    "pinned": "(deny file-write-unlink (literal {0}))",
}


class Seatbelt:
    name = "Seatbelt"
    refusal = "operation not permitted|EPERM"
    hides_where_writable = True

    def __init__(self, site: Site) -> None:
        self._listener: socket.socket | None = None

    async def wrap(self, command: Sequence[str], layout: Layout, mentions: Sequence[str] = ()) -> list[str]:
        return ["/usr/bin/sandbox-exec", *profile_arguments(layout), "--", *command]

    def unheld(self, layout: Layout) -> list[str]:
        return []

    async def proxy_socket(self) -> socket.socket:
        self._listener = self._listener or socket.create_server(("127.0.0.1", 0))
        return self._listener

    async def close(self) -> None:
        if self._listener:
            self._listener.close()


def profile_arguments(layout: Layout) -> list[str]:
    """The last rule that matches wins. Paths go in as parameters, so that no file's name can add a rule."""
    entries = [*layout, *((folder, "pinned") for folder in sorted(layout.pinned))]
    rules = [_RULES[kind].format(f'(param "P{number}")') for number, (_, kind) in enumerate(entries)]
    profile = "\n".join([_BASE, *([_NETWORK] if layout.network else []), *rules])
    return ["-p", profile, *(f"-DP{number}={path}" for number, (path, _) in enumerate(entries))]
