"""Read what each runner prints. What cannot be read here is never lost: the tool then shows the output itself."""

import contextlib
import json
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

# The error, which is moved to the top, the carets under a line, and the frames in libraries.
_PYTEST_NOISE = r"(?m)^(E( .*)?| *[~^]+|(<frozen |.*(site-packages|importlib)\b).*: in .*(\n    .*)*)\n"
_GO_NOISE = r"(?m)^(goroutine \d.*|.*\n\t.*(/src/(testing|runtime)/|_testmain).*)\n"


class Failure(Struct):
    name: str
    detail: str
    places: str = ""
    """Text that names files and lines, the likeliest first, if the detail does not."""
    package: str = ""
    """The Go package in whose folder those files are."""


class Report(Struct):
    passed: int = 0
    skipped: int = 0
    failures: list[Failure] = []
    """Of tests, and of what kept tests from running."""


def read_pytest(output: str) -> Report:
    summaries = re.findall(r"^=+ (.* in \d.*) =+$", output, re.MULTILINE)
    counts = Counter({kind: int(n) for n, kind in re.findall(r"(\d+) (\w+)", summaries[-1] if summaries else "")})
    report = Report(counts["passed"] + counts["xpassed"], counts["skipped"] + counts["xfailed"])
    files = {name.replace("::", "."): file for file, name in re.findall(r"(?m)^FAILED (.+?)::(\S+)", output)}
    for part in re.findall(r"(?ms)^=+ (?:ERRORS|FAILURES) =+\n(.*?)(?=^=+ .[^\n]* =+$|\Z)", output):
        for name, detail in _sections(r"^_+ (.*[^_ \n].*?) _+$", part):
            trace = re.split(r"(?m)^-+ Captured ", detail)[0]
            syntax = [f"{file}:{line}" for file, line in re.findall(r'(?m)^E +File "(.*)", line (\d+)', trace)]
            frames = re.findall(r"(?m)^(?:file )?(\S.*?)(?::|, line )(\d+)(?::|$)", trace)
            places = [*reversed(syntax), *(f"{file}:{line}" for file, line in reversed(frames))]
            places += [f"{files[name]}:1"] if name in files else []
            errors = "\n".join(re.findall(r"(?m)^E {1,3}(.*)", trace))
            rest = re.sub(_PYTEST_NOISE, "", detail + "\n")
            report.failures.append(Failure(name, f"{errors}\n{rest}".strip(), "\n".join(places)))
    return report


def read_tap(output: str) -> Report:
    """As Node's runner and Vitest write it."""
    report = Report()
    results = r"(?m)^((?:# (?!Subtest).*\n)*)(?: *# Subtest.*\n)* *(not )?ok \d+ - (.*)\n( *---\n(?:.*\n)*? *\.\.\.$)?"
    for printed, failed, title, block in re.findall(results, output + "\n"):
        name, _, directive = title.partition(" # ")
        block = re.sub(f"(?m)^{block.partition('-')[0]}", "", block).removesuffix("...")
        if re.match("SKIP|TODO", directive):
            report.skipped += 1
        elif failed and "failureType: 'subtestsFailed'" not in block:
            keys = {key: value.rstrip() for key, value in _sections(r"^([a-z]\w*):", block)}
            error = re.sub(r"(?m)^ {2,4}", "", keys.get("error", "").removeprefix(" |-")).strip()
            crash = re.sub(r"(?m)^# ?", "", printed) if "exitCode" in keys else ""
            compared = (f"\n{key}:{keys[key]}" for key in ("expected", "actual") if key in keys and "at" in keys)
            places = "\n".join(
                [crash, *(keys.get(key, "") for key in ("stack", "at", "location")), f"{name.partition(' > ')[0]}:1"]
            )
            detail = _without_library_frames(crash or error + "".join(compared))
            report.failures.append(Failure(name.replace("\\#", "#"), detail, places))
        # Node counts a file in which no test ran as a test that passed.
        elif not (failed or "type: 'suite'" in block or re.fullmatch(r".*\.[cm]?[jt]s", name)):
            report.passed += 1
    return report


def read_jest(output: str) -> Report:
    report = Report()
    for run in _objects(output, '{"num'):
        report.passed += run["numPassedTests"]
        report.skipped += run["numPendingTests"] + run["numTodoTests"]
        for file in run["testResults"]:
            failed = [test for test in file["assertionResults"] if test["status"] == "failed"]
            messages = [(test["fullName"], "\n".join(test["failureMessages"])) for test in failed]
            if file["status"] == "failed" and not failed:
                messages.append(("The file failed to run", file["message"].rpartition("Details:")[2]))
            for name, message in messages:
                places = "\n".join([re.sub(r"(\.\w+): .*\((\d+):\d+\)", r"\1:\2", message), f"{file['name']}:1"])
                report.failures.append(Failure(name, _without_library_frames(message), places))
    return report


def read_go(output: str) -> Report:
    report = Report()
    printed: defaultdict[tuple[str, str], str] = defaultdict(str)
    # A test that never ends, as in a timeout, has failed too.
    failed: dict[tuple[str, str], None] = {}
    # Before Go 1.24, the compiler's errors are not in JSON.
    building = re.sub(r"(?m)^\{.*\n?", "", output)
    for event in _objects(output, '{"'):
        key, action = (event.get("Package", ""), event.get("Test", "")), event.get("Action")
        if action == "build-output":
            building += event["Output"]
        elif action == "output" and not re.match(r"\s*(=== |--- |FAIL|PASS)", event["Output"]):
            printed[key] += event["Output"]
        elif action in ("run", "fail"):
            failed[key] = None
        elif action in ("pass", "skip") and key[1]:
            failed.pop(key, None)
            report.passed += action == "pass"
            report.skipped += action == "skip"
    report.failures += _build_errors(r"\S.*\.go:\d+:\d+: ", building)
    for package, test in failed:
        # A test fails with its subtests, and a package with its tests. A panic is told by the outermost test.
        detail = printed[package, test] or printed[package, test.partition("/")[0]]
        inner = any(
            other == package and name != test and name.startswith(test and f"{test}/") for other, name in failed
        )
        if not inner and (test or detail):
            detail = textwrap.dedent(re.sub(_GO_NOISE, "", detail)).strip()
            report.failures.append(Failure(test or package, detail, package=package))
    return report


def read_cargo(output: str) -> Report:
    report = Report(failures=_build_errors(r"\S.*\.rs:\d+:\d+: error", output))
    for passed, ignored in re.findall(r"(?m)^test result: .*? (\d+) passed; \d+ failed; (\d+) ignored", output):
        report.passed += int(passed)
        report.skipped += int(ignored)
    for name, section in _sections(r"^---- (.*) stdout ----$", output):
        detail = re.split(r"(?m)^(?:failures:$|note: run with)", section)[0].strip()
        panics = re.findall(r"panicked at (.*)", detail)
        in_docs = re.sub(r" - .*\(line (\d+)\)", r":\1", name)
        places = "\n".join([in_docs, *panics, detail])
        report.failures.append(Failure(name, re.sub(r"thread .* panicked at .*:\n", "", detail), places))
    crashes = re.findall(r"process didn't exit successfully: (.*\(signal: .*)", output)
    report.failures += (Failure("A test program crashed", crash) for crash in crashes)
    return report


def _build_errors(start: str, output: str) -> list[Failure]:
    errors = dict.fromkeys(re.findall(rf"(?m)^{start}.*(?:\n\t.*)*", output))
    return [Failure("The build failed", error.partition(": ")[2], error) for error in errors]


def _sections(heading: str, text: str) -> Iterator[tuple[str, str]]:
    _, *parts = re.split(heading, text, flags=re.MULTILINE)
    return zip(parts[::2], parts[1::2], strict=True)


def _objects(output: str, start: str) -> Iterator[dict[str, Any]]:
    for line in output.split("\n"):
        with contextlib.suppress(ValueError):
            yield json.loads(line[line.index(start) :])


def _without_library_frames(text: str) -> str:
    return re.sub(r"(?m)^ +at .*(node_modules|node:|<anonymous>\)).*\n?", "", text).strip()
