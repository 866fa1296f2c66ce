"""The fields between two `---` lines at the top of a Markdown file.

They look like YAML and often are not: `description: Use when: x`, `argument-hint: [a] [b]`. So each field is read by
itself, when it is asked for, and one that is not YAML is the text that was written. Every scalar is a string.

Only lists, maps and escapes need PyYAML, whose import would add 15 ms to the start of everyone who has a skill.
"""

import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from lsp_agent.system.errors import ExplainedError

MAX_CHARACTERS = 1 << 16
MAX_DEPTH = 16

_FENCES = ("---", "...")
_KEY = re.compile(r"""(["']?)(\w[\w .$/-]*)\1:(?!//)(.*)""")
_BLOCK = re.compile(r"([|>])[+\-\d]{0,2}(?:\s+#.*)?")
_QUOTED = re.compile(r'"([^"\\]*)"|\'([^\']*)\'')
_COLLECTION = re.compile(r"""-(?:\s|$)|(?:[^\s"']+|"[^"]*"|'[^']*'):(?:\s|$)|[\[{"']""")
# In prose, `#12` is more likely meant than a comment.
_COMMENT = re.compile(r"(?:^|\s)#(?:\s.*)?$")
_TRUTH = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


class FrontmatterError(ExplainedError):
    def __init__(self, message: str, line: int) -> None:
        """Lines count from 1, at the top of the file."""
        super().__init__(message)
        self.line = line


class _Field(NamedTuple):
    line: int
    first: str
    """What follows the colon."""
    rest: list[str]

    @property
    def below(self) -> str:
        return textwrap.dedent("\n".join(self.rest)).strip("\n")

    @property
    def written(self) -> str:
        return _folded("\n".join(_COMMENT.sub("", line).strip() for line in (self.first, *self.rest)))


class Frontmatter(Mapping[str, Any]):
    """Its values are strings, and lists and maps of them. Making one, or reading a field, can be a fault."""

    def __init__(self, text: str) -> None:
        text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        lines = text.split("\n")
        start = next((index for index, line in enumerate(lines) if line.strip()), 0)
        self._fields: dict[str, _Field] = {}
        if lines[start].rstrip() == "---":
            lines = lines[self._read_fields(lines, start + 1) :]
        self.body = "\n".join(lines).strip()

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __contains__(self, name: object) -> bool:
        return name in self._fields

    def __getitem__(self, name: str) -> Any:
        field = self._fields[name]
        if block := _BLOCK.fullmatch(field.first):
            return field.below.strip() if block[1] == "|" else _folded(field.below)
        if not "".join(field.rest).strip() and (quoted := _QUOTED.fullmatch(field.first)):
            return quoted[1] or quoted[2] or ""
        if field.first.startswith(("[", "{", '"', "'", "&")):
            return _yaml(name, field, strict=False)
        if not _COMMENT.sub("", field.first) and _COLLECTION.match(field.written):
            return _yaml(name, field, strict=True)
        return "" if field.written in ("~", "null") else field.written

    def line(self, name: str) -> int:
        return self._fields[name].line if name in self else 1

    def text(self, name: str) -> str:
        """Empty if it is absent. What only looks like a list or a map, such as `[file]`, is given as written."""
        try:
            value = self.get(name, "")
        except FrontmatterError:
            value = None
        return value if isinstance(value, str) else self.written(name)

    def written(self, name: str) -> str:
        """Not read as YAML, and with its lines joined."""
        return self._fields[name].written if name in self else ""

    def words(self, name: str) -> list[str]:
        """A list, or a string that is split as `_split_words` does."""
        value = self.get(name, "")
        # YAML would split `[Bash(a, b)]` inside the brackets.
        if isinstance(value, list) and (bare := re.fullmatch(r"""\[([^"']*)\]""", self._fields[name].written)):
            value = bare[1]
        if isinstance(value, str):
            return _split_words(value[1:-1] if value.startswith("[") and value.endswith("]") else value)
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise FrontmatterError(f"`{name}` must be a list of names, or names with commas between.", self.line(name))
        return [word for item in value for word in _split_words(item)]

    def flag(self, name: str, *, default: bool) -> bool:
        if (said := self.text(name).lower()) and said not in _TRUTH:
            raise FrontmatterError(f"`{name}` must be true or false.", self.line(name))
        return _TRUTH.get(said, default)

    def _read_fields(self, lines: list[str], start: int) -> int:
        """Returns where the body starts."""
        end = next((index for index in range(start, len(lines)) if lines[index].rstrip() in _FENCES), None)
        if end is None:
            raise FrontmatterError("The frontmatter never ends. Close it with a line of ---.", start)
        if len(block := "\n".join(lines[start:end])) > MAX_CHARACTERS:
            raise FrontmatterError(f"The frontmatter can be at most {MAX_CHARACTERS:,} characters.", start)
        field = None
        for number, line in enumerate(textwrap.dedent(block).split("\n"), start + 1):
            if key := _KEY.fullmatch(line):
                field = self._fields[key[2].rstrip()] = _Field(number, key[3].strip(), [])
            elif line.startswith("#"):
                continue
            elif field:
                field.rest.append(line)
            elif line.strip():
                raise FrontmatterError("Expected a field, such as `description: what it is for`.", number)
        return end + 1


def _split_words(text: str) -> list[str]:
    """At spaces and commas, except inside round brackets: `Read, Bash(git status:*)` is two."""
    words, depth = [""], 0
    for character in text:
        depth = max(0, depth + (character == "(") - (character == ")"))
        if depth or not (character == "," or character.isspace()):
            words[-1] += character
        else:
            words.append("")
    return [word for word in words if word]


def _folded(text: str) -> str:
    """Lines join with a space, and a blank line parts them."""
    return "\n".join(" ".join(paragraph.split("\n")) for paragraph in text.strip().split("\n\n"))


def _yaml(name: str, field: _Field, *, strict: bool) -> Any:
    """Unless `strict`, what is not YAML is taken as text."""
    import yaml

    source = "\n".join([f"value: {field.first}", *(f" {line}".expandtabs(2) for line in field.rest)])
    try:
        depth = 0
        for event in yaml.parse(source, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise FrontmatterError(f"`{name}` can be at most {MAX_DEPTH} levels deep.", field.line)
            # A few lines of aliases can stand for billions of values.
            if isinstance(event, yaml.AliasEvent):
                raise FrontmatterError(f"`{name}` uses a YAML alias. Write the value out, or quote it.", field.line)
        return yaml.load(source, yaml.BaseLoader)["value"]
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        if not strict:
            return field.written
        below = mark.line if (mark := getattr(error, "problem_mark", None)) else 0
        problem = getattr(error, "problem", None) or "it holds a character that YAML does not allow"
        raise FrontmatterError(f"`{name}` is not valid YAML: {problem}.", field.line + below) from None
