"""What the user has switched since the start. It outranks their settings, and outlasts a reload of them."""

from msgspec import Struct
from msgspec.structs import replace

from lsp_agent.config.features import Feature
from lsp_agent.config.layers import FLAGS, Configuration
from lsp_agent.config.settings import Effort, Settings, SettingsError
from lsp_agent.extensions.profiles import DEFAULT, Profile
from lsp_agent.extensions.reader import Reader
from lsp_agent.models.providers import provider_of, with_key_kept_for, with_model
from lsp_agent.runtime.casting import find_profiles, settings_under


class Choices(Struct):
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


def _profile(name: str, configuration: Configuration, reader: Reader) -> Profile:
    if name == DEFAULT and name not in configuration.settings.profiles:
        return Profile(name)
    profiles, faults = find_profiles(configuration, reader)
    try:
        return profiles.get(name)
    except SettingsError as error:
        raise SettingsError("\n".join([str(error), *(fault.describe(reader.workspace) for fault in faults)])) from None
