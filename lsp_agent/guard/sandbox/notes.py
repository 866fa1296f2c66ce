"""Tell the model what the sandbox blocked, and what to do about it.

The kernel keeps no record for us, so this goes by the command's errors. It blames the sandbox only for a path or a
port that the sandbox does withhold.
"""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from lsp_agent.guard.sandbox.caches import users_downloads
from lsp_agent.guard.sandbox.grant import Grant
from lsp_agent.guard.sandbox.layout import Layout, existing, is_within, lineage
from lsp_agent.guard.sandbox.site import Site

_ASK_NETWORK = 'Call bash again with needs="network" and a reason.'
_ASK_OUT = 'call bash again with needs="no_sandbox" and a reason.'
_OFFLINE = re.compile(
    r"could(n't| not) resolve (host|proxy)|failure in name resolution|name or service not known|nodename nor servname"
    r"|network is unreachable|EAI_AGAIN|(?-i:ENOTFOUND)|ENETUNREACH|dial (tcp|udp).* lookup |UnknownHostException",
    re.IGNORECASE,
)
_UNANSWERED = re.compile(r"connection refused|ECONNREFUSED|(failed to|could(n't| not)) connect", re.IGNORECASE)
_UNREADABLE = "permission denied|operation not permitted|no such file|EACCES|EPERM|ENOENT"
_QUOTED = re.compile(r"""['"‘`]([^'"‘’`\0]+)['"’`]""")
# bubblewrap hides a file behind a device, which `cp -r` tries to make anew.
_COPIED_MASK = re.compile(r"cannot create special file .*/([^/]+)['’]: Operation not permitted")
_NOT_EXECUTABLE = 126
_TAIL = 20_000
_MAX_NOTES = 3


class Attempt(NamedTuple):
    site: Site
    command: Sequence[str]
    grant: Grant
    layout: Layout
    unsearched: Sequence[str]
    refusal: str
    refused_hosts: Mapping[str, bool]

    def explain(self, code: int, output: str) -> list[str]:
        """A command that only read, and succeeded, may be quoting errors from a file."""
        errors = "" if code == _NOT_EXECUTABLE or (code == 0 and not self.grant.workspace) else output[-_TAIL:]
        return list(dict.fromkeys([*self._network(errors), *self._files(errors)]))[:_MAX_NOTES]

    def _network(self, errors: str) -> Iterator[str]:
        if denied := [host for host, by_rule in self.refused_hosts.items() if by_rule]:
            yield f"The user's rules keep the sandbox from reaching {', '.join(denied[:10])}."
        if unlisted := [host for host, by_rule in self.refused_hosts.items() if not by_rule]:
            yield f"The sandbox refused the connection to {', '.join(unlisted[:10])}. {_ASK_NETWORK}"
        if self.layout.network or self.refused_hosts:
            return
        if _OFFLINE.search(errors) or (_UNANSWERED.search(errors) and self._names_an_outside_server(errors)):
            if self.grant.network:
                yield f"The sandbox lets only HTTP and HTTPS out, through its proxy. For anything else, {_ASK_OUT}"
            else:
                yield f"The sandbox has no network, and cannot reach servers that run outside it. {_ASK_NETWORK}"

    def _names_an_outside_server(self, errors: str) -> bool:
        if sys.platform == "linux":
            from lsp_agent.guard.sandbox.warden import listeners

            numbers = set(re.findall(r"\b\d{2,5}\b", " ".join([errors, *self.command])))
            return any(str(port) in numbers for port, _ in listeners())
        return False

    def _files(self, errors: str) -> Iterator[str]:
        for line in errors.splitlines():
            if copy := _COPIED_MASK.search(line):
                masked = (path for path, access in self.layout if access == "none" and path.endswith(f"/{copy[1]}"))
                yield from (self._hidden(path, copy[1]) for path in masked)
                continue
            refused = re.search(self.refusal, line, re.IGNORECASE)
            if not refused and not re.search(_UNREADABLE, line, re.IGNORECASE):
                continue
            before_error = re.findall(rf"([^\s'\"‘’`\0]+): (?:{self.refusal}|{_UNREADABLE})", line, re.IGNORECASE)
            for name in _QUOTED.findall(line) or [name for name in before_error if not name.isupper()]:
                path = os.path.realpath(os.path.join(self.grant.folder or self.site.root, name))
                if self.layout[path] == "none" and os.path.exists(path):
                    yield self._hidden(path, name)
                elif refused and path in self.layout.pinned:
                    yield f"The sandbox holds {name} in place, as it protects files in it. To move it, {_ASK_OUT}"
                elif refused and self.layout[path] == "read" and _is_ours_to_write(path):
                    yield self._read_only(path, name)

    def _hidden(self, path: str, name: str) -> str:
        if any(is_within(path, folder) for folder in self.unsearched):
            return (
                f"The sandbox hides {name}, as the workspace is too large to search for secrets. To use it, {_ASK_OUT}"
            )
        return f"The sandbox hides {name}, as it may hold secrets. If the task needs it, {_ASK_OUT}"

    def _read_only(self, path: str, name: str) -> str:
        if ".git" in path.split(os.sep) and not self.grant.git:
            return f"The sandbox lets only git write in .git. Run git in a bash call by itself, or else {_ASK_OUT}"
        if path in existing(self.grant.frozen):
            return f"{name} has unsaved changes in another editor, so the sandbox holds it read-only."
        if not self.grant.network and any(is_within(path, folder) for folder in users_downloads(self.site).values()):
            return f"The user's packages are read-only in the sandbox, which downloads its own. {_ASK_NETWORK}"
        if not is_within(path, self.site.root):
            return f"The sandbox allows writing only in the workspace and $TMPDIR. To write {name}, {_ASK_OUT}"
        if not self.grant.workspace:
            return "The sandbox held the workspace read-only for this command."
        return f"The sandbox protects {name}. To change it, {_ASK_OUT}"


def _is_ours_to_write(path: str) -> bool:
    return os.access(next(filter(os.path.exists, lineage(path))), os.W_OK)
