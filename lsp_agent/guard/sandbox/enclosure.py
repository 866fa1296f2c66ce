"""A sandbox that works: turn each grant into a layout and variables, and look over what the command did."""

import shlex
import sys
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
from lsp_agent.guard.sandbox.repositories import Repositories, git_folders
from lsp_agent.guard.sandbox.site import Site, remove_store
from lsp_agent.guard.sandbox.snapshot import Snapshot
from lsp_agent.guard.sandbox.survey import Shielded, Survey, fewer

# The command travels in a variable. In a helper's arguments, `pkill -f` would match the helper that runs it.
_CARRIER = "LSP_AGENT_COMMAND"
_UNPACK = ("/bin/sh", "-c", f'eval "unset {_CARRIER}; ${_CARRIER}"')
_SURVEYS_KEPT = 4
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
        self._proxy = Proxy(backend)
        self._placeholders = Placeholders()

    async def confine(self, command: Sequence[str], grant: Grant, bounds: Bounds) -> Confined:
        site = self._site
        found = await self.shielded(bounds)
        self._newcomers.before(found.repositories)
        private = [*map(str, bounds.hidden), *secrets.home_secrets(site)]
        standing = await self._repositories.standing(found.hidden, private)
        layout = self._layout(grant, bounds, found, [*private, *fewer(standing.untracked, site.root)])
        placeholders = self._placeholders.make(path for path in grant.writes if layout[str(path)] != "write")
        layout.change("none", "write", grant.writes)
        layout.change("read", "write", grant.writes)

        unheld = self.backend.unheld(layout)
        unhidden = [path for path in unheld if layout[path] == "none"]
        snapshot = Snapshot(unheld, [*unhidden, *existing(grant.frozen)], existing(grant.writes), site.state)
        route = await self._proxy.route(grant, bounds)
        unset = [f"-u{name}" for name in secrets.secret_variables(site.environment) if name not in grant.kept]
        moving = f"cd {shlex.quote(str(grant.folder))} && " if str(grant.folder or site.root) != site.root else ""
        variables = {
            **caches.variables(site, network=grant.network),
            **standing.variables,
            **route.variables,
            **dict.fromkeys(("TMPDIR", "TMP", "TEMP"), site.temp),
            "LSP_AGENT_SANDBOX": self.backend.name,
            _CARRIER: f"{moving}exec {shlex.join(['/usr/bin/env', *unset, *command] if unset else command)}",
        }
        attempt = Attempt(site, command, grant, layout, found.unsearched, self.backend.refusal, route.refused)
        will = Will(site, snapshot, self._newcomers if grant.workspace and not grant.git else None)

        async def put_right() -> list[str]:
            self._placeholders.clear(placeholders)
            repositories = (await self.shielded(bounds)).repositories if grant.workspace else found.repositories
            return [*self._newcomers.after(repositories, expected=grant.git), *snapshot.restore(), *will.revoke()]

        wrapped = await self.backend.wrap(_UNPACK, layout, mentions=command)
        texts = secrets.secret_texts([*standing.tracked, *unhidden], existing(grant.reads))
        return Confined(wrapped, variables, texts, will.make, put_right, attempt.explain)

    async def exposed(self, bounds: Bounds) -> list[str]:
        """The workspace's secrets that a command which may write there could read."""
        return [] if self.backend.hides_where_writable else (await self.shielded(bounds)).hidden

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

    def _layout(self, grant: Grant, bounds: Bounds, found: Shielded, hidden: list[str]) -> Layout:
        root = self._site.root
        layout = self._site.layout(network=grant.network and "deny" not in bounds.host_rules)
        opened = [*map(str, bounds.writable), root] if grant.workspace else []
        layout.set("write", opened)
        git = git_folders(root, found.repositories)
        if grant.git:
            layout.set("write", git)
        held = [f"{folder}/hooks" for folder in git] if grant.git else [*found.repositories, *git]
        # These run outside the sandbox, and are in the workspace when that is the home folder.
        login = (f"{self._site.home}/{name}" for name in _RUN_AT_LOGIN)
        run_later = {*existing([*login, sys.base_prefix])} - {*existing(opened)}
        layout.change(
            "write", "read", [*held, *fewer(found.read_only, root), *run_later, *bounds.read_only, *grant.frozen]
        )
        layout.hide([*hidden, *found.unsearched])
        layout.change("none", "read", [*bounds.readable, *grant.reads])
        layout.set("write", [self._site.temp, caches.folder(self._site)])
        return layout
