"""A task is one TOML file, so that no linter, test runner or compiler takes its broken code for ours."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from string import Template
from typing import Any, Literal

import msgspec

from eval.suite.languages import LANGUAGES, Language
from lsp_agent.system.errors import ExplainedError

TASKS = Path(__file__).with_name("tasks")
ANSWER_FILE = "answer.txt"

Kind = Literal["bug", "feature", "exploration", "refactor", "long", "exercise"]
Files = dict[str, str]


class Edit(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    file: str
    new: str
    old: str | None = None
    """It must occur once. Without it, `new` is the whole file."""


@dataclass(frozen=True)
class Task:
    name: str
    language: Language
    kind: Kind
    prompt: str
    fixture: Files
    hidden: Files
    """Tests that only the verifier has."""
    solution: list[Edit]
    search: str = ""
    """The word that a replay starts by looking for."""
    answer: frozenset[str] = frozenset()
    """For an exploration, the lines of `ANSWER_FILE`."""
    frozen: tuple[str, ...] = ()
    """Files that the prompt says must not change."""
    room: int | None = None
    """Tokens of conversation after which an agent has to compact."""

    def solved(self) -> Files:
        files = dict(self.fixture)
        for edit in self.solution:
            if edit.old is not None and (found := files.get(edit.file, "").count(edit.old)) != 1:
                raise ExplainedError(f"{self.name}: the solution's {edit.old!r} is in {edit.file} {found} times.")
            files[edit.file] = edit.new if edit.old is None else files[edit.file].replace(edit.old, edit.new)
        return files


class _Series(msgspec.Struct, forbid_unknown_fields=True):
    """Files and edits that are made once for each row, with `$column` filled in."""

    columns: list[str]
    rows: list[list[str]]
    fixture: Files = {}
    hidden: Files = {}
    solution: list[Edit] = []


class _TaskFile(msgspec.Struct, forbid_unknown_fields=True):
    kind: Kind
    prompt: str
    search: str
    fixture: Files
    hidden: Files = {}
    solution: list[Edit] = []
    answer: list[str] = []
    frozen: tuple[str, ...] = ()
    room: int | None = None
    series: _Series = msgspec.field(default_factory=lambda: _Series([], []))


def load_tasks(folder: Path = TASKS) -> list[Task]:
    return [
        _load(path, language)
        for language in LANGUAGES.values()
        for path in sorted((folder / language.name).glob("*.toml"))
    ]


def _load(path: Path, language: Language) -> Task:
    try:
        data = msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), _TaskFile)
        for row in data.series.rows:
            values = dict(zip(data.series.columns, row, strict=True))
            data.fixture |= _fill(data.series.fixture, values)
            data.hidden |= _fill(data.series.hidden, values)
            data.solution += [Edit(**_fill(msgspec.to_builtins(edit), values)) for edit in data.series.solution]
    except (ValueError, KeyError) as error:
        raise ExplainedError(f"{path}: {error}") from None
    prompt = data.prompt.strip()
    if data.answer:
        prompt += f"\n\nWrite them to {ANSWER_FILE}, one a line and nothing else."
        data.solution.append(Edit(ANSWER_FILE, "".join(f"{line}\n" for line in data.answer)))
    own = {"fixture": language.files | data.fixture, "prompt": prompt, "answer": frozenset(data.answer)}
    given = {name: value for name, value in msgspec.structs.asdict(data).items() if name != "series"}
    return Task(f"{language.name}/{path.stem}", language, **given | own)


def _fill(texts: Mapping[str, Any], values: Mapping[str, str]) -> dict[str, Any]:
    return {Template(key).substitute(values): text and Template(text).substitute(values) for key, text in texts.items()}


def write_files(folder: Path, files: Files) -> None:
    for name, text in files.items():
        if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
            raise ExplainedError(f"A task's file must be inside its project, and {name} is not.")
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", errors="surrogateescape")
