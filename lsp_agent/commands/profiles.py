"""`/agents`: list the profiles, switch to one, or have the model write one."""

import json
import re
from functools import partial
from itertools import count

from msgspec import Struct

from lsp_agent.agent.agent import Agent
from lsp_agent.agent.dialogue import Dialogue
from lsp_agent.agent.forms import fill_in
from lsp_agent.agent.turn import Turn, inert
from lsp_agent.commands.host import CommandError, Host, Reply, require_idle
from lsp_agent.extensions.agent_files import own_agents_folder
from lsp_agent.extensions.profiles import short_description
from lsp_agent.system.files import write_file
from lsp_agent.text.document import displayable

_DRAFTING = """\
Write a profile for a coding agent. Answer only with JSON: {{"name": "two or three words, with hyphens", \
"description": "one line on when to use it", "prompt": "its instructions, in the second person, concrete and under \
300 words", "read_only": true if it never has to change a file}}.
The user describes it so: {description}"""


class _Draft(Struct):
    name: str
    description: str
    prompt: str
    read_only: bool = False


async def agents(host: Host, agent: Agent, argument: str) -> Reply:
    verb, _, description = argument.partition(" ")
    if verb == "new":
        if not description.strip():
            raise CommandError("Say what it is for, such as /agents new a reviewer of database migrations")
        return Reply("", chore=partial(_generate, host, description))
    services = host.services
    if argument:
        require_idle(agent)
        services.switch.profile(argument)
        return Reply(f"Profile: {argument}, with {services.settings.model} in {services.guard.mode} mode")
    (profiles, faults), current = services.profiles(), services.settings.agent
    lines = [
        f"- {name}{' (in use)' if name == current else ''}: {text} ({profiles.source(name)})"
        for name, text in profiles.descriptions.items()
    ]
    return Reply("\n".join([*lines, *(f"Left out: {fault}" for fault in faults)]))


def choices(host: Host) -> dict[str, str]:
    return host.services.profiles()[0].descriptions | {"new": "have the model write one"}


async def _generate(host: Host, description: str, turn: Turn, dialogue: Dialogue) -> str:
    await turn.screen(description)
    draft = await fill_in(_Draft, _DRAFTING.format(description=inert(description)), turn, dialogue)
    folder, taken = own_agents_folder(), {"new", *host.services.profiles()[0].descriptions}
    stem = "-".join(re.findall(r"[a-z0-9]+", draft.name.lower()))[:48] or "agent"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    name = next(name for name in names if name not in taken and not (folder / f"{name}.md").exists())
    fields = [f"name: {name}", f"description: {json.dumps(short_description(draft.description), ensure_ascii=False)}"]
    if draft.read_only:
        fields.append("mode: plan")
    lines = ["---", *fields, "---", "", draft.prompt.strip(), ""]
    write_file(path := folder / f"{name}.md", displayable("\n".join(lines)).encode())
    return f"Wrote the profile {name} to {path}. /agents {name} switches to it.\n\n{displayable(draft.prompt.strip())}"
