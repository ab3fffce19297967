"""Compares a schema with the loader's source, and validates the repository's configs and any others by it.

Usage: check_schema.py SCHEMA [CONFIG...]
"""

import json
import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jsonschema import Draft7Validator

ROOT = Path(__file__).parents[3]
LOADER = ["crates/config/src/**/*.rs", "kinds/*/src/config/**/*.rs", "kinds/*/src/kind.rs"]
CONFIGS = ["examples/**/*.toml", "deploy/**/*.toml", "crates/embedded/src/*.toml"]


def find(patterns: list[str]) -> list[Path]:
    return [path for pattern in patterns for path in ROOT.glob(pattern)]


def tables(node: object) -> Iterator[dict[str, Any]]:
    """The keys of each table that the schema describes."""
    if isinstance(node, dict):
        if "properties" in node:
            yield node["properties"]
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from tables(child)


def drift(schema: dict[str, Any]) -> Iterator[str]:
    """The loader reads a key as a field of a struct that denies unknown ones, or takes it by name."""
    source = "\n".join(path.read_text() for path in find(LOADER))
    bodies = re.findall(r"deny_unknown_fields.*?\{(.*?)\n\}", source, re.DOTALL)
    structs = [set(re.findall(r"^ +(?:pub\S* )?(\w+):", body, re.MULTILINE)) for body in bodies]
    taken = set(re.findall(r'\.take\w*(?:::<[^(]*>)?\(\s*"(?:\w+\.)*(\w+)"', source))
    described = [set(table) for table in tables(schema)]

    for fields in structs + [{key} for key in taken]:
        if not any(fields <= keys for keys in described):
            nearest = max(described, key=lambda keys: len(keys & fields))
            yield f"the schema lacks {sorted(fields - nearest)}"
    for keys in described:
        read = max((fields for fields in structs if fields <= keys), key=len, default=set())
        if unread := keys - read - taken:
            yield f"the loader does not read {sorted(unread)}"
    for table in tables(schema):
        for key, value in table.items():
            if not value.keys() & {"description", "$ref"}:
                yield f"{key} has no description"


def invalid(schema: dict[str, Any], configs: list[Path]) -> Iterator[str]:
    Draft7Validator.check_schema(schema)
    for path in configs:
        for error in Draft7Validator(schema).iter_errors(tomllib.loads(path.read_text())):
            yield f"{path}: {error.json_path}: {error.message}"


def main() -> None:
    schema = json.loads(Path(sys.argv[1]).read_text())
    problems = [*drift(schema), *invalid(schema, find(CONFIGS) + [Path(name) for name in sys.argv[2:]])]
    sys.exit("\n".join(problems) or 0)


if __name__ == "__main__":
    main()
