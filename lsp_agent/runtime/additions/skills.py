"""Offer a workspace's skills: to the model by name and description, and to the user as slash commands."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from lsp_agent.agent.events import Notice
from lsp_agent.agent.tool import Tool
from lsp_agent.agent.toolbox import Shelf
from lsp_agent.agent.turn import Observer, Trigger, Turn, in_context
from lsp_agent.config.rules import RuleFile
from lsp_agent.config.skill_files import Place, downloads
from lsp_agent.extensions.reader import Fault
from lsp_agent.guard.actions import Action, Stance
from lsp_agent.guard.gate import plan_file
from lsp_agent.runtime.additions import Addition
from lsp_agent.runtime.additions.instructions import standing_room
from lsp_agent.runtime.additions.skill_choices import adopt_model, adopt_profile
from lsp_agent.runtime.additions.skill_downloads import Downloads

if TYPE_CHECKING:
    from lsp_agent.commands.host import SlashCommand
    from lsp_agent.extensions.skills import Library, Skill
    from lsp_agent.runtime.services import Services

_LISTING_CHARACTERS = 16_000
_FAULTS_NAMED = 5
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
        self.downloads = Downloads(services.http, self._places, self.reload)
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
        await self.downloads.again()
        return [f"Skills and commands: {len(self.all)}", *await self.complaints()]

    async def complaints(self) -> list[str]:
        """All that is wrong, once the downloads that are due have ended."""
        await self.downloads.start()
        return [*(fault.describe(self._workspace) for fault in self.faults), *self.downloads.take_failures()]

    def observers(self, turn: Turn) -> Sequence[Observer]:
        return [_Offering(turn, self, self._services)]

    async def close(self) -> None:
        await self.downloads.close()

    def offered(self) -> list["Skill"]:
        """To the model, under the rules of the turn that asks."""
        policy, stance = self._services.guard.policy, Stance("agent", plan_file(""))
        skills = (skill for skill in self.all.values() if skill.for_model)
        return [s for s in skills if policy.judge(Action("skill", "read", s.name, s.name), stance).answer != "deny"]

    def report(self, turn: Turn) -> None:
        news = [] if self._services.show_faults else [fault for fault in self.faults if fault not in self._reported]
        self._reported.update(news)
        texts = [fault.describe(self._workspace) for fault in news]
        if len(texts) > _FAULTS_NAMED:
            texts[_FAULTS_NAMED:] = [f"/skills lists all {len(news)} faults in skills."]
        for text in (*texts, *self.downloads.take_failures()):
            turn.emit(Notice(text))

    def _read(self) -> "Library | None":
        """None if there are no such files, so that then nothing is imported."""
        services = self._services
        if self._library is None:
            fetched = (file for place in self._places().values() for file in place.files())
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

    def _places(self) -> Mapping[str, Place]:
        return downloads(self._services.guarding.skill_sources)

    def _tools(self) -> Sequence[Tool[Any]]:
        from lsp_agent.tools.skills import skill_tools

        return skill_tools(self.offered, self._use)

    def _use(self, skill: "Skill", arguments: str, turn: Turn) -> str:
        turn.remit.add(RuleFile(str(skill.file.path), skill.grants))
        self.loaded[turn.id][skill.name] = prompt = skill.prompt(arguments)
        return prompt

    def _invoke(self, name: str, arguments: str, turn: Turn) -> None:
        """The skill is looked up again, as the user may have trusted the project since they typed its name."""
        if skill := self.all.get(name):
            self._use(skill, arguments, turn)
            if skill.profile:
                adopt_profile(skill, turn, self._services.profiles()[0])
            adopt_model(skill, turn, self._services.settings)


class _Offering(Observer):
    def __init__(self, turn: Turn, skills: Skills, services: "Services") -> None:
        self._turn, self._skills, self._services = turn, skills, services
        self._listed: Mapping[str, Skill] | None = None

    async def turn_started(self) -> None:
        await self._tell()

    def model_thinking(self) -> None:
        self._skills.downloads.start()

    async def after_step(self, *, ending: bool) -> Sequence[str]:
        if not ending and self._services.guarding.skill_sources and self._skills.all != self._listed:
            await self._tell()
        return ()

    async def after_compaction(self, trigger: Trigger, summary: str) -> Sequence[str]:
        """The work that a skill describes is not finished until its turn is."""
        texts, fit = self._skills.loaded[self._turn.id].values(), self._services.spill.fit
        return [in_context(fit(text, self._turn.room // len(texts))) for text in texts]

    async def turn_ended(self) -> None:
        self._skills.report(self._turn)
        self._skills.loaded.pop(self._turn.id, None)

    async def _tell(self) -> None:
        self._listed, text = self._skills.all, ""
        if self._turn.has_tool("skill") and (offered := self._skills.offered()):
            from lsp_agent.extensions.skills import listing

            text = f"{_HOW}\n{listing(offered, await standing_room(self._services, _LISTING_CHARACTERS))}"
        self._turn.tell({_TOPIC: text})
        self._skills.report(self._turn)
