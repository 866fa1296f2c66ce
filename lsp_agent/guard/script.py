"""Take a shell script apart into the commands that it runs and the files that it redirects.

tree-sitter-bash passes over some substitutions and line continuations. Wherever it may have, and wherever a
program's name is known only at run time, the script is marked as not understood.
"""

import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import tree_sitter_bash
from msgspec import Struct
from tree_sitter import Language, Node, Parser

from lsp_agent.guard.programs import UnknownUseError, Word, unwrap

Folders = frozenset[Path | None]
"""Where a command may be run from. None is a folder that is known only at run time."""

_MAX_BYTES = 200_000
_MAX_DEPTH = 150
_MAX_FOLDERS = 8
_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_REPEATED = ("for_statement", "c_style_for_statement", "while_statement", "function_definition")
_SUBSHELLS = ("subshell", "command_substitution", "process_substitution")
_BUILTINS = ("declaration_command", "unset_command", "variable_assignment")
_SUBSTITUTION = re.compile(r"(?<!\\)(?:\\\\)*(?:`|\$\()")
_BETWEEN_WORDS = re.compile(r"[ \t]*|[ \t]+(?:\\\n[ \t]*)+|(?:\\\n[ \t]+)+")
_PLAIN_EXPANSION = re.compile(
    r"\$\{[#!]?(?:\w+|[@*?!$#-])(?:\[(?:\d+|[@*])\])?(?:(?::?[-+?]|[#%/^,]).*|(?::\d+){1,2})?\}", re.DOTALL
)


class Part(Struct, frozen=True):
    words: tuple[Word, ...]
    folders: Folders
    source: str = ""
    """As it was written."""
    variables: tuple[str, ...] = ()
    """The assignments in front of it."""
    wraps: bool = False
    """It only starts another part, as `timeout` does."""


class Redirection(Struct, frozen=True):
    target: Word
    writes: bool
    folders: Folders


class Script(Struct):
    parts: list[Part] = []
    redirections: list[Redirection] = []
    understood: bool = True


def read_script(text: str, folder: Path | None) -> Script:
    reader = _Reader()
    reader.read(text, frozenset([folder]))
    return reader.script


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


def _text(node: Node | None) -> str:
    return ((node and node.text) or b"").decode()


class _Reader:
    """Each method takes the folders before a node, and gives those after it if it succeeds."""

    def __init__(self) -> None:
        self.script = Script()
        self._depth = 0

    def read(self, text: str, folders: Folders) -> Folders:
        data = text.encode(errors="replace")
        # To the grammar a carriage return is a space, and to bash a letter.
        if len(data) > _MAX_BYTES or re.search(r"[\r\v\f]", text):
            self.script.understood = False
        tree = _parser().parse(data[:_MAX_BYTES]).root_node
        self.script.understood &= not tree.has_error
        return self._node(tree, folders)

    def _node(self, node: Node, folders: Folders, redirects: Sequence[Node] = ()) -> Folders:
        if self._depth > _MAX_DEPTH:
            self.script.understood = False
            return folders
        self._depth += 1
        try:
            return self._visit(node, folders, redirects)
        finally:
            self._depth -= 1

    def _visit(self, node: Node, folders: Folders, redirects: Sequence[Node]) -> Folders:
        """The grammar hangs the redirections of `a && b > f` on the whole list, so they are handed down to `b`."""
        if node.type == "redirected_statement" and (body := node.child_by_field_name("body")):
            return self._node(body, folders, [*(each for each in node.children if each.type in _REDIRECTS), *redirects])
        if node.type == "command":
            return self._command(node, folders, redirects)
        if node.type in ("list", "pipeline"):
            return self._chain(node, folders, redirects)
        for redirect in redirects:
            self.script.understood &= not self._redirect(redirect, folders)
        if node.type in _REDIRECTS:
            self.script.understood &= not self._redirect(node, folders)
            return folders
        if node.type in _BUILTINS:
            self._builtin(node, folders)
        if node.type in _REPEATED and re.search(r"\b(cd|pushd|popd)\b", _text(node)):
            folders |= {None}
        if variable := node.child_by_field_name("variable"):
            self.script.parts.append(Part((), folders, variables=(f"{_text(variable)}=",)))
        self._distrust(node)
        after = self._sequence(node.named_children, folders)
        return folders if node.type in _SUBSHELLS else after

    def _sequence(self, nodes: Sequence[Node], folders: Folders) -> Folders:
        """A `cd` may fail, and then what follows it runs where it was."""
        for node in nodes:
            folders |= self._node(node, folders)
        return folders if len(folders) <= _MAX_FOLDERS else frozenset([None])

    def _chain(self, node: Node, folders: Folders, redirects: Sequence[Node]) -> Folders:
        links = [child for child in node.named_children if child.type != "comment"]
        if node.type == "pipeline":
            for link in links:
                self._node(link, folders, redirects if link == links[-1] else ())
            return folders
        first, second = links[0], links[-1]
        between = self._node(first, folders)
        if any(child.type == "&&" for child in node.children):
            return self._node(second, between, redirects)
        after = self._node(second, folders | between, redirects)
        return between if re.match(r"exit\b", _text(second)) else between | after

    def _command(self, node: Node, folders: Folders, redirects: Sequence[Node]) -> Folders:
        source, end = node.text or b"", node.start_byte
        variables: list[str] = []
        pieces: list[Node] = []
        for child in node.children:
            gap = source[end - node.start_byte : child.start_byte - node.start_byte].decode()
            self.script.understood &= bool(_BETWEEN_WORDS.fullmatch(gap)) and "\n" not in _text(child)[:1]
            end = child.end_byte
            if child.type in _REDIRECTS:
                pieces += self._redirect(child, folders)
            elif child.type == "variable_assignment":
                variables.append(_text(child))
                self._sequence(child.named_children, folders)
            else:
                pieces.append(child)
        pieces += (piece for redirect in redirects for piece in self._redirect(redirect, folders))
        self._sequence(pieces, folders)
        return self._run(Part(tuple(map(_word, pieces)), folders, source.decode(), tuple(variables)))

    def _run(self, part: Part) -> Folders:
        words, folders = part.words, part.folders
        try:
            wrapped = unwrap(words)
        except UnknownUseError:
            self.script.understood, wrapped = False, None
        if wrapped is None:
            self.script.parts.append(part)
            return _change_folder(words, folders)
        self.script.parts.append(Part(words, folders, part.source, part.variables, wrapped.transparent))
        if wrapped.variables:
            self.script.parts.append(Part((), folders, variables=wrapped.variables))
        after = folders
        for inner in wrapped.commands:
            after |= self.read(inner, folders) if isinstance(inner, str) else self._run(Part(inner, folders))
        return after

    def _builtin(self, node: Node, folders: Folders) -> None:
        if node.type == "variable_assignment":
            self.script.parts.append(Part((), folders, variables=(_text(node),)))
        elif any(child.type != "variable_assignment" for child in node.named_children):
            self.script.parts.append(Part(tuple(Word(_text(child)) for child in node.children), folders, _text(node)))

    def _redirect(self, node: Node, folders: Folders) -> list[Node]:
        """Returns the words after its target, which belong to the command."""
        if node.type == "heredoc_redirect":
            quoted = any(re.search(r"['\"\\]", _text(each)) for each in node.children if each.type == "heredoc_start")
            words = node.children_by_field_name("argument")
            skipped = ("heredoc_start", "heredoc_end", *(["heredoc_body"] if quoted else []))
            self._sequence(
                [each for each in node.named_children if each.type not in skipped and each not in words], folders
            )
            return words
        destinations = node.children_by_field_name("destination")
        target, words = next(iter(destinations), None), destinations[1:]
        self._sequence([each for each in node.named_children if each not in words], folders)
        operator = "".join(child.type for child in node.children if not child.is_named)
        duplicates = operator.endswith("&") and re.fullmatch(r"\d*-?", _text(target))
        if target and not duplicates and target.type != "process_substitution":
            self.script.redirections.append(Redirection(_word(target), ">" in operator, folders))
        return words

    def _distrust(self, node: Node) -> None:
        """Look for what bash would run and the grammar has taken for text."""
        if node.type in ("word", "regex", "string_content", "extglob_pattern", "heredoc_body"):
            text, start = node.text or b"", node.start_byte
            for child in reversed(node.named_children):
                if child.type != "heredoc_content":
                    text = text[: child.start_byte - start] + text[child.end_byte - start :]
            self.script.understood &= not _SUBSTITUTION.search(text.decode())
        elif node.type == "expansion":
            self.script.understood &= bool(_PLAIN_EXPANSION.fullmatch(_text(node)))
        elif node.type == "command_substitution" and _text(node).startswith("`"):
            self.script.understood &= "\\" not in _text(node)
        elif node.type == "raw_string" and re.search(r"\[.*(\$\(|`)", _text(node), re.DOTALL):
            # Arithmetic evaluates an array's index, even one that came from quoted text.
            self.script.understood &= not (node.parent and node.parent.type != "command")


def _word(node: Node) -> Word:
    text = _text(node)
    match node.type:
        case "command_name" | "concatenation" | "string":
            pieces = [_word(child) for child in node.children if child.type != '"']
            if node.type == "string" and not any(
                child.type.endswith(("expansion", "substitution")) for child in node.children
            ):
                return Word(re.sub(r'\\([$`"\\])|\\\n', r"\1", text[1:-1]))
            braces = node.type == "concatenation" and re.search(r"\{.*(,|\.\.).*\}", text)
            known = all(piece.known for piece in pieces) and not braces
            return Word("".join(piece.text for piece in pieces), known, any(piece.wild for piece in pieces))
        case "raw_string":
            return Word(text[1:-1])
        case "word":
            first = not (node.parent and node.parent.type == "concatenation" and node.prev_sibling)
            plain = re.sub(r"\\(.)", r"\1", text)
            plain = os.path.expanduser(plain) if first and text.startswith("~") else plain
            return Word(plain, not (first and re.match(r"~[-+\d]", text)), bool(re.search(r"(?<!\\)[*?[]", text)))
        case "simple_expansion" | "expansion" if text in ("$HOME", "${HOME}"):
            return Word(str(Path.home()))
    return Word(text, known=node.type in ("number", "string_content") or not node.is_named)


def _change_folder(words: Sequence[Word], folders: Folders) -> Folders:
    if not words or words[0].text not in ("cd", "pushd", "popd"):
        return folders
    arguments = [word for word in words[1:] if word.text not in ("--", "-P", "-L")]
    if len(arguments) != 1 or not arguments[0].exact or arguments[0].text.startswith(("-", "+")):
        return frozenset([None])
    return frozenset(folder and Path(os.path.normpath(folder / arguments[0].text)) for folder in folders)
