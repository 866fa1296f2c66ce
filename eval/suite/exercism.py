"""Exercism's exercise folders as tasks. The agent gets the instructions and the stubs, but not the tests."""

import re
from dataclasses import replace
from pathlib import Path

import msgspec

from eval.suite.languages import GO, PYTHON, TYPESCRIPT, Verification
from eval.suite.task import Edit, Files, Task
from lsp_agent.system.errors import ExplainedError

_CONFIG = ".meta/config.json"
_INSTRUCTIONS = ("introduction.md", "instructions.md", "instructions.append.md")
# The track's own Jest needs an install in each exercise. Vitest runs the same tests with none.
_VITEST = replace(
    TYPESCRIPT,
    verifications=[Verification(["vitest", "run", "--globals"], r"Tests +[1-9]\d* passed")],
    programs=(*TYPESCRIPT.programs, "vitest"),
    files=TYPESCRIPT.files | {"tsconfig.json": '{ "compilerOptions": { "strict": true, "noEmit": true } }\n'},
)
_LANGUAGES = {language.extension: language for language in (PYTHON, _VITEST, GO)}


class _Names(msgspec.Struct):
    solution: list[str]
    test: list[str]
    example: list[str] = []
    exemplar: list[str] = []
    editor: list[str] = []
    invalidator: list[str] = []


class _Config(msgspec.Struct):
    files: _Names


def load_exercises(folder: Path) -> list[Task]:
    """One exercise, or all that are below the folder."""
    exercises = [config.parent.parent for config in sorted(folder.resolve().glob(f"**/{_CONFIG}"))]
    if not exercises:
        raise ExplainedError(f"There is no exercise in {folder}: each has a {_CONFIG}.")
    tasks = []
    for exercise in exercises:
        try:
            tasks.append(_load(exercise))
        except (OSError, ValueError) as error:
            raise ExplainedError(f"The exercise {exercise} cannot be used: {error}") from None
    return tasks


def _load(folder: Path) -> Task:
    names = msgspec.json.decode((folder / _CONFIG).read_text("utf-8-sig"), type=_Config).files
    language = next(filter(None, (_LANGUAGES.get(Path(name).suffix) for name in names.solution)), None)
    if language is None:
        raise ValueError(f"its solution is in no file that ends in {', '.join(_LANGUAGES)}.")
    given = _read(folder, [*names.solution, *names.editor, *names.invalidator])
    fixture = {name: text for name, text in given.items() if language.is_source(name) or name in names.solution}
    # Go's tests keep their cases in a file that is listed for the editor.
    hidden = {name: text for name, text in given.items() if name not in fixture} | _read(folder, names.test)
    if language is _VITEST:
        hidden = {name: _for_vitest(text) for name, text in hidden.items()}
    pages = [f".docs/{page}" for page in _INSTRUCTIONS if (folder / ".docs" / page).exists()]
    if not pages:
        raise ValueError("it has no .docs/instructions.md.")
    request = f"Implement this in {', '.join(names.solution)}. Keep the names that are there, as hidden tests use them."
    prompt = "\n\n".join([request, *_read(folder, pages).values()])
    examples = _read(folder, names.example or names.exemplar).values()
    solution = [Edit(name, text) for name, text in zip(names.solution, examples, strict=False)]
    return Task(
        f"{language.name}/{folder.name}", language, "exercise", prompt, language.files | fixture, hidden, solution
    )


def _read(folder: Path, names: list[str]) -> Files:
    """What is read may be sent to a model."""
    if outside := [name for name in names if not (folder / name).resolve().is_relative_to(folder)]:
        raise ValueError(f"{outside[0]} is outside it.")
    return {name: (folder / name).read_text("utf-8-sig") for name in names}


def _for_vitest(tests: str) -> str:
    """An exercise comes with all but its first test switched off."""
    tests = re.sub(r"""import \{[^}]*\} from ['"]@jest/globals['"];?""", "", tests)
    return re.sub(r"\bx(it|test|describe)\b(?=[.(])", r"\1", tests)
