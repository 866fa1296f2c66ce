"""`lsp-agent check`: the language servers' errors and warnings, with no model."""

from collections.abc import Sequence
from pathlib import Path

from lsp_agent.config.layers import load_configuration
from lsp_agent.language.survey import survey
from lsp_agent.runtime.project import Project
from lsp_agent.terminal.output import say, warn
from lsp_agent.text.phrases import count
from lsp_agent.workspace.files import Workspace


async def run_check(root: Path, names: Sequence[str], timeout: float) -> int:
    configuration = load_configuration(root)
    for warning in configuration.warnings:
        warn(f"lsp-agent: {warning}")
    workspace = Workspace(root)
    paths = [workspace.resolve(name) for name in names or ["."]]
    async with Project(workspace) as project:
        await project.configure(configuration.settings)
        found = await survey(project.pool, project.search, paths, timeout)
    if found.diagnostics:
        say("\n".join(item.describe(workspace.name(item.path)) for item in found.diagnostics))
    errors = sum(item.is_error for item in found.diagnostics)
    for reason in found.unavailable:
        warn(f"lsp-agent: not checked: {reason}")
    if found.diagnostics or not found.unavailable:
        warnings = count(len(found.diagnostics) - errors, "warning")
        warn(f"{count(errors, 'error')} and {warnings} in {count(found.files, 'file')}.")
    return 1 if errors else 2 if found.unavailable else 0
