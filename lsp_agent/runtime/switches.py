"""Switch the model, its effort, the profile or a feature, for every session until the process ends."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from lsp_agent.config.features import Feature
from lsp_agent.config.layers import FLAGS, Configuration
from lsp_agent.config.settings import Effort, Mode, Settings, SettingsError, stricter
from lsp_agent.extensions.profiles import DEFAULT, Profile
from lsp_agent.extensions.reader import Reader
from lsp_agent.models.providers import choose_endpoint, provider_of, with_key_kept_for, with_model
from lsp_agent.runtime.roles import find_profiles, settings_under

if TYPE_CHECKING:
    from lsp_agent.runtime.services import Services


class Choices(Struct):
    """What the user has switched. It outranks their settings, and outlasts a reload of them."""

    model: str | None = None
    effort: Effort | None = None
    features: dict[Feature, bool] = {}
    profile: str | None = None
    _first_provider: str | None = None

    def keep_provider(self, settings: Settings) -> None:
        """From now on, a key that names no provider is this one's."""
        self._first_provider = self._first_provider or provider_of(settings.model)

    def over(self, configuration: Configuration, reader: Reader) -> tuple[Configuration, Profile]:
        given = configuration.settings
        settings = with_key_kept_for(given, self._first_provider or provider_of(given.model))
        profile = _profile(self.profile or given.agent, configuration, reader)
        settings = replace(settings_under(profile, settings), agent=profile.name)
        settings = replace(settings, effort=self.effort or settings.effort, features=settings.features | self.features)
        model = self.model or (given.model if configuration.sources.get("model") == FLAGS else settings.model)
        return replace(configuration, settings=with_model(settings, model)), profile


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


def _profile(name: str, configuration: Configuration, reader: Reader) -> Profile:
    if name == DEFAULT and name not in configuration.settings.profiles:
        return Profile(name)
    profiles, faults = find_profiles(configuration, reader)
    try:
        return profiles.get(name)
    except SettingsError as error:
        raise SettingsError("\n".join([str(error), *(fault.describe(reader.workspace) for fault in faults)])) from None
