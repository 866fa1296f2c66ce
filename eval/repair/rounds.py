"""Seed a few faults, each in a file of its own, run `lsp-agent fix` on those files, and judge what it did."""

import difflib
import json
import random
import subprocess
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from eval.repair.faults import KINDS, Fault

_FILES_IN_A_ROUND = 8
_TRIES_FOR_EACH = 6

Errors = Counter[tuple[str, str, str]]
"""Each is known by its file, its code and the text of its line."""


class Result(NamedTuple):
    package: str
    kind: str
    file: str
    verdict: str
    """restored, fixed otherwise, left alone; or unseen, if no server reports the fault."""
    reason: str = ""
    diff: str = ""
    by_model: bool = False
    loads: bool = True
    history: bool = False


class Round(NamedTuple):
    history: bool
    results: list[Result]
    new_errors: list[str]
    """Neither the published package nor the faulty one has them."""
    old_errors: int
    """The published package has them, the faults hid them, and the fixes brought them back."""
    rejected: list[str]
    requests: int


@dataclass
class Package:
    requirement: str
    language: ModuleType
    root: Path
    sources: Path
    executable: Path
    environment: Mapping[str, str]

    def rounds(self, seed: int, wanted: Mapping[str, int]) -> Iterator[Round]:
        """Until as many faults of each kind as are wanted have been reported by a server."""
        (self.root / ".gitignore").write_text(".venv\nnode_modules\n")
        for command in ("init", "add --all", "commit --message Published", "tag published"):
            self._git(*command.split())
        backlog = self._errors()
        faulty = {name for name, *_ in backlog}
        files = [
            path for path in sorted(self.sources.rglob(f"*{self.language.SUFFIX}")) if self._name(path) not in faulty
        ]
        pool = [fault for path in files for fault in self.language.faults(path, path.read_bytes().decode())]
        random.Random(f"{seed} {self.requirement}").shuffle(pool)
        pool = [
            fault for kind in KINDS for fault in [f for f in pool if f.kind == kind][: wanted[kind] * _TRIES_FOR_EACH]
        ]
        missing = Counter(wanted)
        while chosen := _choose(pool, missing):
            outcome = self._fix(chosen, backlog, history=False)
            missing -= Counter(result.kind for result in outcome.results if result.verdict != "unseen")
            yield outcome
            if dropped := [fault for fault in chosen if fault.kind == KINDS[0]]:
                yield self._fix(dropped, backlog, history=True)

    def _fix(self, faults: Sequence[Fault], backlog: Errors, *, history: bool) -> Round:
        """With history, git has the files as they were published. Without, it has only the faulty ones."""
        try:
            for fault in faults:
                fault.path.write_bytes(fault.text.encode())
            if not history:
                self._git("commit", "--all", "--message", "Seeded")
            seeded = self._errors()
            paths = [fault.path for fault in faults]
            report = json.loads(self._run(self.executable, "fix", "--output-format", "json", *paths))
            added = self._errors() - seeded if report["fixed"] else Counter()
            fixed = {path: path.read_bytes().decode() for path in paths}
        finally:
            self._git("reset", "--hard", "published")
        results = [self._judge(fault, fixed[fault.path], report)._replace(history=history) for fault in faults]
        new = [": ".join(error) for error in (added - (backlog - seeded)).elements()]
        return Round(history, results, new, added.total() - len(new), report["rejected"], report["requests"])

    def _judge(self, fault: Fault, text: str, report: dict) -> Result:
        name = self._name(fault.path)
        fixes, left = (
            [each for each in report[part] if each["errors"][0]["file"] == name] for part in ("fixed", "left")
        )
        result = Result(self.requirement, fault.kind, name, "left alone" if left else "unseen")
        if not fixes:
            return result._replace(reason=left[0]["reason"] if left else "", diff=_diff(fault.original, text))
        loaded = self.language.loads(fault.path, self.root)
        try:
            fault.path.write_bytes(text.encode())
            loads = not loaded or self.language.loads(fault.path, self.root)
        finally:
            fault.path.write_bytes(fault.original.encode())
        return result._replace(
            verdict="restored" if self.language.is_restored(fault, text, self.root) else "fixed otherwise",
            diff=_diff(fault.original, text),
            by_model=any(each["tier"] == "model" for each in fixes),
            loads=loads,
        )

    def _errors(self) -> Errors:
        """By the checkers' own commands, with no code of ours. The wording is left out, as TypeScript's varies."""
        output = "\n".join(self._run(*command) for command in self.language.checkers(self.executable.parent))
        return Counter(
            (name, code, (self.root / name).read_text(encoding="utf-8").split("\n")[int(number) - 1].strip())
            for name, number, code in self.language.ERROR.findall(output)
        )

    def _git(self, *arguments: str) -> None:
        command = ["git", "-c", "user.name=eval", "-c", "user.email=eval@example.com", *arguments]
        subprocess.run(command, cwd=self.root, env=self.environment, capture_output=True, check=True)

    def _run(self, *command: str | Path) -> str:
        done = subprocess.run(command, cwd=self.root, env=self.environment, capture_output=True, text=True)
        # Of these programs only tsc exits with 2 for errors that it found.
        if done.returncode not in (0, 1, 2 * (command[0] == "tsc")) or "Traceback" in done.stderr:
            raise RuntimeError(f"{command[0]} failed on {self.requirement}: {done.stderr}")
        return done.stdout

    def _name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()


def _choose(pool: list[Fault], missing: Counter[str]) -> list[Fault]:
    """Takes them out of the pool."""
    chosen: dict[Path, Fault] = {}
    for fault in list(pool):
        has_room = sum(other.kind == fault.kind for other in chosen.values()) < missing[fault.kind]
        if has_room and fault.path not in chosen and len(chosen) < _FILES_IN_A_ROUND:
            pool.remove(chosen.setdefault(fault.path, fault))
    return list(chosen.values())


def _diff(original: str, text: str) -> str:
    return "\n".join(list(difflib.unified_diff(original.splitlines(), text.splitlines(), lineterm="", n=0))[2:])
