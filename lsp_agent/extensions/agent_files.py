"""Read agent files: Markdown whose body is a profile's prompt, as Claude Code and opencode write them.

A project's files can only narrow what the user allows, and cannot choose another provider. So they need no trust.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from lsp_agent.config.files import (
    AGENT_FOLDERS,
    claudes_folder,
    codexs_folder,
    opencodes_folder,
    project_folders,
    table,
    walk,
)
from lsp_agent.config.opencode import OpencodeFile, opencode_files, permissions, switches
from lsp_agent.config.rules import RuleFile, parse_rule
from lsp_agent.config.settings import MODES, Decision, ProfileSettings, Rule, Settings, SettingsError
from lsp_agent.extensions.as_markdown import codexs_agent, opencodes_agent, opencodes_agents
from lsp_agent.extensions.frontmatter import Frontmatter, FrontmatterError
from lsp_agent.extensions.model_names import model_meant
from lsp_agent.extensions.profiles import DEFAULT, Definition
from lsp_agent.extensions.reader import Fault, Reader
from lsp_agent.guard.rulebook import concerns
from lsp_agent.models.providers import provider_names, provider_of
from lsp_agent.system.errors import ExplainedError
from lsp_agent.system.paths import canonical, settings_folder
from lsp_agent.system.validation import InvalidError, validate

MAX_BYTES = 64 << 10
_FIELDS = {
    **{name: name for name in ("inherits", "description", "temperature", "top_p")},
    **dict.fromkeys(("maxTurns", "maxSteps", "steps", "max_steps"), "max_steps"),
}
_MODES: dict[str, str] = {"default": "agent", "acceptEdits": "auto", **{str(mode): mode for mode in MODES}}
_EFFORTS = {"medium": "high", "xhigh": "max", **{effort: effort for effort in ("off", "low", "high", "max")}}

_Found = tuple[Path, Path | None, Callable[[], str]]
"""A file; the folder that it may not lead out of, if it is the project's; and what gives an agent file's text."""


def own_agents_folder() -> Path:
    return settings_folder() / "agents"


def read_agent_files(reader: Reader, settings: Settings) -> tuple[list[Definition], list[Fault]]:
    """The definitions, weakest first, and what is wrong with the files that are left out."""
    definitions, faults = list[Definition](), list[Fault]()
    for path, inside, text in _found(reader):
        try:
            found, wrong = read_agent_file(path, text(), settings, trusted=not inside)
        except ExplainedError as error:
            found, wrong = [], [Fault(path, 1, str(error), fatal=True, among_others=True)]
        definitions += found
        # The lines of Markdown that was made from another format are not those of its file.
        faults += wrong if path.suffix.lower() == ".md" else (fault._replace(line=1) for fault in wrong)
    return definitions, faults


def _found(reader: Reader) -> Iterator[_Found]:
    def text_of(path: Path, inside: Path | None) -> str:
        text = reader.read(canonical(path), inside)
        return codexs_agent(path, text) if path.suffix.lower() == ".toml" else text

    def in_folders(folders: Iterable[Path], inside: Path | None) -> Iterator[_Found]:
        for path in (Path(entry.path) for folder in folders for entry, _ in walk(folder)):
            if path.suffix.lower() in (".md", ".toml"):
                yield path, inside, partial(text_of, path, inside)

    def in_json(files: Iterable[OpencodeFile]) -> Iterator[_Found]:
        for file in files:
            for name in opencodes_agents(file):
                yield file.path, file.inside, partial(opencodes_agent, file, name, reader)

    root = reader.workspace.root
    opencode = opencode_files(root)
    users = [
        opencodes_folder() / "agent",
        *(folder / "agents" for folder in (opencodes_folder(), codexs_folder(), claudes_folder())),
        own_agents_folder(),
    ]
    yield from in_json(file for file in opencode if not file.inside)
    yield from in_folders(users, None)
    yield from in_json(file for file in opencode if file.inside)
    for above, top in reversed(project_folders(root).items()):
        yield from in_folders((above / name for name in AGENT_FOLDERS if above / name not in users), top)


def read_agent_file(
    path: Path, text: str, settings: Settings, *, trusted: bool
) -> tuple[list[Definition], list[Fault]]:
    try:
        return _read(path, text, settings, trusted=trusted), []
    except ExplainedError as error:
        return [], [Fault(path, error.line if isinstance(error, FrontmatterError) else 1, str(error), fatal=True)]


def _read(path: Path, text: str, settings: Settings, *, trusted: bool) -> list[Definition]:
    """A file with no frontmatter, such as a README, is no profile."""
    if len(text.encode()) > MAX_BYTES:
        raise ExplainedError(f"An agent file can be at most {MAX_BYTES >> 10} KB.")
    file = Frontmatter(text)
    if not file or file.flag("disable", default=False) or file.flag("disabled", default=False):
        return []
    name = re.sub(r"[^\w.-]+", "-", unicodedata.normalize("NFC", file.text("name") or path.stem))
    if name == DEFAULT:
        raise ExplainedError("Only the settings can change the default profile, build. Give this one another name.")
    listed = _rules([] if table(file, "tools") else file.words("tools"), "allow")
    limits = _limits(file, listed)
    try:
        granting = [*permissions(file)]
    except SettingsError as error:
        raise FrontmatterError(str(error), max(map(file.line, ("permission", "permissions")))) from None
    rules = RuleFile(str(path), limits, trusted=False), RuleFile(str(path), granting, trusted)
    own = _settings(file, [rule.tool for rule in listed], settings, trusted=trusted)
    return [Definition(name, str(path), own, rules, (*_shut_out(limits), *_shut_out(granting)), trusted)]


def _settings(file: Frontmatter, tools: list[str], settings: Settings, *, trusted: bool) -> ProfileSettings:
    values: dict[str, Any] = {ours: file.text(theirs) for theirs, ours in _FIELDS.items() if file.text(theirs)}
    model = model_meant(file.text("model"), settings, any_provider=trusted)
    values["model"] = model if provider_of(model or "") in provider_names(settings) else None
    values["mode"] = _MODES.get(file.text("permissionMode") or file.text("mode"))
    values["effort"] = _EFFORTS.get(file.text("effort"))
    prompt = file.body
    if skills := file.words("skills"):
        prompt, tools = f"{prompt}\n\nLoad these skills first: {', '.join(skills)}.", tools and [*tools, "skill"]
    try:
        return validate(values | {"prompt": prompt.strip() or None, "tools": tools or None}, ProfileSettings)
    except InvalidError as error:
        lines = (file.line(theirs) for theirs, ours in _FIELDS.items() if theirs in file and f"`{ours}`" in str(error))
        raise FrontmatterError(str(error), min(lines, default=1)) from None


def _limits(file: Frontmatter, listed: list[Rule]) -> list[Rule]:
    """`Bash(git:*)` among the listed tools means no other command. It grants nothing."""
    whole = {rule.tool for rule in listed if rule.pattern == "*"}
    in_part = [rule for rule in listed if rule.tool not in whole]
    closed = [Rule(tool=tool, action="deny") for tool in sorted({rule.tool for rule in in_part})]
    return [*closed, *in_part, *switches(file), *_rules(file.words("disallowedTools"), "deny")]


def _rules(entries: list[str], action: Decision) -> list[Rule]:
    return [parse_rule(entry, action) for entry in entries]


def _shut_out(rules: Sequence[Rule]) -> Iterator[str]:
    """The tools that are denied with no exception."""
    for index, rule in enumerate(rules):
        later = (each for each in rules[index:] if each.action != "deny")
        excepted = any(concerns(rule, [each.tool]) or concerns(each, [rule.tool]) for each in later)
        if (rule.action, rule.pattern) == ("deny", "*") and not excepted:
            yield rule.tool
