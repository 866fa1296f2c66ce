"""The agents and commands that opencode keeps in JSON and Codex in TOML, as the Markdown files that they stand for."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lsp_agent.config.files import parse_settings, table
from lsp_agent.config.opencode import OpencodeFile
from lsp_agent.extensions.reader import Reader
from lsp_agent.system.paths import canonical
from lsp_agent.workspace.files import FileError

_MOST_INCLUDED = 10
_OPENCODES_FIELDS = (
    *("description", "model", "temperature", "top_p", "steps", "maxSteps"),
    *("tools", "permission", "permissions", "disable", "disabled"),
)
# The limits of the first are among the rules. The others are opencode's own errands.
_NO_PROFILES = ("build", "title", "summary", "compaction")


def opencodes_agents(file: OpencodeFile) -> list[str]:
    return [name for name in file.agents if name not in _NO_PROFILES]


def opencodes_agent(file: OpencodeFile, name: str, reader: Reader) -> str:
    values = table(file.agents, name)
    prompt = _with_files(values.get("prompt") or values.get("system"), file, reader)
    return _markdown({"name": name} | {field: values.get(field) for field in _OPENCODES_FIELDS}, prompt)


def opencodes_command(file: OpencodeFile, name: str, reader: Reader) -> str:
    values = table(file.commands, name)
    fields = {field: values.get(field) for field in ("description", "agent")}
    fields["model"] = None if file.inside else values.get("model")
    return _markdown(fields, _with_files(values.get("template"), file, reader))


def codexs_agent(path: Path, text: str) -> str:
    values = parse_settings(path, text.encode())
    fields = {field: values.get(field) for field in ("name", "description", "model")}
    fields["effort"] = values.get("model_reasoning_effort")
    fields["mode"] = "plan" if values.get("sandbox_mode") == "read-only" else None
    return _markdown(fields, str(values.get("developer_instructions", "")))


def _with_files(text: object, file: OpencodeFile, reader: Reader) -> str:
    def included(match: re.Match[str]) -> str:
        path = canonical(file.path.parent / os.path.expanduser(match[1]))
        if not reader.exists(path):
            raise FileError(f"{match[0]} names no file.")
        return reader.read(path, file.inside)

    return re.sub(r"\{file:([^{}\0]+)\}", included, str(text or ""), count=_MOST_INCLUDED)


def _markdown(fields: Mapping[str, Any], body: str) -> str:
    """JSON is YAML."""
    given = {name: value for name, value in fields.items() if value is not None}
    lines = (f"{name}: {json.dumps(value, ensure_ascii=False, default=str)}" for name, value in given.items())
    return "\n".join(["---", *lines, "---", body])
