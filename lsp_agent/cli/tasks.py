"""The grammar of `lsp-agent tasks`, which no other command spends time on."""

import argparse
import sys
from collections.abc import Sequence

_ON_ONE_TASK = {
    "show": "print a task with its evidence, or an automation with its runs",
    "run": "drive a task to its end, or run an automation now; exits 1 unless it is done",
    "cancel": "stop a task, or an automation and its run",
    "retry": "reopen a failed or cancelled one, with its limits afresh",
    "remove": "forget one and remove its worktree, unless that holds uncommitted work",
}


def parse_tasks(words: Sequence[str], options: argparse.Namespace) -> None:
    """Adds to the options. What was given before `tasks` holds, unless it is given again."""
    allowed = options.allow
    build_tasks_parser().parse_args(words, options)
    options.allow = list(dict.fromkeys([*allowed, *options.allow]))
    if options.action == "add" and options.goal == "-":
        options.goal = sys.stdin.read()


def build_tasks_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "lsp-agent tasks", description="Work that goes on until a gate command passes.", allow_abbrev=False
    )
    actions = parser.add_subparsers(dest="action", metavar="ACTION")

    def action(name: str, text: str) -> argparse.ArgumentParser:
        return actions.add_parser(
            name, help=text, description=text, argument_default=argparse.SUPPRESS, allow_abbrev=False
        )

    _describe_adding(action("add", "queue a task, or schedule an automation, and print its id"))
    listing = action("list", "this folder's tasks and automations (the default)")
    listing.add_argument("--all", action="store_true", help="those of every folder")
    for name, text in _ON_ONE_TASK.items():
        action(name, text).add_argument("id", metavar="ID", help="or the start of it")
    actions.choices["remove"].add_argument("--keep-worktree", action="store_true", help="leave that as it is")
    due = action("run-due", "drive all that is queued, interrupted or due; exits 1 if any fails")
    due.add_argument("--here", action="store_true", help="only in this folder")
    for each in (parser, *actions.choices.values()):
        each.add_argument("--cwd", metavar="DIR", default=argparse.SUPPRESS, help="the project's folder")
        each.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print JSON")
    for each in (actions.choices["run"], due):
        each.add_argument("--verbose", action="store_true", help="show each call on stderr")
    parser.set_defaults(json=False, all=False, here=False, keep_worktree=False, worktree=False, run=False)
    parser.set_defaults(max_attempts=None, gate_timeout=None, schedule=None, zone=None, start=None)
    return parser


def _describe_adding(add: argparse.ArgumentParser) -> None:
    add.add_argument("goal", metavar="GOAL", help="what to do; - reads it from stdin")
    add.add_argument("--gate", metavar="COMMAND", required=True, help="the task is done only when this passes")
    add.add_argument("--worktree", action="store_true", help="work on a branch and in a git worktree of its own")
    add.add_argument("--run", action="store_true", help="and run it now")
    limits = add.add_argument_group("limits")
    limits.add_argument("--max-attempts", metavar="N", help="5 by default")
    limits.add_argument("--timeout", metavar="SECONDS", help="for the whole task; 3600 by default")
    limits.add_argument("--gate-timeout", metavar="SECONDS", help="for one run of the gate; 1800 by default")
    limits.add_argument("--max-cost", metavar="USD", help="for the whole task; 10 by default")
    schedule = add.add_argument_group("an automation")
    schedule.add_argument("--schedule", metavar="RRULE", help="such as 'FREQ=WEEKLY;BYDAY=MO;BYHOUR=9'")
    schedule.add_argument("--zone", metavar="NAME", help="such as Europe/Berlin")
    schedule.add_argument("--start", metavar="TIME", help="such as 2030-01-31T09:00; now by default")
    agent = add.add_argument_group("the agent", "as for one turn: see lsp-agent --help")
    for flag, value in (("model", "ID"), ("mode", "MODE"), ("sandbox", "KIND"), ("agent", "PROFILE")):
        agent.add_argument(f"--{flag}", metavar=value)
    agent.add_argument("--max-steps", metavar="N", type=int, help="for one attempt")
    agent.add_argument("--allow", metavar="RULE", action="append", help="can be repeated")
