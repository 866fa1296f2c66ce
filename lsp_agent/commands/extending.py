"""/init, /skills and /reload, and the commands that skills become."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Protocol

from lsp_agent.agent.agent import Agent
from lsp_agent.agent.turn import Turn, inert
from lsp_agent.commands.host import Host, Reply, SlashCommand
from lsp_agent.extensions.reader import Fault
from lsp_agent.extensions.skills import Skill
from lsp_agent.text.phrases import clipped

_SUMMARY_LENGTH = 100
_INIT = """\
The user wants AGENTS.md in the workspace's root written, or improved if it is there. Every later session reads it.

Look before you write: the README, the build and CI files, the layout, a few typical sources and tests, and what other \
agents were told (CLAUDE.md, .cursorrules, .cursor/rules, .github/copilot-instructions.md).

Put in only what a capable newcomer would get wrong or be slow to find: the exact commands to build, lint and test, \
one test included; how the parts fit together; conventions that no tool enforces; traps. Leave out general advice, \
lists of files, and whatever you have not seen in the project. Aim for under 60 lines.

In an existing file, keep what its authors wrote, and correct only what the project contradicts. Do not repeat \
CLAUDE.md, which is loaded too. Words after /init say what to dwell on.\
"""


class SkillList(Protocol):
    @property
    def all(self) -> Mapping[str, Skill]: ...

    @property
    def faults(self) -> Sequence[Fault]: ...

    async def complaints(self) -> list[str]: ...


async def init(host: Host, agent: Agent, argument: str) -> Reply:
    return Reply("", message=expanded("init", argument, _INIT))


async def reload(host: Host, agent: Agent, argument: str) -> Reply:
    return Reply("\n".join(["Reloaded.", *await host.services.refresh()]))


async def skills(host: Host, agent: Agent, argument: str) -> Reply:
    found, workspace = host.services.skills, host.services.workspace
    complaints = await found.complaints()
    lines = [_entry(skill, workspace.name(skill.file.path)) for skill in found.all.values()]
    lines = lines or ["There are no skills. Write one in .agents/skills/NAME/SKILL.md."]
    return Reply("\n".join([*lines, *complaints]))


def commands_of(found: Iterable[Skill], invoke: Callable[[str, str, Turn], None]) -> dict[str, SlashCommand]:
    """`invoke` is given a skill's name, its arguments, and the turn that is to follow it."""

    async def run(skill: Skill, host: Host, agent: Agent, argument: str) -> Reply:
        message = expanded(_command_name(skill), argument, skill.prompt(argument))
        return Reply("", message=message, prepare=partial(invoke, skill.name, argument))

    return {_command_name(s): SlashCommand(_summary(s), partial(run, s)) for s in found if s.for_user}


def _entry(skill: Skill, file: str) -> str:
    if not skill.for_user:
        return f"{skill.name}: {_summary(skill)} ({file}; only for the model)"
    return f"/{_command_name(skill)}: {_summary(skill)} ({file}{'' if skill.for_model else '; only for you'})"


def _command_name(skill: Skill) -> str:
    from lsp_agent.commands.slash import is_reserved  # Its table names this module.

    return f"skill:{skill.name}" if is_reserved(skill.name) else skill.name


def _summary(skill: Skill) -> str:
    return f"{skill.hint} {clipped(skill.description, _SUMMARY_LENGTH)}".lstrip()


def expanded(name: str, argument: str, prompt: str) -> tuple[str, str]:
    """The conversation shows what the user typed, and the model gets what that stands for."""
    return f"/{name} {argument}".rstrip(), f"<context>\n{inert(prompt)}\n</context>"
