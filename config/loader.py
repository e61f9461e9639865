"""Reads a repository's YAML config into a `RepoConfig`, and reports mistakes with their line numbers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import reduce
from operator import attrgetter
from typing import Any, get_args

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from config.fields import Patterns, cause_of, decode, split_list
from config.repo import Mode, RepoConfig, Section, VerdictRules

MAX_BYTES = 128 * 1024
MAX_EXPANDED = 4 * MAX_BYTES
MAX_DEPTH = 20


class ConfigError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line
        self.cause = cause


def line_of(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def is_empty(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style and node.value.lower() in ("", "~", "null")


def check_size(data: bytes) -> None:
    if len(data) > MAX_BYTES:
        raise ConfigError(1, f"the file is larger than {MAX_BYTES // 1024} KB")


def compose(data: bytes) -> yaml.Node | None:
    check_size(data)
    source = _with_plain_spaces(decode(data))
    try:
        _check_size_and_tags(source)
        documents = [node for node in yaml.compose_all(source, yaml.BaseLoader) if not is_empty(node)]
    except yaml.MarkedYAMLError as error:
        raise _config_error(error, source) from None
    except yaml.reader.ReaderError as error:
        raise ConfigError(
            source.count("\n", 0, error.position) + 1,
            "a control character is not allowed in YAML: save the file as UTF-8",
        ) from None
    if len(documents) > 1:
        raise ConfigError(line_of(documents[1]), "a second document starts here: remove the --- above it")
    return documents[0] if documents else None


def _with_plain_spaces(source: str) -> str:
    """Replaces tabs, which YAML forbids, and the special spaces of pasted text, which it would read into a key."""
    return re.sub(r"\r\n?", "\n", source).replace("\xa0", " ").replace("\u3000", "  ").expandtabs(2)


def _check_size_and_tags(source: str) -> None:
    """Refuses custom tags, and measures what the aliases would expand to without expanding them."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    total = 0
    for event in yaml.parse(source, yaml.BaseLoader):
        line = event.start_mark.line + 1 if event.start_mark else 1
        if not (getattr(event, "tag", None) or "tag:").startswith("tag:"):
            raise ConfigError(line, "a value that starts with ! needs quotes around it")
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 10
            total += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
            sizes[event.anchor] = MAX_EXPANDED  # An alias inside its own anchor never ends.
            total += 10
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
        if total > MAX_EXPANDED or len(opened) > MAX_DEPTH:
            raise ConfigError(line, "the file is too large or too deeply nested once its aliases are expanded")


def _config_error(error: yaml.MarkedYAMLError, source: str) -> ConfigError:
    cause = ", ".join(filter(None, [error.context, error.problem]))
    # An unclosed bracket or quote is noticed further down, but has to be fixed where it opens.
    unclosed = re.search("flow|quoted|simple key", error.context or "")
    mark = (error.context_mark if unclosed else None) or error.problem_mark
    line = min(mark.line + 1 if mark else 1, source.rstrip("\n").count("\n") + 1)
    if "alias" in cause:
        return ConfigError(line, "a value that starts with * needs quotes around it")
    if found := re.search(r"but got '([\[{])'|character '(@)'", cause):  # [renovate[bot]], [a.{b,c}], @someone
        return ConfigError(line, f"a value with {found[1] or found[2]} in it needs quotes around it")
    if "escape" in cause:
        return ConfigError(line, "between double quotes a backslash starts an escape: write / between folders")
    return ConfigError(line, f"not valid YAML: {cause}")


Location = tuple[str | int, ...]


def dotted(location: Location) -> str:
    return ".".join(part for part in location if isinstance(part, str))


def section_in(annotation: Any) -> type[Section] | None:
    """Returns the section type of a field that holds a section or a list of them."""
    candidates = (annotation, *get_args(annotation))
    return next((kind for kind in candidates if isinstance(kind, type) and issubclass(kind, Section)), None)


def known_keys(section: type[Section] = RepoConfig) -> Iterator[str]:
    for name, field in section.model_fields.items():
        yield name
        if inner := section_in(field.annotation):
            yield from (f"{name}.{key}" for key in known_keys(inner))


def _normalized(key: str) -> str:
    return re.sub(r"[-_ “”‘’]", "", key.lower())


def _nearest(key: str, section: type[Section], at: Location) -> str:
    """Suggests a key: one with the same spelling in another section, or else the closest in this one."""
    elsewhere = (known for known in known_keys() if _normalized(key) in map(_normalized, (known, known.split(".")[-1])))
    [closest] = get_close_matches(key.lower(), section.model_fields, n=1, cutoff=0)
    return next(elsewhere, dotted((*at, closest)))


def _pairs(node: yaml.MappingNode) -> dict[str, tuple[yaml.Node, yaml.Node]]:
    merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
    own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise ConfigError(line_of(key), "a key must be a word")
        if key.value == "<<":
            for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                if not isinstance(source, yaml.MappingNode):
                    raise ConfigError(line_of(key), "<< takes an alias of a section")
                merged = _pairs(source) | merged
        elif earlier := own.get(_normalized(key.value)):
            raise ConfigError(line_of(key), f"{key.value[:60]} is set twice, here and on line {line_of(earlier[0])}")
        else:
            own[_normalized(key.value)] = (key, value)
    return merged | own


def plain_values(data: bytes) -> dict[str, Any]:
    """Reads a YAML file of any keys into dicts, lists and strings, with the same limits and errors as our own."""

    def plain(node: yaml.Node) -> Any:
        if isinstance(node, yaml.MappingNode):
            return {key.value: plain(value) for key, value in _pairs(node).values()}
        if isinstance(node, yaml.SequenceNode):
            return [plain(item) for item in node.value]
        return None if is_empty(node) else node.value

    root = compose(data)
    if root and not isinstance(root, yaml.MappingNode):
        raise ConfigError(line_of(root), "the file takes keys, with a space after each colon")
    return plain(root) if root else {}


class Layer:
    """One config file. Raises `ConfigError` if its structure is wrong; values are validated after merging."""

    def __init__(self, data: bytes) -> None:
        self.lines: dict[Location, int] = {}
        self.unknown: list[tuple[int, str]] = []
        root = compose(data)
        self.values = self._section(root, RepoConfig, ()) if root else {}
        if "locked" in self.values:
            self.values["locked"] = [self._lockable(key) for key in split_list(self.values["locked"])]

    def _lockable(self, typed: str) -> str:
        """Returns the key's own spelling. A mistake is an error, since a warning would leave the key unlocked."""
        keys = {_normalized(key): key for key in known_keys() if not key.startswith(("paths.", "agents."))}
        if not (key := keys.get(_normalized(typed))):
            [closest] = get_close_matches(_normalized(typed[:60]), keys, n=1, cutoff=0)
            nearest = next((keys[each] for each in keys if each.endswith(f".{_normalized(typed)}")), keys[closest])
            raise ConfigError(self.lines["locked",], f"{typed[:60]} cannot be locked; the nearest key is {nearest}")
        return key

    def _section(self, node: yaml.Node, section: type[Section], at: Location) -> dict[str, Any]:
        if isinstance(node, yaml.SequenceNode) and not node.value:
            return {}
        if not isinstance(node, yaml.MappingNode):
            example = f"`{next(iter(section.model_fields))}: …`"
            cause = f"{dotted(at) or 'the file'} takes keys such as {example}, with a space after the colon"
            raise ConfigError(line_of(node), cause)
        names = {_normalized(name): name for name in section.model_fields}
        values = {}
        for normalized, (key, value) in _pairs(node).items():
            if not (name := names.get(normalized)):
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
            raise ConfigError(line_of(node), f"{dotted(at)} takes no keys; a value with a colon in it needs quotes")
        if re.search("[\0\ufffd\ud800-\udfff]", node.value):
            raise ConfigError(line_of(node), f"{dotted(at)} has characters that cannot be read: save the file as UTF-8")
        return str(node.value).strip()


CONFIG_PATHS = (".diffjury.yml", ".diffjury.yaml", ".github/diffjury.yml", ".github/diffjury.yaml")
"""The first one that exists is used."""
OTHER_BOTS_PATHS = (".coderabbit.yaml", ".coderabbit.yml", ".pr_agent.toml")
"""Never used as rules. `diffjury config init --from` converts them."""


@dataclass(frozen=True)
class ConfigFile:
    name: str
    data: bytes


@dataclass(frozen=True)
class Problem:
    file: str
    line: int
    cause: str
    """May quote the file, so it must be escaped like any user's text."""

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}: {self.cause}"


@dataclass(frozen=True)
class ParsedConfig:
    config: RepoConfig
    """After an error, only the layers before the broken one. Use it to report the error, never to approve."""
    error: Problem | None = None
    warnings: tuple[Problem, ...] = ()


def parse_config(*layers: ConfigFile, default_mode: Mode = "approve") -> ParsedConfig:
    """Merges config files, the organisation's first. Maps merge and lists replace, but `human_paths` add up.

    A file's values for the keys that an earlier one locked are left out, with a warning.
    """
    base = {"verdict": {"mode": default_mode}}
    config = RepoConfig.model_validate(base)
    read: list[Layer] = []
    warnings: list[Problem] = []

    def merged() -> RepoConfig:
        return RepoConfig.model_validate(reduce(_merged, (layer.values for layer in read), base))

    for file in layers:
        try:
            read.append(Layer(file.data))
            warnings += (Problem(file.name, line, cause) for line, cause in read[-1].unknown)
            if config.locked:
                warnings += _apply_locks(file.name, read[-1], config, merged())
            config = merged()
        except ConfigError as error:
            return ParsedConfig(config, Problem(file.name, error.line, error.cause), tuple(warnings))
        except ValidationError as error:
            return ParsedConfig(config, _first_problem(file.name, read[-1], error.errors()), tuple(warnings))
    return ParsedConfig(_with_all_human_paths(config, read), None, tuple(warnings))


def _apply_locks(name: str, layer: Layer, above: RepoConfig, wanted: RepoConfig) -> list[Problem]:
    """Removes the values that `above` locks from a layer, and returns a warning for each that would have differed."""
    locked = {*above.locked, "locked"}
    if locked & {"verdict", "verdict.block_on"}:  # These two take its place.
        locked |= {"paths.block_on", "dependencies.block_on"}

    def is_locked(at: Location) -> bool:
        return any(dotted(at[:end]) in locked for end in range(1, len(at) + 1))

    def differs(at: Location) -> bool:
        key = attrgetter("paths" if at[0] == "paths" else dotted(at))
        return bool(key(above) != key(wanted))

    removed: list[Location] = []

    def without_locked(value: Any, at: Location) -> Any:
        if isinstance(value, list) and at == ("paths",):
            return [without_locked(rule, (*at, index)) for index, rule in enumerate(value)]
        if not isinstance(value, dict):
            return value
        gone = [key for key in value if is_locked((*at, key)) and not isinstance(value[key], dict)]
        removed.extend((*at, key) for key in gone)
        return {key: without_locked(value[key], (*at, key)) for key in value if key not in gone}

    layer.values = without_locked(layer.values, ())
    cause = "{} is locked by the organisation, so this value is not used"
    return [Problem(name, layer.lines[at], cause.format(dotted(at))) for at in removed if differs(at)][:20]


def _with_all_human_paths(config: RepoConfig, layers: Sequence[Layer]) -> RepoConfig:
    typed = (layer.values.get("verdict", {}).get("human_paths", []) for layer in layers)
    patterns = Patterns(pattern for each in typed for pattern in VerdictRules(human_paths=each).human_paths)
    return config.model_copy(update={"verdict": config.verdict.model_copy(update={"human_paths": patterns})})


def _merged(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    maps = {key: _merged(under.get(key, {}), value) for key, value in over.items() if isinstance(value, dict)}
    return under | over | maps


def _first_problem(name: str, layer: Layer, errors: Sequence[ErrorDetails]) -> Problem:
    error = errors[0]
    location = error["loc"]
    enclosing = (location[:end] for end in range(len(location), 0, -1))
    line = next((layer.lines[place] for place in enclosing if place in layer.lines), 1)
    value = error["input"]
    shown = f" is {value!r}" if isinstance(value, str) and len(value) <= 80 else ""
    return Problem(name, line, f"{dotted(location)}{shown}: {cause_of(error)}")
