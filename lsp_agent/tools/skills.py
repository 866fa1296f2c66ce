"""`skill`, which loads the instructions of one."""

from collections.abc import Callable, Sequence
from typing import Any

from lsp_agent.agent.tool import Arguments, Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.extensions.skills import Skill, listing, skill_name


class SkillArguments(Arguments, frozen=True):
    name: str = ""
    arguments: str = ""
    query: str = ""

    @property
    def subject(self) -> str:
        return skill_name(self.name)


def skill_tools(offered: Callable[[], Sequence[Skill]], use: Callable[[Skill, str, Turn], str]) -> list[Tool[Any]]:
    async def skill(arguments: SkillArguments, turn: Turn) -> str:
        skills = {each.name: each for each in offered()}
        if not arguments.name:
            words = arguments.query.lower().split()
            fit = {name: sum(word in f"{name} {s.description}".lower() for word in words) for name, s in skills.items()}
            best = [skills[name] for name in sorted(fit, key=lambda name: -fit[name]) if fit[name] or not words]
            return listing(best[:20] if words else best, turn.room // 2) or "No skill matches."
        if arguments.subject not in skills:
            known = f"The skills are: {', '.join(skills)}." if skills else "There are no skills for you."
            raise ToolError(f"You have no skill named {arguments.name!r}. {known}")
        return use(skills[arguments.subject], arguments.arguments, turn)

    description = "Load a skill's instructions by `name`, with any `arguments` for it. Or find skills with a `query`."
    return [Tool("skill", description, SkillArguments, skill, "read")]
