"""One config file's values under the keys' true names, with the line that each came from."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any, get_args

import yaml

from config.document import Mistake, compose, is_empty, line_of
from config.repo import RepoConfig, Section

Location = tuple[str | int, ...]


def dotted(location: Location) -> str:
    return ".".join(part for part in location if isinstance(part, str))


def section_in(annotation: Any) -> type[Section] | None:
    """The section that a field holds one or a list of."""
    candidates = (annotation, *get_args(annotation))
    return next((kind for kind in candidates if isinstance(kind, type) and issubclass(kind, Section)), None)


def known_keys(section: type[Section] = RepoConfig) -> Iterator[str]:
    for name, field in section.model_fields.items():
        yield name
        if inner := section_in(field.annotation):
            yield from (f"{name}.{key}" for key in known_keys(inner))


def _folded(key: str) -> str:
    return re.sub(r"[-_ “”‘’]", "", key.lower())


def _nearest(key: str, section: type[Section], at: Location) -> str:
    """A key of another section that is spelled just so, or else the likeliest of this one."""
    elsewhere = (known for known in known_keys() if _folded(key) in map(_folded, (known, known.split(".")[-1])))
    [closest] = get_close_matches(key.lower(), section.model_fields, n=1, cutoff=0)
    return next(elsewhere, dotted((*at, closest)))


def _pairs(node: yaml.MappingNode) -> dict[str, tuple[yaml.Node, yaml.Node]]:
    merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
    own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise Mistake(line_of(key), "a key must be a word")
        if key.value == "<<":
            for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                if not isinstance(source, yaml.MappingNode):
                    raise Mistake(line_of(key), "<< takes an alias of a section")
                merged = _pairs(source) | merged
        elif earlier := own.get(_folded(key.value)):
            raise Mistake(line_of(key), f"{key.value[:60]} is set twice, here and on line {line_of(earlier[0])}")
        else:
            own[_folded(key.value)] = (key, value)
    return merged | own


class Layer:
    """Raises `Mistake` for what is wrong with the shape of a file. Its values are judged later, once merged."""

    def __init__(self, data: bytes) -> None:
        self.lines: dict[Location, int] = {}
        self.unknown: list[tuple[int, str]] = []
        root = compose(data)
        self.values = self._section(root, RepoConfig, ()) if root else {}

    def _section(self, node: yaml.Node, section: type[Section], at: Location) -> dict[str, Any]:
        if isinstance(node, yaml.SequenceNode) and not node.value:
            return {}
        if not isinstance(node, yaml.MappingNode):
            example = f"`{next(iter(section.model_fields))}: …`"
            cause = f"{dotted(at) or 'the file'} takes keys such as {example}, with a space after the colon"
            raise Mistake(line_of(node), cause)
        names = {_folded(name): name for name in section.model_fields}
        values = {}
        for folded, (key, value) in _pairs(node).items():
            if not (name := names.get(folded)):
                self._note_unknown(key, section, at)
            elif not is_empty(value):
                self.lines[(*at, name)] = line_of(key)
                values[name] = self._value(value, section.model_fields[name].annotation, (*at, name))
        return values

    def _note_unknown(self, key: yaml.Node, section: type[Section], at: Location) -> None:
        name = key.value[:60]
        if name != "$schema" and len(self.unknown) < 20:
            cause = f"unknown key {dotted((*at, name))}; the nearest known one is {_nearest(name, section, at)}"
            self.unknown.append((line_of(key), cause))

    def _value(self, node: yaml.Node, annotation: Any, at: Location) -> Any:
        section = section_in(annotation)
        if section and section is annotation:
            return self._section(node, section, at)
        if not section and not isinstance(node, yaml.SequenceNode):
            return self._scalar(node, at)
        items = [item for item in node.value if not is_empty(item)] if isinstance(node, yaml.SequenceNode) else [node]
        self.lines |= {(*at, index): line_of(item) for index, item in enumerate(items)}
        if section:
            return [self._section(item, section, (*at, index)) for index, item in enumerate(items)]
        values = [self._scalar(item, at) for item in items]
        return "\n".join(values) if at[-1] == "instructions" else values

    def _scalar(self, node: yaml.Node, at: Location) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise Mistake(line_of(node), f"{dotted(at)} takes no keys; a value with a colon in it needs quotes")
        if re.search("[\0\ufffd\ud800-\udfff]", node.value):
            raise Mistake(line_of(node), f"{dotted(at)} has characters that cannot be read: save the file as UTF-8")
        return str(node.value).strip()
