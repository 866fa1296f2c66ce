"""`lsp-agent doctor`."""

from functools import partial
from pathlib import Path

from lsp_agent.config.layers import load_configuration
from lsp_agent.runtime.doctor import Examination
from lsp_agent.terminal.output import say


async def run_doctor(root: Path) -> int:
    examination = Examination(root, partial(load_configuration, root))
    async for section in examination.sections():
        say(f"{section}\n")
    return 1 if examination.problems else 0
