"""Choose between the full chat and plain lines."""

import os
import sys

from lsp_agent.config.settings import Settings
from lsp_agent.terminal.chat.link import Viewer
from lsp_agent.terminal.headless import Job


def is_interactive(job: Job) -> bool:
    capable = sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    return capable and job.output_format == "text"


def choose_viewer(job: Job, settings: Settings, *, attached: bool = False) -> Viewer:
    if is_interactive(job):
        from lsp_agent.terminal.chat.interactive import Interactive

        return Interactive(job, vi_mode=settings.vi_mode, attached=attached)
    from lsp_agent.terminal.chat.piped import Piped

    return Piped(job)
