"""The table of slash commands. One is answered at once, unless it returns a message for the model or a chore."""

import re

from lsp_agent.agent.agent import Agent
from lsp_agent.commands import (
    batching,
    code_review,
    committing,
    context,
    diff,
    extending,
    fixing,
    mcp,
    memories,
    profiles,
    reviewing,
    safety,
    seeking,
    sessions,
    status,
    switching,
    undoing,
)
from lsp_agent.commands.host import CommandError, Host, Reply, SlashCommand, require_idle
from lsp_agent.config.settings import MODES

# A path such as /etc/hosts begins a message, not a command.
_COMMAND = re.compile(r"/([^\W_A-Z][\w:-]*)(?:\s+(.*))?", re.DOTALL)


async def _help(host: Host, agent: Agent, argument: str) -> Reply:
    return Reply("\n".join(f"/{name}: {command.summary}" for name, command in host.services.commands.items()))


SLASH_COMMANDS = {
    "help": SlashCommand("list these commands", _help),
    "status": SlashCommand("show the session, model, mode and language servers", status.status),
    "servers": SlashCommand("show each language server's root and state", status.servers),
    "doctor": SlashCommand("show each setting and its source, and what is missing", status.doctor),
    "cost": SlashCommand("show the tokens and cost of this session and its last turn", status.cost),
    "mode": SlashCommand(
        f"show the mode, or switch it: {', '.join(MODES)}", switching.mode, lambda _: dict.fromkeys(map(str, MODES), "")
    ),
    "plan": SlashCommand("switch to plan mode and send what you add; alone, show the plan", switching.plan),
    "model": SlashCommand("show the model, or switch it", switching.model, switching.models),
    "agents": SlashCommand(
        "list the profiles, or switch to one; new DESCRIPTION writes one", profiles.agents, profiles.choices
    ),
    "review": SlashCommand("have a sub-agent review the working tree, a commit or a branch", code_review.review),
    "batch": SlashCommand("give each row of a CSV file, or each file of a glob, to a sub-agent", batching.batch),
    "experimental": SlashCommand(
        "list the features that are not yet stable, or switch one",
        switching.experimental,
        lambda _: switching.FEATURE_CHOICES,
    ),
    "seek": SlashCommand("split a broad question among sub-agents: more thorough, and no faster", seeking.seek),
    "thinking": SlashCommand(
        "show or hide the model's reasoning, or set its effort",
        switching.thinking,
        lambda _: switching.THINKING_CHOICES,
    ),
    "clear": SlashCommand("start a new session", sessions.clear),
    "exit": SlashCommand("end this session, and leave the terminal chat", sessions.leave),
    "sessions": SlashCommand("list this folder's latest sessions, or those with some words", sessions.sessions),
    "resume": SlashCommand("go on with the last session, or a listed one", sessions.resume, sessions.latest),
    "title": SlashCommand("show the session's title, or set it", sessions.title),
    "fork": SlashCommand("go on in a copy of this session", sessions.fork),
    "export": SlashCommand("write this session to a Markdown or JSON file", sessions.export),
    "context": SlashCommand("show what fills the model's context", context.context),
    "compact": SlashCommand("have the model sum the conversation up, dwelling on what you add", context.compact),
    "snip": SlashCommand("cut the tool results before the last 3 steps, or the last N", context.snip),
    "goal": SlashCommand("show the session's standing goal, or set it; met ends it", context.goal),
    "memories": SlashCommand(
        "list what is remembered; add, edit or forget it", memories.memories, lambda _: memories.VERBS
    ),
    "init": SlashCommand("have the model write AGENTS.md for this project, or improve it", extending.init),
    "skills": SlashCommand("list the skills and custom commands, and their faults", extending.skills),
    "mcp": SlashCommand("show the MCP servers; tools, restart, login or logout NAME acts on one", mcp.mcp, mcp.choices),
    "reload": SlashCommand("load the settings, plugins, skills and instructions again", extending.reload),
    "fix": SlashCommand("make verified fixes in the project, or in some files and folders", fixing.fix),
    "changes": SlashCommand("list the hunks that wait for review", reviewing.changes),
    "accept": SlashCommand("accept all hunks, or those of FILE or FILE:LINE", reviewing.accept),
    "reject": SlashCommand("take back all hunks, or those of FILE or FILE:LINE", reviewing.reject),
    "comment": SlashCommand("tell the model something about the hunks of FILE or FILE:LINE", reviewing.comment),
    "commit": SlashCommand("commit what is staged, or else all changes; a hint guides the message", committing.commit),
    "diff": SlashCommand("show what this session changed, or a numbered turn", diff.diff),
    "undo": SlashCommand("undo the last turn's changes, or a numbered turn's; --rewind forgets it too", undoing.undo),
    "redo": SlashCommand("take back an undo", undoing.redo),
    "turns": SlashCommand("list this session's turns and the files that each changed", undoing.turns),
    "permissions": SlashCommand("list the rules; allow, ask, deny or forget RULE amends them", safety.permissions),
    "hooks": SlashCommand("list the hooks and where each comes from", safety.hooks),
    "trust": SlashCommand("show what this project wants to run, and ask whether it may", safety.trust),
}


def is_reserved(name: str) -> bool:
    """Many people have a /commit of their own. Those that control the agent cannot be replaced."""
    return name in SLASH_COMMANDS and name not in ("commit", "fix", "init", "review")


def is_slash_command(text: str) -> bool:
    return bool(_COMMAND.fullmatch(text.rstrip()))


async def run_slash_command(host: Host, agent: Agent, text: str) -> Reply | None:
    """None if the text is a message for the model."""
    if not (match := _COMMAND.fullmatch(text.rstrip())):
        return None
    name, argument = match[1], match[2] or ""
    commands = SLASH_COMMANDS if is_reserved(name) else host.services.commands  # Those mean reading every skill.
    if name in commands:
        reply = await commands[name].run(host, agent, argument)
    elif name.startswith("mcp__"):  # A server that has never run has not listed its prompts.
        reply = await mcp.use_prompt(name, host, agent, argument)
    else:
        raise CommandError(f"There is no command /{name}. {_why_missing(host, name)}")
    if reply.chore:
        require_idle(agent)
    return reply


def _why_missing(host: Host, name: str) -> str:
    for fault in host.services.skills.faults:
        if fault.fatal and name in (fault.path.stem, fault.path.parent.name):
            return fault.describe(host.services.workspace)
    return "/help lists them. To send this as a message, start it with a space."
