"""What a status bar shows: the model, the mode, what has been spent, and what stands in the way."""

import msgspec

from lsp_agent.agent.agent import Agent
from lsp_agent.config.settings import SettingsError
from lsp_agent.lsp.editor import EditorLink
from lsp_agent.models.messages import AssistantMessage, Usage
from lsp_agent.models.providers import PROVIDERS, choose_endpoint, models_beside
from lsp_agent.protocol.messages import ServerState, Spending, StatusResult
from lsp_agent.runtime.services import Services


def status_of(editor: EditorLink, services: Services, agent: Agent | None) -> StatusResult:
    try:
        endpoint = choose_endpoint(services.settings)
        problem = endpoint.key_problem
    except SettingsError as error:
        endpoint, problem = None, str(error)
    said = reversed(agent.session.messages) if agent else ()
    last = next((message.usage for message in said if isinstance(message, AssistantMessage)), Usage())
    return StatusResult(
        model=services.settings.model,
        models=models_beside(services.settings.model),
        mode=services.guard.mode,
        session_id=agent.session.id if agent else None,
        turn_id=agent.turn.id if agent and agent.turn else None,
        usage=Spending(**msgspec.structs.asdict(agent.session.usage if agent else Usage())),
        context_tokens=last.input + last.output,
        context_window=PROVIDERS[endpoint.provider].context_window if endpoint else None,
        problem=problem,
        key_variable=PROVIDERS[endpoint.provider].key_variable if endpoint else None,
        servers=[
            ServerState(
                name=server.spec.name,
                root=editor.uri_of(server.launch.root),
                state=server.state,
                failure=server.failure,
            )
            for server in services.pool.servers
        ],
    )
