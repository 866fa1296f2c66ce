"""A sandbox that works: turn each grant into a layout and variables, and look over what the command did."""

import os
import shlex
import sys
import time
from collections.abc import Sequence

from lsp_agent.guard.sandbox import caches, secrets
from lsp_agent.guard.sandbox.aftercare import Will
from lsp_agent.guard.sandbox.confined import Confined
from lsp_agent.guard.sandbox.grant import Bounds, Grant
from lsp_agent.guard.sandbox.layout import Backend, Layout, existing
from lsp_agent.guard.sandbox.newcomers import Newcomers
from lsp_agent.guard.sandbox.notes import Attempt
from lsp_agent.guard.sandbox.placeholders import Placeholders
from lsp_agent.guard.sandbox.proxy import Proxy
from lsp_agent.guard.sandbox.repositories import Repositories, Standing, git_folders
from lsp_agent.guard.sandbox.site import Site, remove_store
from lsp_agent.guard.sandbox.snapshot import take_snapshot
from lsp_agent.guard.sandbox.survey import Shielded, Survey, fewer
from lsp_agent.guard.sandbox.trespasses import Trespasses
from lsp_agent.guard.sensitive import is_protected, is_secret
from lsp_agent.text.phrases import first_lines

# The command travels in a variable. In a helper's arguments, `pkill -f` would match the helper that runs it.
_CARRIER = "LSP_AGENT_COMMAND"
_UNPACK = ("/bin/sh", "-c", f'eval "unset {_CARRIER}; ${_CARRIER}"')
_SURVEYS_KEPT = 4
_MAX_NOTES = 10
_RUN_AT_LOGIN = """
    .profile .bash_profile .bash_login .bashrc .zshenv .zprofile .zshrc .gitconfig .config .local/bin .cargo/bin
    .cargo/config.toml
""".split()  # noqa: SIM905


class Enclosure:
    def __init__(self, site: Site, backend: Backend) -> None:
        self._site, self.backend = site, backend
        self._surveys: list[Survey] = []
        """Agents with different rules run side by side. The one that was last used comes last."""
        self._repositories = Repositories(site, backend)
        self._newcomers = Newcomers()
        self._trespasses = Trespasses(site)
        self._proxy = Proxy(backend)
        self._placeholders = Placeholders()

    async def confine(self, command: Sequence[str], grant: Grant, bounds: Bounds) -> Confined:
        site, started = self._site, time.time_ns()
        found = await self.shielded(bounds)
        self._trespasses.before(bounds, found)
        # One that only reads may run beside one that writes, and must not take that one's work for the user's.
        if grant.workspace:
            self._newcomers.before(found.repositories)
        private = [*map(str, bounds.hidden), *secrets.home_secrets(site)]
        standing = await self._repositories.standing([*found.hidden, *existing(bounds.hidden_beside)], private)
        layout = self._layout(grant, bounds, found, private, standing)
        placeholders = self._placeholders.make(path for path in grant.writes if layout[str(path)] != "write")
        layout.change("none", "write", grant.writes)
        layout.change("read", "write", grant.writes)

        unheld = self.backend.unheld(layout)
        unhidden = [path for path in unheld if layout[path] == "none"]
        approved = [*map(str, grant.writes)]
        git = git_folders(site.root, found.repositories) if grant.git and not grant.git_setup else []
        snapshot = take_snapshot(unheld, [*unhidden, *existing(grant.frozen)], git, approved, site.state)
        will = Will(site, snapshot, self._newcomers if grant.workspace and not grant.git else None)

        async def put_right() -> list[str]:
            self._placeholders.clear(placeholders)
            notes = self._trespasses.report(bounds, found)
            if grant.workspace:
                users = [*map(str, site.saved_since(started))]
                notes += first_lines(snapshot.restore(spared=users), _MAX_NOTES)
                now = await self.shielded(bounds)
                notes += self._newcomers.after(now.repositories, expected=grant.git)
                # What git brings back is the user's, and the next commit would record that it had gone.
                naming = "" if grant.git else " ".join([str(grant.folder or ""), *command])
                notes += await self._trespasses.after(bounds, found, now, [*approved, *users], naming)
            return [*notes, *will.revoke()]

        route = await self._proxy.route(grant, bounds)
        variables = {**self._variables(command, grant), **standing.variables, **route.variables}
        attempt = Attempt(site, command, grant, layout, found.unsearched, self.backend.refusal, route.refused)
        wrapped = await self.backend.wrap(_UNPACK, layout, mentions=command)
        texts = secrets.secret_texts([*standing.tracked, *unhidden], existing(grant.reads))
        return Confined(wrapped, variables, texts, will.make, put_right, attempt.explain)

    async def exposed(self, bounds: Bounds) -> list[str]:
        """The workspace's secrets that a command which may write there could read."""
        if self.backend.hides_where_writable:
            return []
        layout = self._site.layout()
        layout.give("write", [self._site.root])
        layout.hide(bounds.hidden)
        return [*(await self.shielded(bounds)).hidden, *self.backend.unheld(layout)]

    async def close(self) -> None:
        for survey in self._surveys:
            survey.close()
        self._proxy.close()
        await self.backend.close()
        self._placeholders.clear()
        remove_store(self._site.store)

    async def shielded(self, bounds: Bounds) -> Shielded:
        survey = next((each for each in self._surveys if each.bounds is bounds), None)
        survey = survey or Survey(self._site.root, bounds)
        self._surveys = [*(other for other in self._surveys if other is not survey), survey]
        if len(self._surveys) > _SURVEYS_KEPT:
            self._surveys.pop(0).close()
        return await survey.take()

    def _variables(self, command: Sequence[str], grant: Grant) -> dict[str, str]:
        site = self._site
        unset = [f"-u{name}" for name in secrets.secret_variables(site.environment) if name not in grant.kept]
        moving = f"cd {shlex.quote(str(grant.folder))} && " if str(grant.folder or site.root) != site.root else ""
        return {
            **caches.variables(site, network=grant.network),
            **dict.fromkeys(("TMPDIR", "TMP", "TEMP"), site.temp),
            "LSP_AGENT_SANDBOX": self.backend.name,
            _CARRIER: f"{moving}exec {shlex.join(['/usr/bin/env', *unset, *command] if unset else command)}",
        }

    def _layout(self, grant: Grant, bounds: Bounds, found: Shielded, private: list[str], standing: Standing) -> Layout:
        root = self._site.root
        layout = self._site.layout(network=grant.network and "deny" not in bounds.host_rules)
        opened = [*map(str, bounds.writable), root] if grant.workspace else []
        git = git_folders(root, found.repositories)
        layout.give("write", [*opened, *git] if grant.git else opened)

        hidden = [*private, *fewer(standing.untracked, root), *found.unsearched]
        layout.hide(hidden)
        # These run outside the sandbox, and are in the workspace when that is the home folder.
        login = (f"{self._site.home}/{name}" for name in _RUN_AT_LOGIN)
        run_later = {*existing([*login, sys.base_prefix])} - {*existing(opened)}
        # A secret that git tracks is not hidden, so nothing else keeps it from being changed.
        tracked = filter(bounds.restricts_edits, {*found.hidden, *standing.tracked} - {*standing.untracked})
        read_only = [*fewer([*found.read_only, *tracked], root), *run_later, *map(str, bounds.read_only)]
        of_git = [f"{folder}/hooks" for folder in git] if grant.git else [*found.repositories, *git]
        layout.change("write", "read", [*read_only, *of_git, *grant.frozen])
        layout.change("none", "read", [*bounds.readable, *grant.reads])
        layout.give("write", [self._site.temp, caches.folder(self._site)])
        if opened:
            layout.pin(path for path in (*hidden, *read_only) if not _may_move(path, bounds))
        return layout


def _may_move(path: str, bounds: Bounds) -> bool:
    """What is shielded only for its own name will be so wherever its folder goes."""
    name = os.path.basename(path)
    return (is_secret(name) or is_protected(name)) and not bounds.restricts_edits(path)
