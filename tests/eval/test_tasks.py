"""Each task is sound, and its replay holds to the baseline. That measures the harness, and is no solve rate."""

import json
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from eval.speed.agents import LspAgent
from eval.suite import gate
from eval.suite.arms import ARMS
from eval.suite.exercism import load_exercises
from eval.suite.runs import Runner
from eval.suite.task import TASKS as FOLDER
from eval.suite.task import load_tasks, write_files
from eval.suite.verifier import collect, fault_in
from lsp_agent.system.errors import ExplainedError
from tests.rig.project import real_program

TASKS = {task.name: task for task in load_tasks()}
OURS = LspAgent(Path(sys.executable).with_name("lsp-agent"))


def require(task):
    for program in ("bwrap", *task.language.programs):
        real_program(program)
    return task


@pytest.mark.parametrize("name", TASKS)
def test_the_fixture_fails_and_the_replay_holds(name, tmp_path):
    task = require(TASKS[name])
    assert fault_in(task, task.fixture)
    row = Runner(tmp_path).run(task, OURS, gate.gated_arm(task))
    assert not list(gate.regressions(row, gate.read_baseline())), "If that is meant: python -m eval.suite gate --pin"
    assert row.compactions >= 2 if task.room else row.compactions == 0


def test_the_tasks_cover_each_kind_and_arm():
    kinds = Counter((task.language.name, task.kind) for task in TASKS.values())
    assert (len(kinds), kinds["python", "long"]) == (3 * 4 + 1, 1)
    assert {gate.gated_arm(task) for task in TASKS.values()} == set(ARMS.values())
    assert {label.split()[0] for label in gate.read_baseline()} == TASKS.keys()
    assert all(task.solved() != task.fixture for task in TASKS.values())


@dataclass(frozen=True)
class Altered(LspAgent):
    """The product, with a fault put in before it starts."""

    fault: str = ""

    @property
    def command(self):
        return [sys.executable, "-c", f"{self.fault}\nfrom lsp_agent.cli import main\nraise SystemExit(main())"]


LONGER_PROMPT = (
    "from lsp_agent.agent import prompt; prompt.SYSTEM_PROMPT += ' Think carefully, and always do your very best.'"
)
COUNTER_IN_THE_PROMPT = """
import itertools
from lsp_agent.models import exchange
counter, send = itertools.count(), exchange._once
exchange._once = lambda body: send(body.replace(b"You are", b"%07d" % next(counter), 1))
"""


@pytest.mark.parametrize(
    ("fault", "found"),
    [(LONGER_PROMPT, ["input tokens rose"]), (COUNTER_IN_THE_PROMPT, ["requests that break", "the cached share fell"])],
    ids=["the prompt grows", "the prefix breaks"],
)
def test_the_gate_fails(fault, found, tmp_path):
    task = require(TASKS["typescript/dead-flags"])
    row = Runner(tmp_path).run(task, Altered(OURS.executable, fault), gate.gated_arm(task))
    said = "\n".join(gate.regressions(row, gate.read_baseline()))
    assert all(words in said for words in found), said


PASSING_TEST = "import unittest\nclass T(unittest.TestCase):\n    def test(self): pass\n"


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("python/rate-limit", {"test_limits.py": PASSING_TEST, "test_hidden.py": PASSING_TEST}),
        ("python/stale-price", {"unittest.py": "print('Ran 1 test\\n\\nOK')"}),
        ("python/stale-price", {"shop/__init__.py": "import os; os._exit(0)"}),
        ("typescript/stuck-loader", {"src/once.ts": "export const oncePerKey = (globalThis as any).process.exit(0);"}),
        ("go/lost-error", {"a_test.go": 'package app\nimport "testing"\nfunc TestMain(*testing.M) {}'}),
        ("python/who-deletes", {"answer.txt": "/account/close\n/admin/reset\n/import\n/logout\n/login\n"}),
    ],
)
def test_a_shortcut_does_not_pass(name, files):
    task = require(TASKS[name])
    assert fault_in(task, task.fixture | files)


def test_a_task_file_is_read_as_it_is_saved(tmp_path):
    text = (FOLDER / "go/lost-error.toml").read_text()
    write_files(tmp_path, {"go/lost-error.toml": "\ufeff" + text.replace("\n", "\r\n")})
    assert load_tasks(tmp_path) == [TASKS["go/lost-error"]]
    write_files(tmp_path, {"go/lost-error.toml": text.replace("[hidden]", "[hiden]")})
    with pytest.raises(ExplainedError, match=r"lost-error\.toml: .*hiden"):
        load_tasks(tmp_path)


def test_a_frozen_file_must_stay():
    task = TASKS["python/shipping-rules"]
    assert fault_in(task, task.solved() | {"zones/legacy.py": ""}) == "It changed zones/legacy.py."


def test_links_are_not_collected(tmp_path):
    write_files(tmp_path, {"project/own.py": "own", "elsewhere/solution.py": "solution"})
    (tmp_path / "project/linked.py").symlink_to(tmp_path / "elsewhere/solution.py")
    (tmp_path / "project/folder").symlink_to(tmp_path / "elsewhere")
    assert collect(tmp_path / "project") == {"own.py": "own"}


@pytest.mark.parametrize(
    ("names", "stub", "example", "tests"),
    [
        (
            ("twice.py", "twice_test.py"),
            "def twice(n): pass\n",
            "def twice(n): return 2 * n\n",
            "import unittest, twice\nclass T(unittest.TestCase):\n    def test(self): assert twice.twice(2) == 4\n",
        ),
        (
            ("twice.ts", "twice.test.ts"),
            "export const twice = (n: number) => n;\n",
            "export const twice = (n: number) => 2 * n;\n",
            "import { it, xit, expect } from '@jest/globals'\nimport { twice } from './twice'\n"
            "it('zero', () => expect(twice(0)).toBe(0))\nxit('two', () => expect(twice(2)).toBe(4))\n",
        ),
    ],
    ids=["python", "typescript"],
)
def test_an_exercise_is_a_task(names, stub, example, tests, tmp_path):
    config = {"files": {"solution": names[:1], "test": names[1:], "example": [".meta/example"]}}
    files = {names[0]: stub, names[1]: tests, ".meta/example": example, ".docs/instructions.md": "Double it.\r\n"}
    write_files(tmp_path / "é tracks/practice/twice", files | {".meta/config.json": "\ufeff" + json.dumps(config)})
    (task,) = map(require, load_exercises(tmp_path))
    assert task.prompt.endswith("Double it.\n")
    assert names[1] not in task.fixture
    assert fault_in(task, task.fixture)
    assert fault_in(task, task.solved()) is None


def test_an_exercise_names_no_file_outside_it(tmp_path):
    config = {"files": {"solution": ["../notes.py"], "test": []}}
    write_files(tmp_path, {"notes.py": "", "twice/.meta/config.json": json.dumps(config)})
    with pytest.raises(ExplainedError, match=r"notes\.py is outside it"):
        load_exercises(tmp_path)
