"""Time listing, searching and resuming, from the command line, in a store of 1,000 sessions."""

import argparse
import contextlib
import os
import random
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from eval.speed.report import describe_machine, table
from lsp_agent.agent.session import Session, new_id
from lsp_agent.models.messages import AssistantMessage, ToolCall, ToolResult, UserMessage
from lsp_agent.system.database import database_file, open_database
from tests.rig.project import Project
from tests.rig.scripted_model import ScriptedModel

_SESSIONS, _TURNS, _STEPS = 1000, 5, 10
_RUNS = 7


def main() -> None:
    argparse.ArgumentParser("python -m eval.store", description=__doc__).parse_args()
    with tempfile.TemporaryDirectory(prefix="store-") as folder, ScriptedModel() as model:
        project = Project(Path(folder).resolve(), model)
        project.configure("check_edits = false")
        os.environ["LSP_AGENT_HOME"] = project.environment["LSP_AGENT_HOME"]
        usual, long = _fill(project.root)
        size = database_file().stat().st_size

        def timed(*arguments: str, runs: int = _RUNS) -> str:
            """A turn is timed up to its first request."""
            times = []
            for _ in range(runs):
                model.script(*["Done."] * ("-p" in arguments))
                started = time.perf_counter()
                if (finished := project.run(*arguments)).returncode:
                    sys.exit(finished.stderr)
                times.append((model.requests[-1].received if "-p" in arguments else time.perf_counter()) - started)
            return f"{median(times) * 1000:,.0f} ms"

        rows = [
            ["`sessions`", timed("sessions")],
            ["The first search, which indexes them all", timed("sessions", "search", "word7", runs=1)],
            ["A later search", timed("sessions", "search", "word7", "word4321")],
            ["A new session, to its first request", timed("-p", "Go.")],
            ["Resuming one of 50 steps", timed("-p", "Go.", "--resume", usual)],
            ["Resuming one of 1,000 steps", timed("-p", "Go.", "--resume", long, "--context-budget", "1000000")],
        ]
    print(table(["Command", "Time"], rows))
    print(f"\nMedians of {_RUNS} runs, with {size / 1e6:.0f} MB stored; {describe_machine()}.")


def _fill(root: Path) -> list[str]:
    """Returns the ids of a usual session and of a long one."""
    chance, words, ids = random.Random(0), [f"word{number}" for number in range(5000)], []

    def text(length: int) -> str:
        return " ".join(chance.choices(words, k=length))

    with contextlib.closing(open_database()) as database:
        for turns in [_TURNS] * (_SESSIONS - 1) + [1000 // _STEPS]:
            session = Session(database, root)
            for _ in range(turns):
                entries = [UserMessage(text(30))]
                for call in (ToolCall(new_id(), "read", '{"file_path": "a"}') for _ in range(_STEPS - 1)):
                    entries += AssistantMessage(text(10), calls=(call,)), ToolResult(call.id, text(20) * 10)
                session.add(new_id(), *entries, AssistantMessage(text(100)))
            ids.append(session.id)
    return ids[-2:]


if __name__ == "__main__":
    main()
