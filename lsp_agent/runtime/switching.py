"""Switch the model, its effort, the profile or a feature, for every session until the process ends."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from lsp_agent.config.features import Feature
from lsp_agent.config.layers import Configuration
from lsp_agent.config.settings import Effort, Mode, stricter
from lsp_agent.models.providers import choose_endpoint, with_model
from lsp_agent.runtime.choices import Choices

if TYPE_CHECKING:
    from lsp_agent.runtime.services import Services


class Switches:
    def __init__(self, services: "Services", choices: Choices, load: Callable[[], Configuration]) -> None:
        self._services, self._choices, self._load = services, choices, load
        self._mode_before_profile: Mode | None = None

    def model(self, name: str) -> None:
        choose_endpoint(with_model(self._services.settings, name))
        self._choices.model = name
        self._apply()

    def effort(self, effort: Effort | None) -> None:
        self._choices.effort = effort
        self._apply()

    def feature(self, feature: Feature, on: bool) -> None:
        self._choices.features[feature] = on
        self._apply()

    def profile(self, name: str) -> None:
        """A profile's mode lasts until the user switches the one or the other."""
        services, mode = self._services, self._services.guard.mode
        limit = services.profiles()[0].get(name).values.mode
        if mode == services.profile.values.mode:
            mode = self._mode_before_profile or self._load().settings.mode
        self._choices.profile, self._mode_before_profile = name, mode
        self._apply()
        services.guard.mode = stricter(mode, limit)

    def _apply(self) -> None:
        self._choices.keep_provider(self._services.settings)
        self._services.reload()
