"""Read import statements, well enough to tell what a fix imports and whether the project does so too. Pure."""

import re
from pathlib import Path
from typing import NamedTuple

from lsp_agent.language.outline import WORD

_PYTHON = (r"(?:from[ \t]+(?P<source>[\w.]+)[ \t]+)?import\b[ \t]*(?P<names>\([^)]*\)|(?:\\\n|.)*)",)
_TYPESCRIPT = (r"""import\s(?P<names>[\w$\s{},*]*?)from\s*["'](?P<source>[^"'\n]+)["'];?""",)
_GO = (r'(?:import[ \t]+)?(?P<names>\w*)[ \t]*"(?P<source>[\w./-]+)"$', r"(?:import \(|\)$)(?P<source>)(?P<names>)")
_RUST = (r"(?:pub[ \t]+)?use[ \t]+(?P<source>[\w:]+)::(?P<names>[^;]+);",)
_C = (r'#[ \t]*include[ \t]*[<"](?P<source>[^>"\n]+)[>"](?P<names>)',)
_BY_SUFFIX = {
    suffix: [re.compile(rf"^[ \t]*{form}", re.MULTILINE) for form in forms]
    for suffixes, forms in {
        ".py .pyi": _PYTHON,
        ".ts .tsx .mts .cts .js .jsx .mjs .cjs": _TYPESCRIPT,
        ".go": _GO,
        ".rs": _RUST,
        ".c .h .cc .cpp .cxx .hh .hpp .hxx": _C,
    }.items()
    for suffix in suffixes.split()
}
(PYTHON_STATEMENT,) = _BY_SUFFIX[".py"]


class Import(NamedTuple):
    source: str
    name: str
    """Empty where the source itself is what is imported."""

    def is_from(self, source: str) -> bool:
        """A relative source is spelled differently from each folder, so only its end can be compared."""
        if self.source.startswith(".") or source.startswith("."):
            return _last_part(self.source) == _last_part(source)
        return self.source == source


def imports_in(path: Path, text: str) -> set[Import]:
    found: set[Import] = set()
    for statement in (each for form in _BY_SUFFIX.get(path.suffix, ()) for each in form.finditer(text)):
        source, names = statement["source"], re.sub("#.*", "", statement["names"])
        if source is None:
            found.update(Import(module, "") for module in re.findall(r"(?:^|,)\s*([\w.]+)", names))
        elif source:
            source = source if source.strip(".") else f".{_package(path, source)}"
            found.update(Import(source, name) for name in WORD.findall(names) or [""] if name not in ("as", "type"))
    return found


def without_imports(path: Path, text: str) -> str:
    for form in _BY_SUFFIX.get(path.suffix, ()):
        text = form.sub("", text)
    return text


def _package(path: Path, dots: str) -> str:
    return path.parents[min(len(dots), len(path.parents)) - 1].name


def _last_part(source: str) -> list[str]:
    return WORD.findall(re.sub(r"(/index)?(\.[cm]?[jt]sx?)?$", "", source))[-1:]
