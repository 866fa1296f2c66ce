"""Check what is asked for, so that a mistake shows now and not in the night."""

import os
import time
from collections.abc import Mapping
from functools import reduce
from typing import Any

import msgspec

from lsp_agent.config.layers import Configuration
from lsp_agent.system.validation import InvalidError, validate
from lsp_agent.tasks.recurrence import Recurrence, ScheduleError
from lsp_agent.tasks.task import Brief, TaskError
from lsp_agent.text.document import displayable

# Where code is sent, and what shields it.
_CARRIED = ("model", "small_model", "base_url", "sandbox", "sandbox_hidden")


def read_brief(values: Mapping[str, Any]) -> Brief:
    given = {name: displayable(value) if isinstance(value, str) else value for name, value in values.items()}
    try:
        brief = validate({name: value for name, value in given.items() if value is not None}, Brief)
    except InvalidError as error:
        raise TaskError(f"{error}.") from None
    if not (brief.goal.strip() and brief.gate.strip()):
        raise TaskError("A task needs a goal, and a gate command that fails unless the goal is met.")
    return brief


def read_schedule(rule: str | None, zone: str | None, start: str | None) -> tuple[Recurrence | None, float]:
    """With the time at which it is first due. A plain task is due at once."""
    if rule is None and zone is None and start is None:
        return None, 0
    if rule is None or zone is None:
        raise ScheduleError("An automation needs both a schedule and a time zone, such as Europe/Berlin.")
    recurrence = Recurrence.read(rule, zone, start, now := time.time())
    return recurrence, recurrence.first_after(now // 60 * 60 - 1)  # An occurrence in this very minute counts.


def carried_settings(configuration: Configuration) -> dict[str, Any]:
    """Those of the environment or an editor that matter, as a runner under cron would have only the files."""
    values = msgspec.to_builtins(configuration.settings)
    carried: dict[str, Any] = {}
    for name, source in configuration.sources.items():
        *tables, key = name.split(".")
        if key in _CARRIED and not os.path.isabs(source):
            table = reduce(lambda outer, inner: outer.setdefault(inner, {}), tables, carried)
            table[key] = reduce(dict.__getitem__, tables, values)[key]
    if "base_url" in carried:
        carried["model"] = values["model"]  # The key of a provider that is chosen later must not go there.
    rules = (rule for file in configuration.rules if not os.path.isabs(file.source) for rule in file.rules)
    return carried | {"permissions": [rule for rule in rules if rule.action != "allow"]}
