"""Which front end the arguments ask for, and what it is given."""

import argparse
import os
import sys
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.paths import canonical

Running = Coroutine[Any, Any, int]
"""It ends with the exit code."""

_CHECK_SECONDS = 300


def front_end(options: argparse.Namespace) -> Running:
    match options.command:
        case None:
            return _conversation(_root(options), options)
        case "serve":
            from lsp_agent.lsp.lifecycle import serve

            return serve() if options.listen is False else serve(listen=True, port=options.listen)
        case "acp" if not options.setup:
            from lsp_agent.acp.lifecycle import serve_acp

            return serve_acp()
        case "acp" | "setup":
            return _setup(options)
        case "completion":
            from lsp_agent.cli.completion import run_completion

            return run_completion(options.shell)
        case "tasks":
            from lsp_agent.cli.tasks import parse_tasks
            from lsp_agent.terminal.tasks import run_tasks

            parse_tasks(options.words, options)
            return run_tasks(_root(options), options, _flags(options))
    return _on_project(_root(options), options)


def _conversation(root: Path, options: argparse.Namespace) -> Running:
    from lsp_agent.system.http import read_certificates

    read_certificates()
    from lsp_agent.terminal.headless import Job, run_headless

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
    if options.prompt is None:
        from lsp_agent.terminal.chat.local import run_chat

        return run_chat(job)
    return run_headless(job, sys.stdin.read() if options.prompt == "-" else options.prompt)


def _setup(options: argparse.Namespace) -> Running:
    match vars(options).get("what"):
        case "mcp":
            from lsp_agent.terminal.mcp_import import run_setup_mcp

            return run_setup_mcp(yes=options.yes)
        case "helix":
            from lsp_agent.terminal.helix import run_setup_helix

            return run_setup_helix(yes=options.yes)
    from lsp_agent.terminal.setup import run_setup

    return run_setup(options.model)


def _on_project(root: Path, options: argparse.Namespace) -> Running:
    match options.command:
        case "attach":
            from lsp_agent.terminal.chat.attached import run_attach

            return run_attach(root, options.address, options.print)
        case "check":
            from lsp_agent.terminal.check import run_check

            return run_check(root, options.paths, options.timeout or _CHECK_SECONDS)
        case "fix":
            from lsp_agent.terminal.fix import run_fix

            return run_fix(
                root,
                options.paths,
                {"model": options.model} if options.model else {},
                write=not options.diff,
                as_json=options.output_format != "text",
                max_cost=options.fix_cost,
                timeout=options.timeout or _CHECK_SECONDS,
            )
        case "doctor":
            from lsp_agent.terminal.doctor import run_doctor

            return run_doctor(root)
        case "servers":
            from lsp_agent.terminal.servers import run_install, run_servers

            return run_install(root, options.language) if options.action else run_servers(root)
        case "trust":
            from lsp_agent.terminal.trust import run_trust

            return run_trust(root, yes=options.yes, revoke=options.revoke)
        case "sessions":
            from lsp_agent.terminal.sessions import run_sessions

            return run_sessions(root, options)
        case "undo":
            from lsp_agent.terminal.undo import run_undo

            return run_undo(root, options.turn, options.session, action=options.action or "undo")
    raise NotImplementedError(options.command)


def _root(options: argparse.Namespace) -> Path:
    root = canonical(os.path.expanduser(options.cwd))
    if not os.path.isdir(root):
        raise ExplainedError(f"--cwd: {options.cwd} is not a folder.")
    return root


def _flags(options: argparse.Namespace) -> dict[str, Any]:
    from lsp_agent.config.rules import parse_rule

    names = ("model", "mode", "sandbox", "max_steps", "max_cost", "context_budget", "agent", "subagents")
    flags = {name: value for name in names if (value := getattr(options, name)) is not None}
    return flags | {"permissions": [parse_rule(text, "allow") for text in options.allow]}
