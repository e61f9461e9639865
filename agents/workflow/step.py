"""A step, and a workflow whose steps are known to fit together."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

from agents.workflow.scope import Key, Reader, Scope
from agents.workflow.trace import Trace

T = TypeVar("T")


class UnwrittenKey(TypeError):
    """A workflow reads a key that nothing before it is sure to write."""


@dataclass(frozen=True)
class Step:
    run: Callable[[Scope], None]
    reads: frozenset[Key]
    writes: frozenset[Key]
    """What is certain to be there afterwards."""


def step(function: Callable[..., Any], name: str | None = None) -> Step:
    """A step reads the types of its function's parameters, and writes the type that it returns."""
    reader = Reader(function)

    def run(scope: Scope) -> None:
        with scope.trace.span("step", name or function.__name__):
            scope.write(reader.returns, reader(scope))

    return Step(run, reader.needs, frozenset({reader.returns}))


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
