"""A step, the scope that steps share, and a workflow whose steps are checked to fit together."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from types import NoneType
from typing import Any, Generic, TypeVar, cast, get_args, get_origin, get_type_hints

from agents.workflow.stopping import stop_if_unwanted
from agents.workflow.trace import Trace

Key = type[Any]


@dataclass
class Scope:
    """The values that steps have written, by type. Append-only, so that branches can be joined in a fixed order."""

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


class ScopedFunction:
    """Calls a function with arguments read from a scope, chosen by their annotations."""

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


T = TypeVar("T")


class UnwrittenKey(TypeError):
    """A workflow reads a key that nothing before it is sure to write."""


@dataclass(frozen=True)
class Step:
    run: Callable[[Scope], None]
    reads: frozenset[Key]
    writes: frozenset[Key]
    """The keys that it writes on every path."""


def step(function: Callable[..., Any], name: str | None = None) -> Step:
    """Makes a step that reads the types of the function's parameters, and writes the type that it returns."""
    scoped = ScopedFunction(function)

    def run(scope: Scope) -> None:
        stop_if_unwanted()
        with scope.trace.span("step", name or function.__name__):
            scope.write(scoped.returns, scoped(scope))

    return Step(run, scoped.needs, frozenset({scoped.returns}))


@dataclass(frozen=True)
class Workflow(Generic[T]):
    steps: Step
    given: tuple[Key, ...]
    result: type[T]

    def __post_init__(self) -> None:
        unwritten = (self.steps.reads | ({self.result} - self.steps.writes)) - set(self.given)
        if unwritten:
            names = ", ".join(sorted(key.__name__ for key in unwritten))
            raise UnwrittenKey(f"read before any step writes it: {names}")

    def run(self, inputs: Mapping[Key, object], trace: Trace) -> T:
        scope = Scope(trace, [(key, inputs[key]) for key in self.given])
        self.steps.run(scope)
        return cast(T, scope.read(self.result))
