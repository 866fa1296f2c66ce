"""Give a profile its role: the settings, prompt, tools and rules that it works with."""

from collections.abc import Callable

from msgspec.structs import replace

from lsp_agent.agent.prompt import SUB_AGENT_PROMPT, SYSTEM_PROMPT
from lsp_agent.agent.role import Role
from lsp_agent.config.features import tools_switched_off
from lsp_agent.config.layers import Configuration
from lsp_agent.config.settings import Settings, stricter
from lsp_agent.extensions.profiles import Profile, Profiles
from lsp_agent.extensions.reader import Fault, Reader
from lsp_agent.models.providers import with_model
from lsp_agent.runtime.tooling import Tooling

# These concern the user, or the conversation with them.
_NOT_FOR_SUB_AGENTS = {
    *("task", "add_task", "question", "enter_plan_mode", "exit_plan_mode"),
    *("revert_turn", "remember", "goal", "artifact"),
}


def find_profiles(configuration: Configuration, reader: Reader) -> tuple[Profiles, list[Fault]]:
    """As they are now, with what is wrong with the files that are left out."""
    from lsp_agent.extensions.agent_files import read_agent_files

    files, faults = read_agent_files(reader, configuration.settings)
    return Profiles(configuration, files), faults


def settings_under(profile: Profile, settings: Settings) -> Settings:
    own = profile.values
    given = {name: value for name in ("effort", "temperature", "top_p") if (value := getattr(own, name)) is not None}
    return replace(
        with_model(settings, own.model or settings.model),
        mode=stricter(settings.mode, own.mode),
        max_steps=min(settings.max_steps, own.max_steps or settings.max_steps),
        **given,
    )


def role_of(profile: Profile, settings: Settings, tooling: Tooling) -> Role:
    off = tools_switched_off(settings.features) | (set() if settings.subagents else {"task"})
    tools = tooling.toolbox(lambda name: name not in off and profile.admits(name))
    return Role(settings, tools, _prompt(profile), profile.rules)


def sub_agents_role(profile: Profile, settings: Settings, tooling: Tooling, parent_has: Callable[[str], bool]) -> Role:
    tools = tooling.toolbox(lambda name: name not in _NOT_FOR_SUB_AGENTS and parent_has(name) and profile.admits(name))
    return Role(settings_under(profile, settings), tools, _prompt(profile, SUB_AGENT_PROMPT), profile.rules)


def _prompt(profile: Profile, *more: str) -> str:
    return "\n\n".join(filter(None, [SYSTEM_PROMPT, profile.values.prompt, *more]))
