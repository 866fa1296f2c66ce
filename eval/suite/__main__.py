"""Run coding tasks through lsp-agent and its peers. See docs/evaluation.md."""

import argparse
import sys
import tempfile
from collections.abc import Iterable, Sequence
from datetime import datetime
from fnmatch import fnmatch
from pathlib import Path

import msgspec

from eval.speed import provision
from eval.speed.agents import PEERS, Agent, LspAgent
from eval.speed.arguments import count
from eval.speed.rounds import interleaved
from eval.suite import gate
from eval.suite.arms import ARMS, Arm
from eval.suite.exercism import load_exercises
from eval.suite.jail import require_bubblewrap
from eval.suite.provider import reach
from eval.suite.relay import Purse
from eval.suite.report import REPLAY_NOTICE, read_rows, report
from eval.suite.runs import Row, Runner, missing
from eval.suite.task import Task, load_tasks
from eval.suite.verifier import fault_in
from lsp_agent.config.settings import Price
from lsp_agent.system.errors import ExplainedError

_OURS = Path(sys.executable).with_name("lsp-agent")

Entry = tuple[Task, Agent, Arm]


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        if not options.unconfined:
            require_bubblewrap()
        return int(options.act(options))
    except (ExplainedError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m eval.suite", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    run = commands.add_parser("run", help="have a real model try the tasks")
    replay = commands.add_parser("replay", help="play the reference solutions through the scripted model")
    verify = commands.add_parser("verify", help="show that each verifier fails the fixture and passes the solution")
    gating = commands.add_parser("gate", help="replay, and compare with the pinned baseline")
    reporting = commands.add_parser("report", help="sum up rows")
    for command in (run, replay, verify):
        command.add_argument("--tasks", nargs="+", default=["*"], metavar="PATTERN", help="such as 'go/*'")
        command.add_argument("--exercises", type=Path, metavar="DIR", help="Exercism's, in place of our tasks")
        command.add_argument("--unconfined", action="store_true", help="give the agents this whole machine")
    for command in (run, replay):
        command.add_argument(
            "--agents", nargs="+", choices=[each.name for each in (LspAgent, *PEERS)], default=[LspAgent.name]
        )
        command.add_argument(
            "--arms", nargs="+", choices=ARMS, help="default: checks, or no-checks where there are none"
        )
        command.add_argument("--peers", type=Path, default=Path(), help="the peers' node_modules, or its parent")
        command.add_argument("--executable", type=Path, default=_OURS, help="another installation of ours")
        command.add_argument("--runs", type=count, default=1, help="of each task (default: 1)")
        command.add_argument("--out", type=Path, metavar="DIR", help="for rows.jsonl and the logs")
    run.add_argument("--model", required=True, metavar="PROVIDER/MODEL")
    run.add_argument("--base-url", metavar="URL")
    run.add_argument("--price", nargs=3, type=_dollars, metavar=("IN", "OUT", "CACHED"), help="for a million tokens")
    run.add_argument("--max-cost", type=_dollars, default=2, metavar="USD", help="of all runs together (default: 2)")
    run.add_argument("--max-steps", type=count, default=Runner.max_steps, help="requests in one run")
    run.add_argument("--timeout", type=count, default=Runner.timeout, metavar="SECONDS", help="of one run")
    replay.add_argument("--model", default=Runner.replayed_as, metavar="PROVIDER/MODEL", help="to stand in for")
    gating.add_argument("--pin", action="store_true", help="make these figures the baseline")
    reporting.add_argument("rows", nargs="+", type=Path, metavar="FILE")
    run.set_defaults(act=_run)
    replay.set_defaults(act=_replay)
    verify.set_defaults(act=_verify)
    gating.set_defaults(act=_gate, unconfined=False)
    reporting.set_defaults(act=_report, unconfined=True)
    return parser


def _dollars(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal():
        raise argparse.ArgumentTypeError("must be a number of dollars, such as 0.5")
    return float(text)


def _run(options: argparse.Namespace) -> bool:
    entries, price = _entries(options), options.price and Price(*options.price)
    formats = {agent.format for _, agent, _ in entries}
    providers = {wire: reach(options.model, options.base_url, price, wire) for wire in formats}
    purse = Purse(options.max_cost)
    runner = Runner(_out(options), purse, providers, not options.unconfined, options.max_steps, options.timeout)
    rows = _record(runner, entries)
    print(f"{report(rows)}\n\nMade {len(rows)} of {len(entries)} runs, for ${purse.spent:.4f} of ${purse.cap:g}.")
    return len(rows) < len(entries) or any(row.outcome == "void" for row in rows)


def _replay(options: argparse.Namespace) -> bool:
    runner = Runner(_out(options), confined=not options.unconfined, replayed_as=options.model)
    rows = _record(runner, _entries(options))
    print(report(rows))
    return any(row.outcome != "passed" for row in rows)


def _verify(options: argparse.Namespace) -> bool:
    tasks, confined, unsound = _tasks(options), not options.unconfined, False
    _require(problem for task in tasks for problem in missing(task))
    for task in tasks:
        problem = (
            fault_in(task, task.solved(), confined) if fault_in(task, task.fixture, confined) else "The fixture passes."
        )
        print(f"{task.name}: {problem or 'fails the fixture, passes the solution'}")
        unsound |= problem is not None
    return unsound


def _gate(options: argparse.Namespace) -> bool:
    entries: list[Entry] = [(task, LspAgent(_OURS), gate.gated_arm(task)) for task in load_tasks()]
    _require(problem for entry in entries for problem in missing(*entry))
    with tempfile.TemporaryDirectory() as logs:
        rows = [Runner(Path(logs)).run(*entry) for entry in entries]
    if options.pin and all(row.outcome == "passed" for row in rows):
        gate.pin(rows)
    baseline = gate.read_baseline()
    found = [f"{row.label}: {regression}" for row in rows for regression in gate.regressions(row, baseline)]
    print(REPLAY_NOTICE, *found or [f"All {len(rows)} hold."], sep="\n")
    return bool(found)


def _report(options: argparse.Namespace) -> bool:
    print(report([row for path in options.rows for row in read_rows(path)]))
    return False


def _tasks(options: argparse.Namespace) -> list[Task]:
    tasks = load_exercises(options.exercises) if options.exercises else load_tasks()
    for pattern in options.tasks:
        if not any(fnmatch(task.name, pattern) for task in tasks):
            raise ExplainedError(f"No task is named {pattern}. There are: {', '.join(task.name for task in tasks)}.")
    return [task for task in tasks if any(fnmatch(task.name, pattern) for pattern in options.tasks)]


def _entries(options: argparse.Namespace) -> list[Entry]:
    """All rivals try a task before the next, so that what a cost cap leaves can still be compared."""
    node_modules = provision.node_modules_of(options.peers)
    known: list[Agent] = [LspAgent(options.executable.resolve()), *(peer(node_modules) for peer in PEERS)]
    rivals = []
    for agent in (agent for agent in known if agent.name in options.agents):
        arms = [ARMS[name] for name in options.arms or ARMS if ARMS[name].suits(agent)]
        if not arms:
            raise ExplainedError(f"{agent.name} has none of those arms. Every agent has no-checks and checker.")
        rivals += [(agent, arm) for arm in (arms if options.arms else arms[:1])]
    tasks = _tasks(options) * options.runs
    entries = [(tasks[number], agent, arm) for number, (agent, arm) in interleaved(rivals, len(tasks) - 1)]
    _require(problem for entry in entries for problem in missing(*entry))
    return entries


def _require(problems: Iterable[str]) -> None:
    if found := sorted(set(problems)):
        raise ExplainedError(f"Nothing was run: {'; '.join(found)}.")


def _out(options: argparse.Namespace) -> Path:
    return options.out or provision.CHECKOUT / "dist" / "suite" / f"{datetime.now():%Y-%m-%d-%H%M%S}"


def _record(runner: Runner, entries: list[Entry]) -> list[Row]:
    rows, path = [], runner.logs / "rows.jsonl"
    print(f"Rows go to {path}", file=sys.stderr)
    for number, entry in enumerate(entries, 1):
        rows.append(row := runner.run(*entry))
        with path.open("ab") as file:
            file.write(msgspec.json.encode(row) + b"\n")
        cause = f": {row.fault}" if row.outcome == "void" else ""
        print(f"{number} of {len(entries)}: {row.label} {row.outcome}{cause}", file=sys.stderr)
        if runner.purse.empty or row.ending == "provider":
            break
    return rows


if __name__ == "__main__":
    sys.exit(main())
