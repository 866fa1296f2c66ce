"""Turn what a user or a model wrote into a Struct, naming every fault at once.

Settings and tool arguments are msgspec Structs because both are needed before a run's first request, and
importing pydantic would make that a third later.
"""

import re
from collections.abc import Mapping
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec

S = TypeVar("S", bound=msgspec.Struct)

_WORDING = (
    (re.compile(r"Object contains unknown field `(.*)`"), "`{where}.{0}` is not known"),
    (re.compile(r"Object missing required field `(.*)`"), "`{where}.{0}` is required"),
    (re.compile(r"(.*)"), "`{where}` is wrong: {0}"),
)


class InvalidError(Exception):
    pass


def validate(values: Mapping[str, Any], kind: type[S]) -> S:
    """Numbers and booleans may come as strings."""
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidError("; ".join(_faults(values, kind)) or str(error)) from None


def _faults(values: Mapping[str, Any], kind: type[msgspec.Struct]) -> list[str]:
    fields = {field.name: field for field in msgspec.structs.fields(kind)}
    faults = [f"`{name}` is required" for name, field in fields.items() if field.required and name not in values]
    for name, value in values.items():
        if name not in fields:
            faults.append(f"`{name}` is not known")
            continue
        try:
            msgspec.convert(value, fields[name].type, strict=False)
        except msgspec.ValidationError as error:
            faults.append(_describe(name, fields[name].type, str(error)))
    return faults


def _describe(name: str, annotation: Any, message: str) -> str:
    for option in (annotation, *get_args(annotation)):
        if get_origin(option) is Literal:
            return f"`{name}` must be one of: {', '.join(get_args(option))}"
    reason, _, place = message.partition(" - at `$")
    where = name + place.removesuffix("`").replace("[...]", ".*")
    return next(text.format(m[1], where=where) for pattern, text in _WORDING if (m := pattern.match(reason)))
