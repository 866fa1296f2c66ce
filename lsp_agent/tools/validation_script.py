"""Parse a document and hold it to a JSON Schema. It runs as a process of its own, which can be stopped.

A schema's pattern can take for ever, and a few lines of YAML aliases can stand for billions of values.
"""

import json
import sys
import tomllib
from collections import Counter
from collections.abc import Hashable, Iterator
from datetime import date, time
from itertools import islice
from typing import Any

import jsonschema
import referencing
import referencing.exceptions
import yaml

_FAULTS_SHOWN = 30


class _Yaml(yaml.SafeLoader):
    """As most programs now read it: `on` and `no` are words, a date is text, and a key stands once."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        keys = Counter(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode) and key.value != "<<")
        for key, _ in reversed(node.value):
            if isinstance(key, yaml.ScalarNode) and keys[key.value] > 1:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value!r} stands twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)

    def _truth(self, node: yaml.ScalarNode) -> bool | str:
        return {"true": True, "false": False}.get(node.value.lower(), str(node.value))

    def _tagged(self, tag: str, node: yaml.Node) -> object:
        """Such as CloudFormation's `!Ref`, whose meaning is the program's own."""
        if isinstance(node, yaml.MappingNode):
            return self.construct_mapping(node, deep=True)
        return self.construct_sequence(node, deep=True) if isinstance(node, yaml.SequenceNode) else node.value


_Yaml.add_constructor("tag:yaml.org,2002:bool", _Yaml._truth)
_Yaml.add_multi_constructor("", _Yaml._tagged)


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if twice := [key for key, times in Counter(key for key, _ in pairs).items() if times > 1]:
        raise ValueError(f"the key {twice[0]!r} stands twice")
    return dict(pairs)


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def _documents(text: str, form: str) -> list[Any]:
    if form == "json":
        return [json.loads(text, object_pairs_hook=_once_each, parse_constant=_no_constant)]
    documents = [tomllib.loads(text)] if form == "toml" else [*yaml.load_all(text, _Yaml)] or [None]
    return list(map(_as_json, documents))


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _as_json(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_as_json, value))
    return value.isoformat() if isinstance(value, date | time) else value


def _faults(documents: list[Any], schema: Any) -> Iterator[str]:
    kind = jsonschema.validators.validator_for(schema)
    kind.check_schema(schema)
    # With a registry of its own it fetches nothing.
    validator = kind(schema, registry=referencing.Registry(), format_checker=kind.FORMAT_CHECKER)
    for number, document in enumerate(documents, 1):
        for error in validator.iter_errors(document):
            closest = jsonschema.exceptions.best_match([error])
            message = closest.message if len(closest.message) < 400 else f"...{closest.message[-400:]}"
            yield f"{f'document {number}, ' * (len(documents) > 1)}{closest.json_path}: {message}"


def _report(text: str, form: str, schema: str | None, schema_form: str) -> str:
    reading = "Not valid"
    try:
        documents = _documents(text, form)
        reading = "Could not tell, as the schema is not valid"
        faults = (
            []
            if schema is None
            else [*islice(_faults(documents, _documents(schema, schema_form)[0]), _FAULTS_SHOWN + 1)]
        )
    except referencing.exceptions.Unresolvable as error:
        return f"Could not tell: the schema refers to {error.ref}, and no other schema is fetched or read."
    except jsonschema.SchemaError as error:
        return f"{reading}: {error.json_path}: {error.message}"
    except RecursionError:
        return "Could not tell: it is nested too deeply."
    except (ValueError, yaml.YAMLError) as error:
        return f"{reading}: {error}"
    if not faults:
        return f"Valid {form.upper()}{'' if schema is None else ', and it fits the schema'}."
    return "\n".join(
        ["It does not fit the schema:", *faults[:_FAULTS_SHOWN], *["And more."] * bool(faults[_FAULTS_SHOWN:])]
    )


if __name__ == "__main__":
    json.dump(_report(**json.load(sys.stdin)), sys.stdout)
