"""All in which one agent differs from another. The loop is the same."""

from collections.abc import Sequence

from msgspec import Struct

from lsp_agent.agent.prompt import SYSTEM_PROMPT
from lsp_agent.agent.toolbox import Toolbox
from lsp_agent.config.rules import RuleFile
from lsp_agent.config.settings import Settings


class Role(Struct, frozen=True):
    settings: Settings
    tools: Toolbox
    prompt: str = SYSTEM_PROMPT
    rules: Sequence[RuleFile] = ()
    """On top of the user's."""
