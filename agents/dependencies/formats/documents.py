"""Loads the JSON, TOML and YAML that lock files are written in. Each raises `ValueError` for what it cannot read."""

import json
import re
from typing import Any

import rtoml
import yaml

Table = dict[str, Any]

MAX_DEPTH = 50
_STRING_OR_TRAILING_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+"?)|,(?=\s*+[}\]])')


def load_json(source: str, *, trailing_commas: bool = False) -> Table:
    return _table(json.loads(_STRING_OR_TRAILING_COMMA.sub(r"\1", source) if trailing_commas else source))


def load_toml(source: str) -> Table:
    """Uses rtoml, because tomllib needs over ten seconds for a large `uv.lock`."""
    try:
        return rtoml.loads(source)
    except ValueError as error:
        raise ValueError(str(error)) from None  # rtoml's own error cannot be pickled, to leave the parser's process


def load_yaml(source: str) -> list[Table]:
    """Returns each document, with every value as a string.

    It builds them from the parser's events, which is several times faster than `yaml.load` and does not recurse.
    Aliases and merge keys are refused: no package manager writes them, and they could hide an entry.
    """
    stack: list[list[Any]] = [[]]
    try:
        for event in yaml.parse(source, yaml.CBaseLoader):
            if type(event) is yaml.ScalarEvent and event.value != "<<":
                stack[-1].append(event.value)
            elif isinstance(event, yaml.CollectionStartEvent) and len(stack) < MAX_DEPTH:
                stack.append([])
            elif isinstance(event, yaml.CollectionEndEvent):
                items = stack.pop()
                is_mapping = isinstance(event, yaml.MappingEndEvent)
                stack[-1].append(dict(zip(items[::2], items[1::2], strict=True)) if is_mapping else items)
            elif isinstance(event, yaml.NodeEvent):
                raise ValueError("it has an alias, a merge key or very deep nesting")
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from None
    return [_table(document) for document in stack[0] if document]


def _table(document: object) -> Table:
    if not isinstance(document, dict):
        raise ValueError("its top level is not a mapping")
    return document
