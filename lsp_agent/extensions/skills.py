"""Skills and custom commands: Markdown that is loaded by name, with arguments."""

import re
import shlex
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lsp_agent.config.opencode import OpencodeFile
from lsp_agent.config.rules import rule_from_claude
from lsp_agent.config.settings import Rule, SettingsError
from lsp_agent.config.skill_files import Place, SkillFile, privileges_in
from lsp_agent.extensions.as_markdown import opencodes_command
from lsp_agent.extensions.frontmatter import Frontmatter, FrontmatterError
from lsp_agent.extensions.reader import Fault, Reader
from lsp_agent.system.paths import canonical
from lsp_agent.text.document import Document
from lsp_agent.text.phrases import clipped, one_line
from lsp_agent.text.shares import fair_shares
from lsp_agent.workspace.files import FileError

MAX_CHARACTERS = 256 << 10
_NAME_LENGTH = 64
_DESCRIPTION_LENGTH = 1024
_SHORTEST_DESCRIPTION = 40
_FOLDER = "${CLAUDE_SKILL_DIR}"
_PLACEHOLDER = r"\$ARGUMENTS\[(?P<index>\d{1,3})\]|\$(?P<number>\d{1,3})(?!\d)|\$(?P<name>[A-Z][A-Z\d_]*)"


class Skill(NamedTuple):
    file: SkillFile
    name: str
    description: str
    hint: str
    body: str
    for_model: bool
    for_user: bool
    grants: Sequence[Rule]
    model: str
    profile: str
    """Whose prompt and limits hold when the user runs it."""

    @property
    def folder(self) -> Path:
        return self.file.real.parent

    def filled_in(self, arguments: str) -> str:
        """A placeholder for which there is no argument stays, as `$1` may be a shell's or a price."""
        words, used = _words(arguments), False
        named = {name: value for name, equals, value in (word.partition("=") for word in words) if equals}

        def value_of(placeholder: re.Match[str]) -> str:
            nonlocal used
            if placeholder["name"]:
                value = (named | {"ARGUMENTS": arguments}).get(placeholder["name"])
            else:
                index = int(placeholder["index"] or int(placeholder["number"]) - self.file.place.first_argument)
                value = words[index] if 0 <= index < len(words) else None
            used |= value is not None
            return placeholder[0] if value is None else value

        text = str(self.folder).join(re.sub(_PLACEHOLDER, value_of, piece) for piece in self.body.split(_FOLDER))
        return text if used or not arguments else f"{text}\n\nARGUMENTS: {arguments}"

    def prompt(self, arguments: str) -> str:
        lines = [f"The skill {self.name} has these instructions from the user. Follow them."]
        if not self.file.place.holds_commands:
            lines.append(f"Its files are in {self.folder}, where its relative paths start.")
        # Other agents run these unasked. Here they pass the guard like any call.
        if "!`" in self.body:
            lines.append("First run each !`command` in it, whose output belongs there.")
        if re.search(r"(?<!\S)@[\w$]*[./$]", self.body):
            lines.append("Read each @file that it names.")
        return f"{' '.join(lines)}\n\n{self.filled_in(arguments.strip())}"


def read_skill(file: SkillFile, text: str) -> tuple[Skill | None, list[Fault]]:
    try:
        if len(text) > MAX_CHARACTERS:
            raise FrontmatterError(f"A skill can be at most {MAX_CHARACTERS:,} characters. Move some to a file.", 1)
        page = Frontmatter(text)
        is_command = file.place.holds_commands
        if not (name := skill_name(("" if is_command else page.text("name")) or file.name)):
            raise FrontmatterError("Its name needs a letter or a digit.", page.line("name"))
        description = page.text("description") or _first_paragraph(page.body)
        if not description:
            raise FrontmatterError("It is empty. Write the instructions below the frontmatter.", 1)
        # Only in Claude Code's format is a command also for the model, and only if it says what it is for.
        offered = not is_command or ("description" in page and not file.place.first_argument)
        for_model = not page.flag("disable-model-invocation", default=not offered)
        for_user = page.flag("user-invocable", default=True)
    except FrontmatterError as error:
        return None, [Fault(file.path, error.line, f"{error} It is not loaded.", fatal=True)]
    grants, faults = _grants(file, page)
    description = clipped(one_line(f"{description} {page.text('when_to_use')}"), _DESCRIPTION_LENGTH)
    hint, profile = one_line(page.text("argument-hint")), page.text("agent")
    model = "" if page.text("model") == "inherit" else page.text("model")
    return Skill(file, name, description, hint, page.body, for_model, for_user, grants, model, profile), faults


def skill_name(text: str) -> str:
    """As it can be typed after a slash, also if macOS has stored its accents apart from their letters."""
    return re.sub(r"[^\w:-]+", "-", unicodedata.normalize("NFC", text).lower()).strip("-:_")[:_NAME_LENGTH]


class Library:
    """The skills in some files. Of two with one name, a skill wins over a command, and otherwise the first."""

    def __init__(self, files: Iterable[SkillFile], reader: Reader, hashed: Mapping[Path, bytes], trusted: bool) -> None:
        """`hashed` is what the project's files held when its trust was checked."""
        self._reader, self._hashed, self._trusted = reader, hashed, trusted
        self.skills: dict[str, Skill] = {}
        self.faults: list[Fault] = []
        self.waiting: list[Skill] = []
        """These get their tools and model once the project is trusted."""
        seen = set()
        for file in sorted(files, key=lambda file: file.place.holds_commands):
            if (key := (file.real, file.place.holds_commands and file.name)) not in seen:
                seen.add(key)
                self._add(file, partial(self._text_of, file))

    def add_commands_of(self, settings: OpencodeFile) -> None:
        place = Place(settings.path.parent, settings.inside, first_argument=1, holds_commands=True)
        for name in settings.commands:
            file = SkillFile(settings.path, settings.path, name, place)
            self._add(file, partial(opencodes_command, settings, name, self._reader))

    def _text_of(self, file: SkillFile) -> str:
        # A command may have put a link in the place of a project's file since it was found.
        return self._reader.read(canonical(file.path) if file.place.inside else file.real, file.place.inside)

    def _add(self, file: SkillFile, read: Callable[[], str]) -> None:
        try:
            text = read()
        except FileError as error:
            self._fault(file, str(error), fatal=True)
            return
        skill, faults = read_skill(file, text)
        self.faults += faults
        if skill and (first := self.skills.get(skill.name)):
            # A copy for each agent is how many people share a skill between them.
            if (first.description, first.body) != (skill.description, skill.body):
                other = self._reader.workspace.name(first.file.path)
                self._fault(file, f"A duplicate: {other} is also named {skill.name}, and wins.")
        elif skill:
            privileged = not (skill.grants or skill.model) or self._may_have_privileges(skill, text)
            self.skills[skill.name] = skill if privileged else skill._replace(grants=(), model="")

    def _fault(self, file: SkillFile, message: str, *, fatal: bool = False) -> None:
        self.faults.append(Fault(file.path, 1, message, fatal, among_others=True))

    def _may_have_privileges(self, skill: Skill, text: str) -> bool:
        file = skill.file
        if not (file.place.inside or file.place.downloaded):
            return True
        data = self._hashed.get(file.path, b"")
        if Document.decode(data).plain != text or not _shows_all(skill, data):
            why = "they count only in your own skills, and in a project's usual folders once they are saved"
            self._fault(file, f"`allowed-tools` and `model` are ignored, as {why}.")
            return False
        if not self._trusted:
            self.waiting.append(skill)
        return self._trusted


def listing(skills: Sequence[Skill], room: int) -> str:
    """A line for each, in about that many characters. Descriptions are cut first, then dropped, and then names."""
    left = room - sum(len(skill.name) + len("- : \n") for skill in skills)
    if left < sum(min(len(skill.description), _SHORTEST_DESCRIPTION) for skill in skills):
        names = ", ".join(skill.name for skill in skills)
        names = names if len(names) <= room else f"{names[:room].rpartition(', ')[0]}, and more"
        return f"{names}\nCall skill with a `query` to see what they are for."
    shares = zip(skills, fair_shares([len(skill.description) for skill in skills], left), strict=True)
    return "\n".join(f"- {skill.name}: {clipped(skill.description, share)}" for skill, share in shares)


def _shows_all(skill: Skill, data: bytes) -> bool:
    """Whether the trust question, which does not parse the file, quoted what the file turns out to ask for."""
    shown, _ = read_skill(skill.file, "\n".join(["---", *privileges_in(data), "---", "Body"]))
    return shown is not None and (shown.grants, shown.model) == (skill.grants, skill.model)


def _grants(file: SkillFile, page: Frontmatter) -> tuple[list[Rule], list[Fault]]:
    try:
        entries = [word.replace(_FOLDER, str(file.real.parent)) for word in page.words("allowed-tools")]
        return [rule_from_claude(entry, "allow", Path("allowed-tools")) for entry in entries], []
    except (FrontmatterError, SettingsError) as error:
        line = error.line if isinstance(error, FrontmatterError) else page.line("allowed-tools")
        return [], [Fault(file.path, line, f"{error} No tool is allowed by it.")]


def _first_paragraph(body: str) -> str:
    """A heading counts only if there is nothing else."""
    prose = re.sub(r"(?m)^#+ .*", "", body).strip() or body.lstrip("# ")
    return prose.partition("\n\n")[0]


def _words(arguments: str) -> list[str]:
    """Quotes group words. A backslash is kept, for Windows paths."""
    lexer = shlex.shlex(arguments, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    try:
        return list(lexer)
    except ValueError:
        return arguments.split()
