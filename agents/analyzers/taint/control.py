"""Walks every path through a function at once: branches are run side by side and their variables merged."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from agents.analyzers.taint import tree as t
from agents.analyzers.taint.operators import both, mark_validated, negate, one_of, truth
from agents.analyzers.taint.scope import VariableScope
from agents.analyzers.taint.values import NOTHING, UNKNOWN, Proof, Value, either


@dataclass
class Exits:
    """The paths that jump out of one loop, switch or function."""

    of: t.Node
    start: VariableScope
    scopes: list[VariableScope] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)


_TARGETS = {"break": (t.Loop, t.Switch, t.Function), "continue": (t.Loop, t.Function), "return": (t.Function,)}


class Control(ABC):
    def __init__(self) -> None:
        self.scope = VariableScope()
        self.exits: list[Exits] = []

    @abstractmethod
    def evaluate(self, node: t.Node) -> Value: ...

    @abstractmethod
    def has_time(self) -> bool:
        """Whether work that is not linear in the size of the code can still be afforded."""

    def within(self, scope: VariableScope, node: t.Node) -> Value:
        outer, self.scope = self.scope, scope
        value = self.evaluate(node)
        self.scope = outer
        return value

    def block(self, node: t.Block) -> Value:
        value = NOTHING
        for step in node.steps:
            if not self.scope.ended or isinstance(step, t.Function):
                value = self.evaluate(step)
        return value

    def choice(self, node: t.If) -> Value:
        """A chain of `else if` is walked in a loop, so that its length costs no depth."""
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
        """In `valid(x) and use(x)`, or `valid(x) or exit()`, the right side is a branch."""
        value = self.evaluate(node.operands[0])
        for operand in node.operands[1:]:
            test = value if node.operator == "and" else negate(value)
            branch = VariableScope(self.scope, test.if_true)
            right = self.within(branch, operand)
            self.scope.join([branch, VariableScope(self.scope, test.if_false)])
            value = both(value, right) if node.operator == "and" else one_of(value, right)
        return value

    def loop(self, node: t.Loop) -> Value:
        """The second round sees what the first one left."""
        for _ in range(2 if self.has_time() else 1):
            body = VariableScope(self.scope)
            self.exits.append(Exits(node, self.scope))
            self.within(body, node.body)
            self.scope.join([VariableScope(self.scope), body, *self.exits.pop().scopes])
        return NOTHING

    def switch(self, node: t.Switch) -> Value:
        subject = self.evaluate(node.subject)
        labels = [[self.evaluate(label) for label in case.labels] for case in node.cases]
        chosen = _chosen(subject, labels)
        self.exits.append(Exits(node, self.scope))
        falling = VariableScope(self.scope)
        falling.ended = True
        for position, case in enumerate(node.cases):
            branch = VariableScope(self.scope)
            entry = VariableScope(self.scope, _proof(subject, labels[position]))
            branch.join([falling, entry] if chosen in (None, position) else [falling])
            if not branch.ended:
                self.within(branch, case.body)
            falling = branch
        exits = self.exits.pop()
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
        self.evaluate(node.last)
        self.scope.ended |= ended
        return value

    def jump(self, how: str, value: Value) -> None:
        targets = (exits for exits in reversed(self.exits) if isinstance(exits.of, _TARGETS.get(how, ())))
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
