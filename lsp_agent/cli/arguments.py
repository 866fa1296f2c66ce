"""The command line's grammar."""

import argparse
import re
from collections.abc import Callable

from lsp_agent import __version__

_SESSIONS = "list, search, export, fork, rename or delete this folder's sessions"

AddCommand = Callable[..., argparse.ArgumentParser]


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lsp-agent", description="A coding agent that runs as a language server.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"lsp-agent {__version__}")
    parser.add_argument("--cwd", metavar="DIR", default=".", help="the project's folder")
    _describe_conversation(parser)
    command = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND").add_parser
    _describe_serving(command)
    _describe_checking(command)
    _describe_setting_up(command)
    _describe_undo(_with_cwd(command("undo", help="undo the latest turn's changes; exits 1 if some could not be")))
    _describe_sessions(command("sessions", help=_SESSIONS))
    # With no prefix that a word could have, all of them are left for cli/tasks.py.
    tasks = command("tasks", help="durable and scheduled work", add_help=False, prefix_chars="\0")
    tasks.add_argument("words", nargs=argparse.REMAINDER)
    return parser


def _describe_conversation(parser: argparse.ArgumentParser) -> None:
    turn = parser.add_argument_group("the terminal chat, or with -p one turn")
    turn.add_argument("-p", "--prompt", help="what to do; - reads it from stdin")
    turn.add_argument("--model", metavar="ID", help="such as deepseek/deepseek-v4-pro")
    turn.add_argument("--mode", metavar="MODE", help="plan, agent (the default), auto (that of -p) or yolo")
    turn.add_argument(
        "--allow", metavar="RULE", action="append", default=[], help="such as 'bash(npm test*)'; can be repeated"
    )
    turn.add_argument("--agent", metavar="PROFILE", help="build (the default), plan, general, explore or your own")
    turn.add_argument("--subagents", action="store_true", default=None, help="let the model delegate to sub-agents")
    turn.add_argument("--sandbox", metavar="KIND", help="workspace (the default), read-only or off")
    session = turn.add_mutually_exclusive_group()
    session.add_argument("--continue", dest="latest", action="store_true", help="go on with this folder's last session")
    session.add_argument("--resume", metavar="ID", help="go on with that session")
    turn.add_argument("--output-format", choices=["text", "json", "events"], default="text", help="text by default")
    turn.add_argument("--max-steps", metavar="N", type=int, help="stop after this many model responses")
    turn.add_argument("--context-budget", metavar="TOKENS", type=int, help="compact to keep each request within this")
    turn.add_argument("--max-cost", metavar="USD", type=_dollars, help="stop once this much has been spent")
    turn.add_argument("--timeout", metavar="SECONDS", type=_seconds, help="cancel the turn after this long")
    turn.add_argument("--thinking", action="store_true", help="show the model's reasoning")
    turn.add_argument("--verbose", action="store_true", help="show each call and its whole result")


def _describe_serving(command: AddCommand) -> None:
    serve = command("serve", help="be an editor's language server")
    serve.add_argument("--stdio", action="store_true", help="talk on stdin and stdout (the default)")
    serve.add_argument("--clientProcessId", help=argparse.SUPPRESS)
    serve.add_argument(
        "--listen",
        metavar="PORT",
        nargs="?",
        type=_port,
        default=False,
        help="let terminals attach: on a Unix socket, or on that port of loopback (0 for any)",
    )
    attach = _with_cwd(command("attach", help="follow and steer the session of an editor that has serve --listen"))
    attach.add_argument("address", nargs="?", metavar="ADDRESS", help="a port or a socket; this folder's by default")
    attach.add_argument("--print", choices=["address", "token"], help="print that of the server, as for an SSH tunnel")
    acp = command("acp", help="be an agent for Zed, JetBrains or another Agent Client Protocol client")
    acp.add_argument("--setup", action="store_true", help="run setup instead, as a client does to sign you in")


def _describe_checking(command: AddCommand) -> None:
    check = command("check", help="list errors; exits 1 if there are any, 2 if it could not tell")
    fix = command("fix", help="fix errors, each verified by a language server; exits 1 if any remain")
    fix.add_argument("--diff", action="store_true", help="show the fixes and write nothing")
    fix.add_argument("--max-cost", dest="fix_cost", metavar="USD", type=_dollars, help="1 by default; 0 asks no model")
    fix.add_argument("--model", metavar="ID", default=argparse.SUPPRESS, help="for what the servers cannot fix")
    fix.add_argument("--output-format", choices=["text", "json"], default=argparse.SUPPRESS, help="text by default")
    for each in map(_with_cwd, (check, fix)):
        each.add_argument("paths", nargs="*", metavar="PATH", help="files or folders; the whole project by default")
        each.add_argument(
            "--timeout", metavar="SECONDS", type=_seconds, default=argparse.SUPPRESS, help="300 by default"
        )


def _describe_setting_up(command: AddCommand) -> None:
    setup = command("setup", help="choose a model and give it a key, or set an editor up")
    setup.add_argument(
        "what",
        nargs="?",
        choices=["helix", "mcp"],
        help="set Helix up, or import other agents' MCP servers, showing the change first",
    )
    setup.add_argument("--model", metavar="ID", default=argparse.SUPPRESS, help="ask only for its key")
    setup.add_argument("--yes", action="store_true", help="with helix or mcp, do not ask")
    _with_cwd(command("doctor", help="show each setting and its source, and what is missing"))
    servers = _with_cwd(command("servers", help="show this project's language servers, or install one"))
    install = servers.add_subparsers(dest="action").add_parser("install", help="install one, through multilspy")
    _with_cwd(install).add_argument("language", metavar="LANGUAGE", help="such as typescript")
    trust = _with_cwd(command("trust", help="let this project's code, hooks and settings take effect"))
    trust.add_argument("--yes", action="store_true", help="do not ask")
    trust.add_argument("--revoke", action="store_true", help="take trust back")
    completion = command("completion", help="print the script that lets a shell complete this command")
    completion.add_argument("shell", choices=["bash", "zsh", "fish"])


def _describe_undo(undo: argparse.ArgumentParser) -> None:
    undo.add_argument("turn", nargs="?", metavar="TURN", help="a number from --list")
    undo.add_argument("--session", metavar="ID", help="the session to work in")
    instead = undo.add_mutually_exclusive_group()
    for action, text in (
        ("redo", "take back an undo"),
        ("rewind", "take the conversation back too, undoing every later turn"),
        ("list", "list the turns and the files that each changed"),
    ):
        instead.add_argument(f"--{action}", dest="action", action="store_const", const=action, help=text)


def _describe_sessions(sessions: argparse.ArgumentParser) -> None:
    actions = sessions.add_subparsers(dest="action", metavar="ACTION")
    listing = actions.add_parser("list", help="the latest first (the default)")
    search = actions.add_parser("search", help="those in which all these words were said; exits 1 if there are none")
    search.add_argument("words", nargs="+", metavar="WORD")
    export = actions.add_parser("export", help="print one as Markdown")
    fork = actions.add_parser("fork", help="copy one, and print the copy's id")
    rename = actions.add_parser("rename", help="give one a title")
    rename.add_argument("id", metavar="ID")
    rename.add_argument("title", nargs="+", metavar="TITLE")
    delete = actions.add_parser("delete", help="delete for good; files stay as they are")
    delete.add_argument("ids", nargs="+", metavar="ID")
    for parser in (export, fork):
        parser.add_argument("id", nargs="?", metavar="ID", help="the latest by default")
    for parser in (sessions, listing, search):
        parser.add_argument("--limit", metavar="N", type=_count, default=argparse.SUPPRESS, help="50 by default")
    for parser in (sessions, listing, search, export):
        parser.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print JSON")
    for parser in (sessions, *actions.choices.values()):
        _with_cwd(parser)
    sessions.set_defaults(limit=50, json=False)


def _with_cwd(command: argparse.ArgumentParser) -> argparse.ArgumentParser:
    """It may stand after the command's name as well as before."""
    command.add_argument("--cwd", metavar="DIR", default=argparse.SUPPRESS, help="the project's folder")
    return command


def _dollars(text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not an amount in dollars, such as 0.50")
    return float(text)


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) < 1 << 16):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port, from 0 to 65535")
    return int(text)


def _count(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 1e9):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < 1e9:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of seconds")
