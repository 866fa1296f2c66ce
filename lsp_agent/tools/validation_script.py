"""Parse a document and hold it to a JSON Schema. It runs as a process of its own, which can be stopped.

A schema's pattern can take for ever, and a few lines of YAML aliases can stand for billions of values.
"""

import json
import re
import sys
import tomllib
from collections import Counter
from collections.abc import Hashable, Iterator
from itertools import islice
from typing import Any

import jsonschema
import referencing
import referencing.exceptions
import yaml

_FAULTS_SHOWN = 30
# YAML 1.2's. PyYAML's own are those of 1.1, in which `no` is false, `22:22` a number and `1e3` a word.
_PLAIN_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?[0-9]+|0o[0-7]+|0x[0-9a-fA-F]+",
    "float": r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)",
    "merge": r"<<",
}


class _Yaml(yaml.SafeLoader):
    """It gives what JSON could hold, and shares what an alias repeats. A key is its text, and stands once."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        self.flatten_mapping(node)
        if odd := next((key for key, _ in node.value if not isinstance(key, yaml.ScalarNode)), None):
            raise yaml.MarkedYAMLError(problem="a key is a list or a mapping", problem_mark=odd.start_mark)
        return {key.value: self.construct_object(value, deep) for key, value in node.value}

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """Before merges are put in, as a mapping may override those."""
        node, seen = super().compose_mapping_node(anchor), set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode) and key.value != "<<"):
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value!r} stands twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return node

    def _integer(self, node: yaml.ScalarNode) -> int:
        return int(node.value, 0 if node.value.startswith(("0o", "0x")) else 10)

    def _tagged(self, tag: str, node: yaml.Node) -> object:
        """Such as CloudFormation's `!Ref`, whose meaning is the program's own."""
        if isinstance(node, yaml.MappingNode):
            return self.construct_mapping(node, deep=True)
        return self.construct_sequence(node, deep=True) if isinstance(node, yaml.SequenceNode) else node.value


_Yaml.yaml_implicit_resolvers = {
    None: [(f"tag:yaml.org,2002:{tag}", re.compile(rf"({pattern})\Z")) for tag, pattern in _PLAIN_SCALARS.items()]
}
_Yaml.add_constructor("tag:yaml.org,2002:int", _Yaml._integer)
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
    if form == "toml":
        return [json.loads(json.dumps(tomllib.loads(text), default=lambda moment: moment.isoformat()))]
    return [*yaml.load_all(text, _Yaml)] or [None]


def _faults(documents: list[Any], schema: Any) -> Iterator[str]:
    kind = jsonschema.validators.validator_for(schema)
    kind.check_schema(schema)
    # With a registry of its own it fetches nothing.
    validator = kind(schema, registry=referencing.Registry(), format_checker=kind.FORMAT_CHECKER)
    for number, document in enumerate(documents, 1):
        for error in validator.iter_errors(document):
            closest = jsonschema.exceptions.best_match([error])
            message = closest.message if len(closest.message) < 400 else f"...{closest.message[-400:]}"
            where = f"document {number}, " if len(documents) > 1 else ""
            yield f"{where}{closest.json_path}: {message}"


def _report(text: str, form: str, schema: str | None, schema_form: str) -> str:
    verdict_if_unreadable = "Not valid"
    try:
        documents = _documents(text, form)
        verdict_if_unreadable = "Could not tell, as the schema is not valid"
        found = () if schema is None else _faults(documents, _documents(schema, schema_form)[0])
        faults = [*islice(found, _FAULTS_SHOWN + 1)]
    except referencing.exceptions.Unresolvable as error:
        return f"Could not tell: the schema refers to {error.ref}, and no other schema is fetched or read."
    except jsonschema.SchemaError as error:
        return f"{verdict_if_unreadable}: {error.json_path}: {error.message}"
    except RecursionError:
        return "Could not tell: it is nested too deeply."
    except (ValueError, yaml.YAMLError) as error:
        return f"{verdict_if_unreadable}: {error}"
    if not faults:
        return f"Valid {form.upper()}{'' if schema is None else ', and it fits the schema'}."
    more = ["And more."] if len(faults) > _FAULTS_SHOWN else []
    return "\n".join(["It does not fit the schema:", *faults[:_FAULTS_SHOWN], *more])


if __name__ == "__main__":
    json.dump(_report(**json.load(sys.stdin)), sys.stdout)
