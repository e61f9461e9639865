"""Follows every path through a function at once: each branch gets its own scope, and the scopes are then merged."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache

from agents.analyzers.taint import tree as t
from agents.analyzers.taint.values import (
    NOTHING,
    UNKNOWN,
    Proof,
    Taint,
    Value,
    both,
    either,
    mark_validated,
    negate,
    one_of,
    truth,
)

_MAX_CHECKED = 64


class VariableScope:
    """The variables on one path through a function, and the taints that were validated on that path.

    A branch stores only what it changes, so creating one costs the same however many variables there are.
    """

    def __init__(self, parent: "VariableScope | None" = None, proof: Proof = frozenset()) -> None:
        self.parent = parent
        self.variables: dict[str, Value] = {}
        self.checked: Proof = parent.checked if parent else frozenset()
        self.ended = False
        self.trust(proof)

    def get(self, name: str) -> Value | None:
        scope: VariableScope | None = self
        while scope:
            if name in scope.variables:
                return self.apply_checks(scope.variables[name])
            scope = scope.parent
        return None

    def trust(self, proof: Proof) -> None:
        """Records that these taints are validated from here on."""
        if proof:
            self.checked = proof | self.checked if len(self.checked) < _MAX_CHECKED else proof

    def apply_checks(self, value: Value) -> Value:
        """Marks the value's taints as cleared for each rule that they were validated for on this path."""
        if not (self.checked and value.taints):
            return value
        taints = tuple([_with_checks(taint, self.checked) for taint in value.taints])
        return value if taints == value.taints else value._replace(taints=taints)

    def since(self, ancestor: "VariableScope") -> "VariableScope":
        """Returns a copy of the current state, as an unfinished branch of `ancestor`."""
        branch = VariableScope(ancestor, self.checked)
        scope: VariableScope | None = self
        while scope and scope is not ancestor:
            branch.variables = scope.variables | branch.variables
            scope = scope.parent
        return branch

    def join(self, branches: Sequence["VariableScope"]) -> None:
        """Merges the branches that have not ended into this scope. If all have ended, so has this one."""
        live = [branch for branch in branches if not branch.ended]
        if not live:
            self.ended = True
            return
        names = dict.fromkeys(name for branch in live for name in branch.variables)
        self.variables |= {
            name: either([value for branch in live if (value := branch.get(name)) is not None]) for name in names
        }
        self.checked = frozenset.intersection(*(branch.checked for branch in live))


@lru_cache(maxsize=4096)
def _with_checks(taint: Taint, checked: Proof) -> Taint:
    path = f"{taint.label}."
    rules = {rule for label, rule in checked if path.startswith(f"{label}.")}
    return taint._replace(cleared=taint.cleared | rules) if rules else taint


@dataclass
class Exits:
    """The paths that jump out of one loop, switch or function."""

    of: t.Node
    start: VariableScope
    scopes: list[VariableScope] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)


_TARGETS = {"break": (t.Loop, t.Switch, t.Function), "continue": (t.Loop, t.Function), "return": (t.Function,)}


class ControlFlow:
    """Runs branches, loops and jumps, and holds the current scope.

    `evaluate` runs any node. `has_time` says whether there is still time for work that is more than linear.
    """

    def __init__(self, evaluate: Callable[[t.Node], Value], has_time: Callable[[], bool]) -> None:
        self._evaluate = evaluate
        self._has_time = has_time
        self.scope = VariableScope()
        self._exits: list[Exits] = []

    def within(self, scope: VariableScope, node: t.Node) -> Value:
        outer, self.scope = self.scope, scope
        value = self._evaluate(node)
        self.scope = outer
        return value

    def block(self, node: t.Block) -> Value:
        value = NOTHING
        for step in node.steps:
            if not self.scope.ended or isinstance(step, t.Function):
                value = self._evaluate(step)
        return value

    def choice(self, node: t.If) -> Value:
        """Runs an `if`. A chain of `else if` is handled in a loop, so a long one cannot exhaust the stack."""
        branches, values = [], []
        rest = VariableScope(self.scope)
        step: t.Node = node
        while isinstance(step, t.If) and not rest.ended:
            test = self.within(rest, step.test)
            if truth(test) is not False:
                branches.append(rest.since(self.scope))
                branches[-1].trust(test.if_true)
                values.append(self.within(branches[-1], step.then))
            rest.trust(test.if_false)
            rest.ended = truth(test) is True
            step = step.otherwise
        branches.append(rest)
        values.append(NOTHING if rest.ended else self.within(rest, step))
        self.scope.join(branches)
        return either([value for value, branch in zip(values, branches, strict=True) if not branch.ended])

    def short_circuit(self, node: t.Operation) -> Value:
        """Runs `and` and `or`. In `valid(x) and use(x)`, or `valid(x) or exit()`, the right side is a branch."""
        value = self._evaluate(node.operands[0])
        for operand in node.operands[1:]:
            test = value if node.operator == "and" else negate(value)
            branch = VariableScope(self.scope, test.if_true)
            right = self.within(branch, operand)
            self.scope.join([branch, VariableScope(self.scope, test.if_false)])
            value = both(value, right) if node.operator == "and" else one_of(value, right)
        return value

    def loop(self, node: t.Loop) -> Value:
        """Runs the body twice if there is time, so that it sees the values from an earlier iteration."""
        for _ in range(2 if self._has_time() else 1):
            body = VariableScope(self.scope)
            self._exits.append(Exits(node, self.scope))
            self.within(body, node.body)
            self.scope.join([VariableScope(self.scope), body, *self._exits.pop().scopes])
        return NOTHING

    def switch(self, node: t.Switch) -> Value:
        subject = self._evaluate(node.subject)
        labels = [[self._evaluate(label) for label in case.labels] for case in node.cases]
        chosen = _chosen(subject, labels)
        self._exits.append(Exits(node, self.scope))
        falling = VariableScope(self.scope)
        falling.ended = True
        for position, case in enumerate(node.cases):
            branch = VariableScope(self.scope)
            entry = VariableScope(self.scope, _proof(subject, labels[position]))
            branch.join([falling, entry] if chosen in (None, position) else [falling])
            if not branch.ended:
                self.within(branch, case.body)
            falling = branch
        exits = self._exits.pop()
        missed = [VariableScope(self.scope)] if chosen in (None, -1) and all(labels) else []
        self.scope.join([*exits.scopes, falling, *missed])
        return either(exits.values)

    def attempt(self, node: t.Try) -> Value:
        body = VariableScope(self.scope)
        value = self.within(body, node.body)
        branches = [body]
        for handler in node.handlers:
            branches.append(VariableScope(self.scope))
            branches[-1].join([VariableScope(self.scope), body.since(self.scope)])
            self.within(branches[-1], handler)
        self.scope.join(branches)
        ended, self.scope.ended = self.scope.ended, False
        self._evaluate(node.last)
        self.scope.ended |= ended
        return value

    @contextmanager
    def inside(self, function: t.Function, scope: VariableScope) -> Iterator[Exits]:
        """Makes `scope` current while a function's body runs, and collects the paths that return from it."""
        outer, self.scope = self.scope, scope
        self._exits.append(Exits(function, scope))
        yield self._exits[-1]
        self.jump("return", NOTHING)
        self._exits.pop()
        self.scope = outer

    def jump(self, how: str, value: Value) -> None:
        """Ends the current path, and records it in the loop, switch or function that it jumps out of."""
        targets = (exits for exits in reversed(self._exits) if isinstance(exits.of, _TARGETS.get(how, ())))
        if not self.scope.ended and (exits := next(targets, None)):
            exits.scopes.append(self.scope.since(exits.start))
            exits.values.append(value)
        self.scope.ended = True


def _chosen(subject: Value, labels: list[list[Value]]) -> int | None:
    """The case that a constant selects, -1 if it selects none, or None if that cannot be told."""
    kind = type(subject.constant)
    if subject.constant is UNKNOWN or any(type(label.constant) is not kind for case in labels for label in case):
        return None
    matching = (at for at, case in enumerate(labels) if any(label.constant == subject.constant for label in case))
    return next(matching, labels.index([]) if [] in labels else -1)


def _proof(subject: Value, labels: list[Value]) -> Proof:
    if labels and all(label.constant is not UNKNOWN for label in labels):
        return mark_validated(subject)
    return either(labels).if_true
