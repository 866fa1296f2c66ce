"""Semantic tokens. The editor is told one legend before any server has started, so each server's is mapped to it."""

from collections.abc import Callable, Sequence
from functools import cache

from lsp_agent.system.wire import Json

# The standard's, then those that the tested servers add.
_TYPES = """
    namespace type class enum interface struct typeParameter parameter variable property enumMember event function
    method macro keyword modifier comment string number regexp operator decorator label
    selfParameter clsParameter builtinConstant member concept unknown bracket angle arithmetic attributeBracket
    attribute bitwise boolean brace builtinAttribute builtinType character colon comma comparison constParameter const
    deriveHelper derive dot escapeSequence formatSpecifier generic invalidEscapeSequence lifetime logical macroBang
    negation parenthesis procMacro punctuation selfKeyword selfTypeKeyword semicolon static toolModule typeAlias union
    unresolvedReference
"""
# Modifiers are the bits of a 31-bit number, so the rarest are left out.
_MODIFIERS = """
    declaration definition readonly static deprecated abstract async modification documentation defaultLibrary
    builtin classMember parameter local escapeSequence mutable reference unsafe consuming controlFlow constant library
    public trait virtual functionScope classScope fileScope globalScope usedAsMutableReference format
"""
LEGEND = {"tokenTypes": _TYPES.split(), "tokenModifiers": _MODIFIERS.split()}

Column = Callable[[int, int], int]
"""From a line and a column in the server's encoding, to the column in the editor's."""


def map_tokens(data: Sequence[int], legend: Json, column: Column | None) -> list[int]:
    """A token of a type that is not in our legend is dropped."""
    numbers = {name: number for number, name in enumerate(LEGEND["tokenTypes"])}
    types = {theirs: numbers[name] for theirs, name in enumerate(legend["tokenTypes"]) if name in numbers}
    ours = LEGEND["tokenModifiers"]
    bits = [(1 << n, 1 << ours.index(name)) for n, name in enumerate(legend["tokenModifiers"]) if name in ours]

    @cache
    def modifiers(mask: int) -> int:
        return sum(our_bit for their_bit, our_bit in bits if mask & their_bit)

    mapped: list[int] = []
    line = start = last_line = last_start = 0
    for down, right, length, kind, mask in zip(*[iter(data)] * 5, strict=False):
        line, start = line + down, right if down else start + right
        if kind in types:
            at = column(line, start) if column else start
            length = column(line, start + length) - at if column else length
            mapped += (
                line - last_line,
                at - last_start if line == last_line else at,
                length,
                types[kind],
                modifiers(mask),
            )
            last_line, last_start = line, at
    return mapped
