"""The features that are not yet stable. One that becomes so leaves the table."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

Feature = Literal["repl", "artifacts", "images", "tasks_from_chat"]


class Flag(NamedTuple):
    stage: Literal["experimental", "beta"]
    """A beta feature is on unless it is switched off."""
    summary: str
    tools: tuple[str, ...]


FEATURES: dict[Feature, Flag] = {
    "repl": Flag("beta", "sandboxed Python that can query a model", ("repl",)),
    "artifacts": Flag("beta", "show a result in the editor", ("artifact",)),
    "tasks_from_chat": Flag("beta", "let the model list and propose durable tasks", ("list_tasks", "add_task")),
    "images": Flag("experimental", "generate images with image_model", ("generate_image",)),
}


def is_on(feature: Feature, switches: Mapping[Feature, bool]) -> bool:
    return switches.get(feature, FEATURES[feature].stage == "beta")


def tools_switched_off(switches: Mapping[Feature, bool]) -> set[str]:
    return {tool for feature, flag in FEATURES.items() if not is_on(feature, switches) for tool in flag.tools}
