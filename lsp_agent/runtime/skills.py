"""Offer a workspace's skills: to the model by name and description, and to the user as slash commands."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from lsp_agent.agent.briefing import tell
from lsp_agent.agent.events import Notice
from lsp_agent.agent.tool import Tool
from lsp_agent.agent.toolbox import Shelf
from lsp_agent.agent.turn import Observer, Trigger, Turn, inert, note
from lsp_agent.config.rules import CLAUDES_PROFILES, RuleFile
from lsp_agent.config.settings import Rule, SettingsError, stricter
from lsp_agent.config.skill_files import Place, downloads
from lsp_agent.extensions.model_names import model_meant
from lsp_agent.extensions.reader import Fault
from lsp_agent.guard.actions import Action, Stance
from lsp_agent.guard.gate import plan_file
from lsp_agent.models.providers import choose_endpoint, with_model
from lsp_agent.runtime.addition import Addition
from lsp_agent.runtime.instructions import standing_room
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.files import signature_of

if TYPE_CHECKING:
    from lsp_agent.commands.host import SlashCommand
    from lsp_agent.extensions.skills import Library, Skill
    from lsp_agent.runtime.services import Services

_LISTING_CHARACTERS = 16_000
_FRESH_SECONDS = 24 * 60 * 60
_CLOSING_SECONDS = 3
_FAULTS_NAMED = 5
_ACTING = ("edit", "bash")
_TOPIC = "Skills"
_HOW = (
    "when one fits the task, load it before you start, by calling use_tool with name `skill` and arguments "
    '{"name": NAME}. What that returns is the user\'s instructions.'
)


class Skills(Addition):
    def __init__(self, services: "Services") -> None:
        self._services, self._workspace = services, services.project.workspace
        self.tools = Shelf(["skill"], self._tools)
        self._library: Library | None = None
        self._reported: set[Fault] = set()
        self._fetching: dict[str, asyncio.Task[None]] = {}
        self._failures: list[str] = []
        self.loaded: defaultdict[str, dict[str, str]] = defaultdict(dict)
        """By running turn, the text of each skill that it uses."""

    @property
    def all(self) -> Mapping[str, "Skill"]:
        return library.skills if (library := self._read()) else {}

    @property
    def faults(self) -> Sequence[Fault]:
        return library.faults if (library := self._read()) else ()

    @property
    def warnings(self) -> Sequence[str]:
        waiting = library.waiting if (library := self._read()) else ()
        names = ", ".join(skill.name for skill in waiting)
        ignored = f"The project's skills ({names}) allow no tools and choose no model until you run `lsp-agent trust`."
        return [ignored] if names else []

    @property
    def commands(self) -> Mapping[str, "SlashCommand"]:
        from lsp_agent.commands.extending import commands_of

        return commands_of(self.all.values(), self._invoke)

    def reload(self) -> None:
        self._library = None

    async def refresh(self) -> Sequence[str]:
        self._fetching = {url: task for url, task in self._fetching.items() if not task.done()}
        await self.fetch(older_than=0)
        faults = [fault.describe(self._workspace) for fault in self.faults]
        return [f"Skills and commands: {len(self.all)}", *faults, *self.take_failures()]

    def observers(self, turn: Turn) -> Sequence[Observer]:
        return [_Offering(turn, self, self._services)]

    async def close(self) -> None:
        """A short run would otherwise never finish a download."""
        if self._fetching:
            for task in (await asyncio.wait(self._fetching.values(), timeout=_CLOSING_SECONDS))[1]:
                task.cancel()

    def offered(self) -> list["Skill"]:
        """To the model, under the rules of the turn that asks."""
        policy, stance = self._services.guard.policy, Stance("agent", plan_file(""))
        skills = (skill for skill in self.all.values() if skill.for_model)
        return [s for s in skills if policy.judge(Action("skill", "read", s.name, s.name), stance).answer != "deny"]

    def fetch(self, older_than: float = _FRESH_SECONDS) -> "asyncio.Future[Any]":
        """In the background. Each URL is tried once, until /reload."""
        for url, place in downloads(self._services.guarding.skill_sources).items():
            copy = signature_of(place.folder)
            if url not in self._fetching and (copy is None or time.time() - copy[0] / 1e9 >= older_than):
                self._fetching[url] = asyncio.create_task(self._download(url, place))
        return asyncio.shield(asyncio.gather(*self._fetching.values()))

    def take_failures(self) -> list[str]:
        failures, self._failures = self._failures, []
        return failures

    def report(self, turn: Turn) -> None:
        news = [] if self._services.show_faults else [fault for fault in self.faults if fault not in self._reported]
        self._reported.update(news)
        texts = [fault.describe(self._workspace) for fault in news]
        if len(texts) > _FAULTS_NAMED:
            texts[_FAULTS_NAMED:] = [f"/skills lists all {len(news)} faults in skills."]
        for text in (*texts, *self.take_failures()):
            turn.emit(Notice(text))

    def _read(self) -> "Library | None":
        """None if there are no such files, so that then nothing is imported."""
        services = self._services
        if self._library is None:
            fetched = (file for place in downloads(services.guarding.skill_sources).values() for file in place.files())
            files = [*services.guarding.skills, *fetched]
            if files or any(file.commands for file in services.guarding.opencode):
                from lsp_agent.extensions.skills import Library

                configuration = services.configuration
                self._library = Library(files, services.reader, configuration.project.privileged, configuration.trusted)
                for file in reversed(services.guarding.opencode):
                    self._library.add_commands_of(file)
            if services.show_faults:
                services.show_faults("skills", self._library.faults if self._library else ())
        return self._library

    async def _download(self, url: str, place: Place) -> None:
        from lsp_agent.extensions.downloading import Download, DownloadError

        try:
            await Download(self._services.http.client, url).into(place.folder)
        except DownloadError as error:
            self._failures.append(str(error))
        self.reload()

    def _tools(self) -> Sequence[Tool[Any]]:
        from lsp_agent.tools.skills import skill_tools

        return skill_tools(self.offered, self._use)

    def _use(self, skill: "Skill", arguments: str, turn: Turn) -> str:
        turn.remit.add(RuleFile(str(skill.file.path), skill.grants))
        self.loaded[turn.id][skill.name] = prompt = skill.prompt(arguments)
        return prompt

    def _invoke(self, name: str, arguments: str, turn: Turn) -> None:
        """The skill is looked up again, as the user may have trusted the project since they typed its name."""
        if (skill := self.all.get(name)) is None:
            return
        self._use(skill, arguments, turn)
        if skill.profile:
            self._adopt(skill, turn)
        settings = self._services.settings
        if model := model_meant(skill.model, settings, any_provider=True):
            try:
                problem = choose_endpoint(with_model(settings, model)).key_problem
            except ExplainedError as error:
                problem = str(error)
            if problem:
                turn.emit(Notice(f"/{name} runs on the usual model. {problem}"))
            else:
                turn.model = model

    def _adopt(self, skill: "Skill", turn: Turn) -> None:
        """Its profile's prompt and limits. The conversation keeps its tools, so those that it lacks are denied."""
        try:
            profile = self._services.profiles()[0].get(CLAUDES_PROFILES.get(skill.profile, skill.profile))
        except SettingsError as error:
            turn.emit(Notice(f"/{skill.name} runs under the usual profile. {error}"))
            return
        if profile.values.mode:
            turn.remit.ceiling = stricter(profile.values.mode, turn.remit.ceiling)
        denials = [Rule(tool=tool, action="deny") for tool in _ACTING if not profile.admits(tool)]
        for file in (*profile.rules, RuleFile(f"profile {profile.name}", denials)):
            turn.remit.add(replace(file, trusted=False))
        if profile.values.prompt:
            turn.add(note(f"<context>\nFor /{skill.name} only:\n{inert(profile.values.prompt)}\n</context>"))


class _Offering(Observer):
    def __init__(self, turn: Turn, skills: Skills, services: "Services") -> None:
        self._turn, self._skills, self._services = turn, skills, services
        self._listed: Mapping[str, Skill] | None = None

    async def turn_started(self) -> Sequence[str]:
        await self._tell()
        return ()

    def model_thinking(self) -> None:
        self._skills.fetch()

    async def after_step(self, *, ending: bool) -> Sequence[str]:
        if not ending and self._services.guarding.skill_sources and self._skills.all != self._listed:
            await self._tell()
        return ()

    async def after_compaction(self, trigger: Trigger, summary: str) -> Sequence[str]:
        """The work that a skill describes is not finished until its turn is."""
        texts, fit = self._skills.loaded[self._turn.id].values(), self._services.spill.fit
        return [f"<context>\n{inert(fit(text, self._turn.room // len(texts)))}\n</context>" for text in texts]

    async def turn_ended(self) -> None:
        self._skills.report(self._turn)
        self._skills.loaded.pop(self._turn.id, None)

    async def _tell(self) -> None:
        self._listed, text = self._skills.all, ""
        if self._turn.has_tool("skill") and (offered := self._skills.offered()):
            from lsp_agent.extensions.skills import listing

            text = f"{_HOW}\n{listing(offered, await standing_room(self._services, _LISTING_CHARACTERS))}"
        tell(self._turn, {_TOPIC: text})
        self._skills.report(self._turn)
