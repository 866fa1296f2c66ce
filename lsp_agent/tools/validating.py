"""`validate`, for JSON, TOML and YAML."""

import asyncio
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from lsp_agent.agent.effects import Effects
from lsp_agent.agent.tool import Arguments, Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.system.processes import Processes
from lsp_agent.tools.whole_files import WholeFiles

_SECONDS = 20
_FORMS = {".json": "json", ".toml": "toml", ".yaml": "yaml", ".yml": "yaml"}
_SCRIPT = Path(__file__).with_name("validation_script.py")


class ValidateArguments(Arguments, frozen=True):
    file_path: str = ""
    content: Annotated[str, Meta(description="In place of a file")] | None = None
    format: Annotated[Literal["json", "toml", "yaml"], Meta(description="By default, from the name")] | None = None
    schema: Annotated[dict[str, Any], Meta(description="A JSON Schema")] | None = None
    schema_path: str = ""

    @property
    def subject(self) -> str:
        return self.file_path


def validating_tools(processes: Processes, effects: Callable[[Turn], Effects]) -> list[Tool[Any]]:
    async def validate(arguments: ValidateArguments, turn: Turn) -> str:
        async def read(name: str) -> str:
            try:
                return (await WholeFiles(effects(turn)).read(name)).decode("utf-8-sig")
            except UnicodeDecodeError as error:
                raise ToolError(f"{name} is not UTF-8, from byte {error.start}.") from None

        if bool(arguments.file_path) == (arguments.content is not None):
            raise ToolError("Give either file_path or content.")
        if arguments.schema is not None and arguments.schema_path:
            raise ToolError("Give either schema or schema_path.")
        if not (form := arguments.format or _form_of(arguments.file_path)):
            raise ToolError("Give the format: json, toml or yaml.")
        text = await read(arguments.file_path) if arguments.file_path else arguments.content
        inline = None if arguments.schema is None else json.dumps(arguments.schema)
        schema = await read(arguments.schema_path) if arguments.schema_path else inline
        given = {"text": text, "form": form, "schema": schema, "schema_form": _form_of(arguments.schema_path) or "json"}
        try:
            async with asyncio.timeout(_SECONDS):
                finished = await processes.run(
                    [sys.executable, "-P", _SCRIPT], _SCRIPT.parent, stdin=json.dumps(given).encode()
                )
        except TimeoutError:
            raise ToolError(f"Could not tell within {_SECONDS} s.") from None
        if finished.code:
            *_, why = finished.stderr.decode(errors="replace").strip().split("\n")
            raise ToolError(f"Could not tell: {why}")
        return str(json.loads(finished.stdout))

    description = "Check that a JSON, TOML or YAML file is well formed, and that it fits a JSON Schema if you give one."
    return [Tool("validate", description, ValidateArguments, validate, "read")]


def _form_of(name: str) -> str | None:
    return _FORMS.get(Path(name).suffix.lower())
