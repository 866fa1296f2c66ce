"""What a status bar shows: the model, the mode, what has been spent, and what stands in the way."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from lsp_agent.agent.agent import Agent
from lsp_agent.config.settings import SettingsError
from lsp_agent.models.messages import Usage
from lsp_agent.models.providers import choose_endpoint, models_on_offer
from lsp_agent.models.windows import known_window
from lsp_agent.protocol.messages import ServerState, Spending, StatusResult
from lsp_agent.runtime.services import Services


def status_of(services: Services, agent: Agent | None, uri_of: Callable[[Path], str] = Path.as_uri) -> StatusResult:
    try:
        endpoint = choose_endpoint(services.settings)
        problem = endpoint.key_problem
    except SettingsError as error:
        endpoint, problem = None, str(error)
    return StatusResult(
        model=services.settings.model,
        models=models_on_offer(services.settings),
        mode=services.guard.mode,
        profile=services.profile.name,
        session_id=agent.session.id if agent else None,
        turn_id=agent.turn.id if agent and agent.turn else None,
        usage=Spending(**msgspec.structs.asdict(agent.session.usage if agent else Usage())),
        context_tokens=agent.session.view.tokens if agent else 0,
        context_window=known_window(endpoint) if endpoint else None,
        problem=problem,
        key_variable=endpoint.row.key_variable if endpoint else None,
        servers=[
            ServerState(
                name=server.spec.name,
                root=uri_of(server.launch.root),
                state=server.state,
                failure=server.failure,
            )
            for server in services.pool.servers
        ],
    )
