"""The built-in tools: those of the prompt, and a table of the deferred ones."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from lsp_agent.agent.tool import Tool
from lsp_agent.agent.toolbox import Shelf, Shelves, Toolbox, Tools
from lsp_agent.system.paths import state_folder
from lsp_agent.tools.deferred import deferring_tools
from lsp_agent.tools.editing import editing_tools
from lsp_agent.tools.navigation import Navigator, navigation_tools
from lsp_agent.tools.reading import reading_tools
from lsp_agent.tools.searching import searching_tools
from lsp_agent.tools.shell import shell_tools

if TYPE_CHECKING:
    from lsp_agent.runtime.services import Services

Made = Sequence[Tool[Any]]


def _todo(services: "Services") -> Made:
    from lsp_agent.tools.todo import todo_tools

    return todo_tools()


def _project_map(services: "Services") -> Made:
    from lsp_agent.tools.project_map import project_map_tools

    return project_map_tools(services.pool, services.project.search, services.project.scan)


def _consulting(services: "Services") -> Made:
    from lsp_agent.tools.consulting import consulting_tools

    return consulting_tools(services.guard, services.project.workspace)


def _reverting(services: "Services") -> Made:
    from lsp_agent.tools.reverting import reverting_tools

    return reverting_tools(services.undo)


def _context(services: "Services") -> Made:
    from lsp_agent.tools.context import context_tools

    return context_tools()


def _remembering(services: "Services") -> Made:
    from lsp_agent.tools.remembering import remembering_tools

    return remembering_tools(services.memories, lambda: services.settings)


def _web_fetch(services: "Services") -> Made:
    from lsp_agent.tools.web.fetching import fetching_tools

    return fetching_tools(services.http, state_folder() / "pages")


def _web_search(services: "Services") -> Made:
    from lsp_agent.tools.web.searching import web_search_tools

    return web_search_tools(services.http, lambda: services.settings)


def _delegating(services: "Services") -> Made:
    from lsp_agent.tools.delegating import delegating_tools

    return delegating_tools(services.crew)


def _scheduling(services: "Services") -> Made:
    from lsp_agent.tasks.store import Tasks
    from lsp_agent.tools.scheduling import scheduling_tools

    return scheduling_tools(Tasks(services.database), services.project.workspace.root, lambda: services.configuration)


def _jobs(services: "Services") -> Made:
    from lsp_agent.tools.jobs import job_tools

    return job_tools(services.launcher, services.carrying, services.jobs)


def _testing(services: "Services") -> Made:
    from lsp_agent.tools.testing.running import Tester, testing_tools

    return testing_tools(Tester(services.launcher, services.carrying, services.project.workspace, services.annotations))


def _git(services: "Services") -> Made:
    from lsp_agent.tools.git.looking import git_tools

    return git_tools(services.launcher)


def _github(services: "Services") -> Made:
    from lsp_agent.tools.git.github import github_tools

    return github_tools(services.launcher)


def _repl(services: "Services") -> Made:
    from lsp_agent.tools.repl.tool import repl_tools

    return repl_tools(services)


def _validating(services: "Services") -> Made:
    from lsp_agent.tools.validating import validating_tools

    return validating_tools(services.project.processes, services.effects)


def _drawing(services: "Services") -> Made:
    from lsp_agent.tools.drawing import drawing_tools

    return drawing_tools(services.http, lambda: services.settings, services.effects)


def _artifacts(services: "Services") -> Made:
    from lsp_agent.tools.artifacts import artifact_tools

    return artifact_tools(services.effects, services.show_file)


_SHELVES: dict[tuple[str, ...], Callable[["Services"], Made]] = {
    ("start_job", "write_job", "read_job", "stop_job"): _jobs,
    ("run_tests",): _testing,
    ("git",): _git,
    ("github",): _github,
    ("todo",): _todo,
    ("project_map",): _project_map,
    ("question", "enter_plan_mode", "exit_plan_mode"): _consulting,
    ("revert_turn",): _reverting,
    ("recall", "compact", "goal"): _context,
    ("remember",): _remembering,
    ("list_tasks", "add_task"): _scheduling,
    ("web_fetch",): _web_fetch,
    ("web_search",): _web_search,
    ("task",): _delegating,
    ("repl",): _repl,
    ("validate",): _validating,
    ("generate_image",): _drawing,
    ("artifact",): _artifacts,
}


class Tooling:
    """The tools of one workspace, of which each profile gets its share."""

    def __init__(self, services: "Services", added: Sequence[Tools]) -> None:
        project, workspace = services.project, services.project.workspace
        navigator = Navigator(project.pool, project.search, project.scan)
        self._prompted = [
            *reading_tools(workspace, services.spill, navigator.outline),
            *editing_tools(workspace),
            *searching_tools(workspace, project.search),
            *shell_tools(services.launcher, services.carrying, lambda: services.jobs),
            *navigation_tools(navigator),
        ]
        shelves = (Shelf(names, partial(make, services)) for names, make in _SHELVES.items())
        self._built_in, self._added = Shelves(list(shelves)), added

    def toolbox(self, admits: Callable[[str], bool] = lambda name: True) -> Toolbox:
        deferred = Shelves([self._built_in, *self._added], admits)
        reaching = deferring_tools(deferred, [*filter(admits, self._built_in)], self._added)
        return Toolbox([*(tool for tool in self._prompted if admits(tool.name)), *reaching], deferred)
