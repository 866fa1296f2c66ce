"""The agents that opencode keeps in JSON and Codex in TOML, each as the text of the agent file that it stands for."""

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

_OPENCODES_FIELDS = (
    *("description", "model", "temperature", "top_p", "steps", "maxSteps"),
    *("tools", "permission", "permissions", "disable", "disabled"),
)
# The limits of the first are among the rules. The others are opencode's own errands.
_NO_PROFILES = ("build", "title", "summary", "compaction")


def opencodes_agents(file: OpencodeFile) -> list[str]:
    return [name for name in file.agents if name not in _NO_PROFILES]


def opencodes_agent(file: OpencodeFile, name: str, reader: Reader) -> str:
    def included(match: re.Match[str]) -> str:
        return reader.read(canonical(file.path.parent / os.path.expanduser(match[1])), file.inside)

    values = table(file.agents, name)
    prompt = re.sub(r"\{file:([^{}\0]+)\}", included, str(values.get("prompt") or values.get("system") or ""), count=10)
    return _agent_file({"name": name} | {field: values.get(field) for field in _OPENCODES_FIELDS}, prompt)


def codexs_agent(path: Path, text: str) -> str:
    values = parse_settings(path, text.encode())
    fields = {field: values.get(field) for field in ("name", "description", "model")}
    fields["effort"] = values.get("model_reasoning_effort")
    fields["mode"] = "plan" if values.get("sandbox_mode") == "read-only" else None
    return _agent_file(fields, str(values.get("developer_instructions", "")))


def _agent_file(fields: Mapping[str, Any], prompt: str) -> str:
    """JSON is YAML."""
    given = {name: value for name, value in fields.items() if value is not None}
    lines = (f"{name}: {json.dumps(value, ensure_ascii=False, default=str)}" for name, value in given.items())
    return "\n".join(["---", *lines, "---", prompt])
