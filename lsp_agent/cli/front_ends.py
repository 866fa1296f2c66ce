"""Which front end the arguments ask for, and what it is given."""

import argparse
import os
import sys
from collections.abc import Coroutine
from typing import Any

from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.paths import canonical


def front_end(options: argparse.Namespace) -> Coroutine[Any, Any, int]:
    if options.command == "serve":
        from lsp_agent.lsp.lifecycle import serve

        return serve() if options.listen is False else serve(listen=True, port=options.listen)
    if options.command == "acp" and not options.setup:
        from lsp_agent.acp.lifecycle import serve_acp

        return serve_acp()
    if options.command == "acp" or (options.command == "setup" and not options.what):
        from lsp_agent.terminal.setup import run_setup

        return run_setup(options.model)
    if options.command == "setup" and options.what == "mcp":
        from lsp_agent.terminal.mcp_import import run_setup_mcp

        return run_setup_mcp(yes=options.yes)
    if options.command == "setup":
        from lsp_agent.terminal.helix import run_setup_helix

        return run_setup_helix(yes=options.yes)
    if options.command == "completion":
        from lsp_agent.cli.completion import run_completion

        return run_completion(options.shell)
    if options.command == "tasks":
        from lsp_agent.cli.tasks import parse_tasks

        parse_tasks(options.words, options)
    root = canonical(os.path.expanduser(options.cwd))
    if not os.path.isdir(root):
        raise ExplainedError(f"--cwd: {options.cwd} is not a folder.")
    if options.command == "attach":
        from lsp_agent.terminal.chat.attached import run_attach

        return run_attach(root, options.address, options.print)
    if options.command == "check":
        from lsp_agent.terminal.check import run_check

        return run_check(root, options.paths, options.timeout or 300)
    if options.command == "fix":
        from lsp_agent.terminal.fix import run_fix

        return run_fix(
            root,
            options.paths,
            {"model": options.model} if options.model else {},
            write=not options.diff,
            as_json=options.output_format != "text",
            max_cost=options.fix_cost,
            timeout=options.timeout or 300,
        )
    if options.command == "doctor":
        from lsp_agent.terminal.doctor import run_doctor

        return run_doctor(root)
    if options.command == "servers":
        from lsp_agent.terminal.servers import run_install, run_servers

        return run_install(root, options.language) if options.action else run_servers(root)
    if options.command == "trust":
        from lsp_agent.terminal.trust import run_trust

        return run_trust(root, yes=options.yes, revoke=options.revoke)
    if options.command == "sessions":
        from lsp_agent.terminal.sessions import run_sessions

        return run_sessions(root, options)
    if options.command == "undo":
        from lsp_agent.terminal.undo import run_undo

        return run_undo(root, options.turn, options.session, action=options.action or "undo")
    if options.command == "tasks":
        from lsp_agent.terminal.tasks import run_tasks

        return run_tasks(root, options, _flags(options))
    from lsp_agent.system.http import read_certificates

    read_certificates()
    from lsp_agent.terminal.headless import Job, run_headless

    prompt = sys.stdin.read() if options.prompt == "-" else options.prompt
    job = Job(
        root=root,
        flags=_flags(options),
        resume=options.resume,
        latest=options.latest,
        output_format=options.output_format,
        thinking=options.thinking,
        verbose=options.verbose,
        timeout=options.timeout,
    )
    if prompt is None:
        from lsp_agent.terminal.chat.local import run_chat

        return run_chat(job)
    return run_headless(job, prompt)


def _flags(options: argparse.Namespace) -> dict[str, Any]:
    from lsp_agent.config.rules import parse_rule

    names = ("model", "mode", "sandbox", "max_steps", "max_cost", "context_budget", "agent", "subagents")
    flags = {name: value for name in names if (value := getattr(options, name)) is not None}
    return flags | {"permissions": [parse_rule(text, "allow") for text in options.allow]}
