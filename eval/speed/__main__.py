"""Time lsp-agent beside its peers, against a scripted model with no latency. Runs on Linux and macOS.

Install the peers outside the project, and put Node 22.19+, rg and fd on PATH:

    npm install --ignore-scripts @earendil-works/pi-coding-agent @openai/codex opencode-ai pyright

Exits 1 if a run failed.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from eval.speed import provision
from eval.speed.agents import PEERS, Agent, LspAgent
from eval.speed.arguments import shared_parser
from eval.speed.report import Series, describe_machine, markdown, summarise
from eval.speed.rounds import interleaved
from eval.speed.rows import ROWS
from eval.speed.trial import Bench, TrialFailed
from eval.speed.workload import WORKLOADS

_AGENTS = [agent.name for agent in (LspAgent, *PEERS)]
_ROW_KEYS = list(dict.fromkeys(row.key for row in ROWS))
_FAILED = "failed"


def main() -> int:
    options = _parse_arguments()
    rows = [row for row in ROWS if row.key in options.rows]
    with tempfile.TemporaryDirectory(prefix="speed-") as folder:
        scratch = Path(folder).resolve()
        agents = _agents(options, scratch)
        bench = Bench.provide(scratch, WORKLOADS[options.project])
        project = bench.describe()
        entries = [
            (agent, Series(agent.name, setup, problem=_why_not_run(agent, setup.checks)))
            for setup in sorted({row.setup for row in rows})
            for agent in agents
            if setup in agent.setups
        ]
        _run_interleaved(bench, entries, options.runs)
        ran = {agent.name: agent for agent, series in entries if series.trials}
        versions = {name: _version(agent, bench) for name, agent in ran.items()}
    all_series = [series for _, series in entries]
    lines = [summarise(row, all_series) for row in rows]
    machine = describe_machine()
    print(markdown(lines, [agent.name for agent in agents]))
    print(f"\nMedian (lowest-highest) of {options.runs} interleaved runs on {project}; {machine}.")
    print("Versions:", ", ".join(f"{name} {version}" for name, version in versions.items()) or "none ran")
    if options.json:
        results = {"rows": list(map(asdict, lines)), "series": list(map(asdict, all_series))}
        conditions = {"machine": machine, "project": project, "versions": versions}
        options.json.write_text(json.dumps(conditions | results, indent=1))
    return int(any(series.problem == _FAILED for series in all_series))


def _parse_arguments() -> argparse.Namespace:
    parser = shared_parser("python -m eval.speed", __doc__)
    parser.add_argument("--peers", type=Path, default=Path(), help="the peers' node_modules, or its parent")
    parser.add_argument("--agents", nargs="+", choices=_AGENTS, default=_AGENTS)
    parser.add_argument("--rows", nargs="+", choices=_ROW_KEYS, default=_ROW_KEYS)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the table and every sample")
    return parser.parse_args()


def _agents(options: argparse.Namespace, scratch: Path) -> list[Agent]:
    node_modules = provision.node_modules_of(options.peers)
    agents: list[Agent] = [peer(node_modules) for peer in PEERS if peer.name in options.agents]
    if LspAgent.name in options.agents:
        executable = options.executable or provision.install_checkout(scratch / "venv")
        agents.insert(0, LspAgent(executable.absolute()))
    return agents


def _why_not_run(agent: Agent, checks: bool) -> str | None:
    absent = agent.absent(checks)
    return f"not run: {', '.join(absent)}" if absent else None


def _run_interleaved(bench: Bench, entries: list[tuple[Agent, Series]], runs: int) -> None:
    for round_number, (agent, series) in interleaved(entries, runs):
        if series.problem:
            continue
        label = f"{agent.name}, {series.setup.label}"
        print(f"Round {round_number} of {runs}: {label}", file=sys.stderr)
        try:
            trial = bench.run(agent, *series.setup)
        except TrialFailed as failure:
            print(f"{label} failed: {failure}", file=sys.stderr)
            series.problem = _FAILED
        else:
            if round_number:
                series.trials.append(trial)


def _version(agent: Agent, bench: Bench) -> str:
    environment = {"PATH": bench.search_path, "HOME": str(bench.scratch)}
    done = subprocess.run([*agent.command, "--version"], env=environment, capture_output=True, text=True)
    return done.stdout.split()[-1] if done.returncode == 0 and done.stdout.strip() else "unknown"


if __name__ == "__main__":
    sys.exit(main())
