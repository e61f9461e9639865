"""From a repository's config file, over its organisation's, to the rules of one review."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from config.document import Mistake
from config.layer import Layer, dotted
from config.patterns import Patterns
from config.repo import Mode, RepoConfig, VerdictRules
from config.typed import cause_of

CONFIG_PATHS = (".diffjury.yml", ".diffjury.yaml", ".github/diffjury.yml", ".github/diffjury.yaml")
"""The first that exists is the one that counts."""


@dataclass(frozen=True)
class ConfigFile:
    name: str
    data: bytes


@dataclass(frozen=True)
class Problem:
    file: str
    line: int
    cause: str
    """It may quote the file, so it is a user's text."""

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}: {self.cause}"


@dataclass(frozen=True)
class Parsed:
    config: RepoConfig
    """With an error, what the layers under the broken one give: enough to say so by, never to approve by."""
    error: Problem | None = None
    warnings: tuple[Problem, ...] = ()


def parse_config(*layers: ConfigFile, default_mode: Mode = "approve") -> Parsed:
    """The organisation's layer comes first. Maps merge, and lists replace, except that `human_paths` add up."""
    base = {"verdict": {"mode": default_mode}}
    config = RepoConfig.model_validate(base)
    read: list[Layer] = []
    warnings: list[Problem] = []
    for file in layers:
        try:
            read.append(Layer(file.data))
            warnings += (Problem(file.name, line, cause) for line, cause in read[-1].unknown)
            config = RepoConfig.model_validate(reduce(_merged, (layer.values for layer in read), base))
        except Mistake as mistake:
            return Parsed(config, Problem(file.name, mistake.line, mistake.cause), tuple(warnings))
        except ValidationError as error:
            return Parsed(config, _first_problem(file.name, read[-1], error.errors()), tuple(warnings))
    return Parsed(_with_all_human_paths(config, read), None, tuple(warnings))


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
