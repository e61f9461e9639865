"""Translates statements and declarations. Each public method is a form that a `[grammar]` table can name."""

from collections.abc import Sequence

from ast_grep_py import SgNode

from agents.analyzers.taint import tree as t
from agents.analyzers.taint.expressions import OPERATORS, Expressions, Found, dotted, text_of, type_of


class TreeBuilder(Expressions):
    def assign(self, at: SgNode, target: Found, value: Found) -> t.Node:
        left, right = self.several(at, target), self.block(at, value)
        left = left.callee if isinstance(left, t.Call) else left  # To Ruby, `user.name` is a call.
        operator = text_of(at.field_children("operator")).removesuffix("=")
        if operator:
            right = t.Operation(at, OPERATORS.get(operator, operator), [self.several(at, target), right])
        return t.Assign(at, left, _named(right, left))

    def step(self, at: SgNode, target: Found) -> t.Node:
        return t.Assign(at, self.block(at, target), t.Node(at))

    def declare(self, at: SgNode, target: Found, value: Found, kind: Found) -> t.Node:
        given = self.block(at, [node for node in value if node not in target])
        left = self.several(at, target)
        given = _named(given, left)
        return t.Assign(at, left, t.Typed(at, type_of(kind), given) if kind else given)

    def declarations(self, at: SgNode, declarators: Found, kind: Found) -> t.Node:
        steps = self._all(declarators)
        for step in steps:
            if isinstance(step, t.Assign):
                step.value = t.Typed(at, type_of(kind), step.value)
        return t.Block(at, steps)

    def imports(self, at: SgNode, module: Found, targets: Found) -> t.Node:
        source = t.Module(at, dotted(text_of(module)))
        return t.Block(at, [t.Assign(at, target, source) for target in self._all(targets)])

    def imports_from(self, at: SgNode, module: Found, names: Found) -> t.Node:
        return t.Block(at, [self._import(at, f"{text_of(module)}.", name) for name in names])

    def _import(self, at: SgNode, prefix: str, name: SgNode) -> t.Node:
        original, *_, alias = name.text().split() * 2
        return t.Assign(at, t.Name(at, alias), t.Module(at, dotted(prefix + original)))

    def use(self, at: SgNode, module: Found, alias: Found) -> t.Node:
        path = dotted(text_of(module))
        return t.Assign(at, t.Name(at, text_of(alias) or path.rpartition(".")[2]), t.Module(at, path))

    def choice(self, at: SgNode, test: Found, then: Found, otherwise: Found) -> t.Node:
        """Where a grammar lists `elif` clauses side by side, each is given the next as its `else`."""
        last = t.Node(at)
        for position, clause in reversed(list(enumerate(self._all(otherwise)))):
            if position < len(otherwise) - 1 and isinstance(clause, t.If):
                clause.otherwise = last
            last = clause
        return t.If(at, self.block(at, test), self.block(at, then), last)

    def require(self, at: SgNode, test: Found) -> t.Node:
        return t.If(at, self.block(at, test), t.Node(at), t.Leave(at, "throw", t.Node(at)))

    def loop(self, at: SgNode, start: Found, body: Found) -> t.Node:
        return t.Block(at, [self.block(at, start), t.Loop(at, self.block(at, body))])

    def element(self, at: SgNode, target: Found, items: Found) -> t.Node:
        element = t.Index(at, self.block(at, items), t.Node(at))
        return t.Block(at, [t.Assign(at, name, element) for name in self._all(target)])

    def each(self, at: SgNode, target: Found, items: Found, body: Found) -> t.Node:
        return t.Loop(at, t.Block(at, [self.element(at, target, items), self.block(at, body)]))

    def switch(self, at: SgNode, subject: Found, cases: Found) -> t.Node:
        """What is not a case of its own, such as Ruby's `else`, is the default."""
        arms = [arm if isinstance(arm, t.Case) else t.Case(at, [], arm) for arm in self._all(cases)]
        return t.Switch(at, self.block(at, subject), arms)

    def falling_case(self, at: SgNode, labels: Found, body: Found) -> t.Case:
        return t.Case(at, self._all(labels), self.block(at, [node for node in body if node not in labels]))

    def case(self, at: SgNode, labels: Found, body: Found) -> t.Node:
        case = self.falling_case(at, labels, body)
        return t.Case(at, case.labels, t.Leave(at, "break", case.body))

    def attempt(self, at: SgNode, body: Found, handlers: Found, last: Found) -> t.Node:
        steps = [node for node in body if node not in handlers and node not in last]
        return t.Try(at, self.block(at, steps), self._all(handlers), self.block(at, last))

    def returns(self, at: SgNode, value: Found) -> t.Node:
        return t.Leave(at, "return", self.block(at, value))

    def throws(self, at: SgNode, value: Found) -> t.Node:
        return t.Leave(at, "throw", self.block(at, value))

    def breaks(self, at: SgNode, value: Found) -> t.Node:
        return t.Leave(at, "break", self.block(at, value))

    def continues(self, at: SgNode) -> t.Node:
        return t.Leave(at, "continue", t.Node(at))

    def parameter(self, at: SgNode, names: Found, kind: Found) -> t.Node:
        return t.Block(at, [t.Parameter(at, name, type_of(kind)) for name in self._all(names)])

    def function(self, at: SgNode, name: Found, parameters: Found, body: Found) -> t.Node:
        function = t.Function(
            at,
            text_of(name),
            lambda: _header(at, body),
            lambda: self._parameters(parameters),
            lambda: self._body(at, body),
        )
        self.functions.append(function)
        return function

    def _body(self, at: SgNode, body: Found) -> t.Node:
        """What is not a block of statements is returned as it stands."""
        is_block = body and body[0].kind().endswith(("block", "compound_statement"))
        return self.block(at, body) if is_block else self.returns(body[0] if body else at, body)

    def _parameters(self, found: Found) -> Sequence[t.Parameter]:
        nodes = (step for node in self._all(found) for step in (node.steps if isinstance(node, t.Block) else [node]))
        return [node if isinstance(node, t.Parameter) else t.Parameter(node.at, node, "") for node in nodes]


def _named(value: t.Node, target: t.Node) -> t.Node:
    """An anonymous function goes by the name that it is assigned to."""
    if isinstance(value, t.Function) and isinstance(target, t.Name | t.Member):
        value.name = value.name or target.name
    return value


def _header(function: SgNode, body: Found) -> str:
    header, before = function.text().removesuffix(text_of(body)), function.prev()
    while before and before.kind() == "decorator":
        header, before = f"{before.text()}\n{header}", before.prev()
    argument = function.parent()
    if argument and argument.kind() == "argument":
        return argument.ancestors()[1].text()[:200].partition("(")[0] + "(" + header
    return header
