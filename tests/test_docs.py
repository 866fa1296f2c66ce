"""The reference pages say what the code does."""

import re
from typing import get_args

import msgspec

from lsp_agent.agent.events import Event, PatchProgress
from lsp_agent.commands.actions import ACTIONS
from lsp_agent.commands.slash import SLASH_COMMANDS
from lsp_agent.config.features import FEATURES
from lsp_agent.config.settings import Settings
from lsp_agent.protocol.commands import COMMANDS
from lsp_agent.protocol.methods import METHODS
from tests.rig.project import REPOSITORY


def table(page, heading):
    """The rows of the table under a heading, by their first cell."""
    section = (REPOSITORY / "docs" / page).read_text().partition(f"# {heading}\n")[2].partition("\n#")[0]
    rows = [
        [cell.strip() for cell in line.strip("|").split("|")] for line in section.splitlines() if line.startswith("| `")
    ]
    return {row[0].strip("`"): row[1:] for row in rows}


def names(cell):
    return re.findall(r"`([^`]+)`", cell)


def fields(message):
    declared = message.model_fields.values() if message else ()
    return [field.alias + ("" if field.is_required() else "?") for field in declared]


def test_the_methods():
    documented = {
        name: (kind, names(params), names(result))
        for name, (kind, params, result) in table("protocol.md", "Methods").items()
    }
    assert documented == {
        method.name: (method.kind, fields(method.params), fields(method.result)) for method in METHODS
    }


def test_the_events():
    assert {name: names(row[0]) for name, row in table("protocol.md", "Events").items()} == {
        event.__struct_config__.tag: list(event.__struct_encode_fields__)
        for event in get_args(Event)
        if event is not PatchProgress
    }


def test_the_commands_and_actions():
    assert tuple(table("protocol.md", "Commands")) == COMMANDS
    assert list(table("editors.md", "Code actions")) == list(ACTIONS)
    assert [name.split()[0] for name in table("usage.md", "Slash commands")] == [f"/{name}" for name in SLASH_COMMANDS]


def test_the_features():
    documented = {name: row[0] for name, row in table("usage.md", "Features").items()}
    assert documented == {name: flag.stage for name, flag in FEATURES.items()}


def test_the_settings_and_their_defaults():
    assert {name: row[0].strip("`") for name, row in table("settings.md", "Every setting").items()} == {
        name: "none" if value in (None, {}, []) else msgspec.json.encode(value).decode()
        for name, value in msgspec.to_builtins(Settings()).items()
    }
