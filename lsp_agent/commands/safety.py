"""The slash commands for rules, hooks and trust."""

from collections.abc import Iterator, Sequence
from typing import get_args

from lsp_agent.agent.agent import Agent
from lsp_agent.commands.host import CommandError, Host, Reply
from lsp_agent.config.rules import RuleFile, parse_rule
from lsp_agent.config.settings import Decision
from lsp_agent.guard.questions import Origin


async def permissions(host: Host, agent: Agent, argument: str) -> Reply:
    guard, (verb, _, text) = host.services.guard, argument.partition(" ")
    if action := next((action for action in get_args(Decision) if action == verb), None):
        guard.amend([parse_rule(text, action)])
    elif verb == "forget":
        rule = parse_rule(text, "allow")
        if str(rule) not in map(str, guard.policy.files.rulebook.files[-1].rules):
            raise CommandError(f"{rule} is not a remembered rule. Any other is changed in its own file.")
        guard.amend([], [rule])
    elif verb:
        raise CommandError("/permissions takes allow, ask, deny or forget, and a rule such as bash(git status*).")
    sandbox = guard.policy.settings.sandbox if guard.sandbox_works else "cannot start"
    return Reply(
        "\n".join([f"Mode: {guard.mode}. Sandbox: {sandbox}.", *_rule_lines(guard.policy.files.rulebook.files)])
    )


def _rule_lines(files: Sequence[RuleFile]) -> Iterator[str]:
    by_source: dict[str, list[str]] = {}
    for file in files:
        for rule in file.rules:
            waits = " (waits for trust)" if rule.action == "allow" and not file.trusted else ""
            by_source.setdefault(file.source, []).append(f"  {rule.action} {rule}{waits}")
    for source, lines in by_source.items():
        yield from (f"{'Remembered in ' if source == files[-1].source else ''}{source}:", *lines)


async def hooks(host: Host, agent: Agent, argument: str) -> Reply:
    return Reply("\n".join(host.services.guarding.describe_hooks()) or "There are no hooks.")


async def trust(host: Host, agent: Agent, argument: str) -> Reply:
    services = host.services
    if services.configuration.trusted or await services.ask_to_trust(Origin(agent.session.id)):
        return Reply("This project is trusted. `lsp-agent trust --revoke` takes that back.")
    return Reply("This project is not trusted. `lsp-agent trust` asks in a terminal.")
