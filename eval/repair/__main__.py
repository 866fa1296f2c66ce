"""Seed faults in real packages, and count how many `lsp-agent fix` puts right.

Each dropped import is tried twice: with the published file in git, where the answer can be looked up, and without.
With no model, only the language servers' fixes are measured. The TypeScript packages need `npm` and TypeScript 7's
`tsc` on PATH, and --llama needs `llama-server`. Exits 1 if an accepted fix left a new error.
"""

import argparse
import contextlib
import json
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

from eval.repair import python, typescript
from eval.repair.faults import KINDS
from eval.repair.rounds import Package, Round
from eval.speed import provision
from eval.speed.report import table
from tests.rig.llama import llama_server

_SETS = {
    "development": [
        *("rich==15.0.0", "httpx==0.28.1", "starlette==0.47.3", "werkzeug==3.1.3", "httpcore==1.0.9"),
        *("jinja2==3.1.6", "redis==6.4.0", "rxjs@7.8.2", "immer@10.1.3"),
        *("click==8.2.1", "flask==3.1.1", "anyio==4.10.0", "requests==2.32.5", "uvicorn==0.35.0", "mobx@6.13.7"),
    ],
    "held-out": [
        *("urllib3==2.5.0", "websockets==15.0.1", "marshmallow==4.0.1", "typer==0.17.4", "isort==6.0.1"),
        *("hypercorn==0.17.3", "@tanstack/query-core@5.87.4"),
    ],
}
_VERDICTS = ("restored", "fixed otherwise", "left alone")
# The small model often runs on, and writes 30 tokens a second.
_LLAMA_SETTINGS = 'model = "llamacpp/small"\n[providers.llamacpp]\nmodels.small.max_output = 300\n'


def main() -> int:
    options = _parse_arguments()
    rounds: list[Round] = []
    with tempfile.TemporaryDirectory(prefix="repair-") as folder, contextlib.ExitStack() as stack:
        scratch = Path(folder).resolve()
        executable = (options.executable or provision.install_checkout(scratch / "venv")).absolute()
        environment = {"PATH": os.environ["PATH"], "HOME": folder, "LSP_AGENT_HOME": f"{folder}/state"}
        if options.llama:
            environment["LSP_AGENT_BASE_URL"] = stack.enter_context(llama_server())
            (scratch / "state").mkdir()
            (scratch / "state" / "config.toml").write_text(_LLAMA_SETTINGS)
        wanted = dict.fromkeys(KINDS, options.others) | {KINDS[0]: options.imports}
        for number, requirement in enumerate(options.packages or _SETS[options.set]):
            language, root = python if "==" in requirement else typescript, scratch / str(number)
            root.mkdir()
            package = Package(requirement, language, root, language.install(requirement, root), executable, environment)
            for outcome in package.rounds(options.seed, wanted):
                rounds.append(outcome)
                print(requirement, *(result.verdict for result in outcome.results), sep=", ", file=sys.stderr)
                options.rows.writelines(f"{json.dumps(result._asdict())}\n" for result in outcome.results)
                options.rows.flush()
    print(_report(rounds))
    return int(any(outcome.new_errors for outcome in rounds))


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m eval.repair", description=__doc__)
    parser.add_argument("--executable", type=Path, help="our command (default: a wheel of this checkout)")
    parser.add_argument("--set", choices=_SETS, default="held-out", help="fixing was tuned on the development set")
    parser.add_argument(
        "--packages", nargs="+", help="instead of a set: NAME==VERSION from PyPI, NAME@VERSION from npm"
    )
    parser.add_argument("--imports", type=int, default=24, help="dropped imports in each package")
    parser.add_argument("--others", type=int, default=4, help="faults of each other kind in each package")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--llama", action="store_true", help="use SmolLM2-135M as the second tier")
    parser.add_argument(
        "--rows", type=argparse.FileType("w"), default=os.devnull, help="a file for one JSON row a fault"
    )
    return parser.parse_args()


def _report(rounds: list[Round]) -> str:
    results = [result for outcome in rounds for result in outcome.results]
    rows = []
    for kind, history in [(KINDS[0], True), *((kind, False) for kind in KINDS)]:
        counts = Counter(result.verdict for result in results if (result.kind, result.history) == (kind, history))
        seen = sum(counts[verdict] for verdict in _VERDICTS)
        shares = [f"{counts[verdict]} ({counts[verdict] / (seen or 1):.0%})" for verdict in _VERDICTS]
        rows.append([kind + ", with history" * history, str(seen), *shares, str(counts["unseen"])])
    lines = [table(["Fault", "Reported", *map(str.capitalize, _VERDICTS), "Seeded, but not reported"], rows), ""]
    for history in (True, False):
        arm = [outcome for outcome in rounds if outcome.history == history]
        new, old = [error for outcome in arm for error in outcome.new_errors], sum(each.old_errors for each in arm)
        lines += [f"With{'' if history else 'out'} history, fixes left {len(new)} new errors and {old} old ones.", *new]
    lines.append(f"Python modules that no longer import: {sum(not result.loads for result in results)}")
    if requests := sum(outcome.requests for outcome in rounds):
        rejected = Counter(reason for outcome in rounds for reason in outcome.rejected)
        accepted = Counter(result.verdict for result in results if result.by_model)
        lines += [f"\nModel requests: {requests}. Rejected: {rejected.total()}. Accepted: {dict(accepted)}"]
        lines += (f"  {number} as {reason}" for reason, number in rejected.most_common())
    return "\n".join(lines)


if __name__ == "__main__":
    sys.exit(main())
