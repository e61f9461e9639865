"""What steps share: values, keyed by their type."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from types import NoneType
from typing import Any, get_args, get_origin, get_type_hints

from agents.workflow.trace import Trace

Key = type[Any]


@dataclass
class Scope:
    """An append-only log, so that branches can run apart and be joined in a fixed order."""

    trace: Trace
    entries: list[tuple[Key, Any]] = field(default_factory=list)

    def write(self, key: Key, value: Any) -> None:
        self.entries.append((key, value))

    def read(self, annotation: Any) -> Any:
        """`T` is the latest value written, `T | None` allows for there being none, and `list[T]` is all of them."""
        key = next(iter(get_args(annotation)), annotation)
        values = [value for written, value in self.entries if written is key]
        if get_origin(annotation) is list:
            return values
        return values[-1] if values else None

    def fork(self) -> "Scope":
        return Scope(self.trace, list(self.entries))

    def join(self, forks: Iterable["Scope"]) -> None:
        shared = len(self.entries)
        self.entries += [entry for fork in forks for entry in fork.entries[shared:]]


class Reader:
    """A function whose arguments come from a scope, as its annotations ask."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._parameters = get_type_hints(function)
        self.returns: Key = self._parameters.pop("return")

    @property
    def needs(self) -> frozenset[Key]:
        required = (hint for hint in self._parameters.values() if NoneType not in get_args(hint))
        return frozenset(next(iter(get_args(hint)), hint) for hint in required)

    def __call__(self, scope: Scope) -> Any:
        return self._function(**{name: scope.read(hint) for name, hint in self._parameters.items()})
