"""A skill that the user calls by name may choose the profile and the model for its turn."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from lsp_agent.agent.events import Notice
from lsp_agent.agent.turn import Turn, in_context, note
from lsp_agent.config.rules import CLAUDES_PROFILES, RuleFile
from lsp_agent.config.settings import Rule, Settings, SettingsError, stricter
from lsp_agent.extensions.model_names import model_meant
from lsp_agent.models.providers import choose_endpoint, with_model
from lsp_agent.system.errors import ExplainedError

if TYPE_CHECKING:
    from lsp_agent.extensions.profiles import Profiles
    from lsp_agent.extensions.skills import Skill

_ACTING = ("edit", "bash")


def adopt_profile(skill: "Skill", turn: Turn, profiles: "Profiles") -> None:
    """Its profile's prompt and limits. The conversation keeps its tools, so those that it lacks are denied."""
    try:
        profile = profiles.get(CLAUDES_PROFILES.get(skill.profile, skill.profile))
    except SettingsError as error:
        turn.emit(Notice(f"/{skill.name} runs under the usual profile. {error}"))
        return
    if profile.values.mode:
        turn.remit.ceiling = stricter(profile.values.mode, turn.remit.ceiling)
    denials = [Rule(tool=tool, action="deny") for tool in _ACTING if not profile.admits(tool)]
    for file in (*profile.rules, RuleFile(f"profile {profile.name}", denials)):
        turn.remit.add(replace(file, trusted=False))
    if profile.values.prompt:
        turn.add(note(in_context(f"For /{skill.name} only:", profile.values.prompt)))


def adopt_model(skill: "Skill", turn: Turn, settings: Settings) -> None:
    if model := model_meant(skill.model, settings, any_provider=True):
        try:
            problem = choose_endpoint(with_model(settings, model)).key_problem
        except ExplainedError as error:
            problem = str(error)
        if problem:
            turn.emit(Notice(f"/{skill.name} runs on the usual model. {problem}"))
        else:
            turn.model = model
