"""Translates ast-grep's syntax trees into the engine's tree, as a language's `[grammar]` table describes.

An entry reads `node_kind = "form selector selector …"`. A selector is a field's name, `#2` (a named child by position,
from the end if negative), `@kind` (the children of a kind), `*` (every named child) or `-` (nothing). `a/b` goes down a
level, `a|b` takes the first that finds something, and `a+b` takes both.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from ast_grep_py import SgNode

from agents.analyzers.taint import tree as t

Selector = Callable[[SgNode], list[SgNode]]

_IGNORED_KINDS = frozenset({"comment", "line_comment", "block_comment", "line_continuation", "heredoc_body"})


def children(node: SgNode) -> list[SgNode]:
    return [child for child in node.named_children() if child.kind() not in _IGNORED_KINDS]


@cache
def entry(description: str) -> tuple[str, tuple[Selector, ...]]:
    form, *selectors = description.split()
    return form, tuple(map(_selector, selectors))


def _selector(spelling: str) -> Selector:
    if "+" in spelling:
        parts = [_selector(part) for part in spelling.split("+")]
        return lambda node: [found for part in parts for found in part(node)]
    if "|" in spelling:
        first, second = map(_selector, spelling.split("|", 1))
        return lambda node: first(node) or second(node)
    if "/" in spelling:
        outer, inner = map(_selector, spelling.split("/", 1))
        return lambda node: [found for child in outer(node) for found in inner(child)]
    return _step(spelling)


def _step(spelling: str) -> Selector:
    if spelling.startswith("#"):
        position = int(spelling[1:])
        return lambda node: children(node)[position : position + 1 or None]
    if spelling.startswith("@"):
        return lambda node: [child for child in node.children() if child.kind() == spelling[1:]]
    fixed: dict[str, Selector] = {"*": children, "-": lambda node: []}
    return fixed.get(spelling, lambda node: node.field_children(spelling))


Found = list[SgNode]

MAX_DEPTH = 48
OPERATORS = {
    "&&": "and", "||": "or", "??": "or", "!": "not", "===": "==", "!==": "!=", "is": "==", "is not": "!=", ".": "+",
}  # fmt: skip
_LITERALS = {"true": True, "false": False}
_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\r": "\r", "\\'": "'", '\\"': '"', "\\\\": "\\"}


def text_of(found: Found) -> str:
    return found[0].text() if found else ""


def dotted(name: str) -> str:
    """Normalizes a name: `node:fs/promises` to `fs.promises`, `*http.Request` to `http.Request`, `A<B>` to `A`."""
    name = re.sub(r"node:|[/.]v\d+\b|<.*", "", name, flags=re.DOTALL)
    return ".".join(re.findall(r"[\w$]+", name))


def type_of(found: Found) -> str:
    """Returns a declared type. A list or an optional includes its item type: `List<Long>` becomes `List.Long`."""
    kind = re.sub(r"\b(List|Set|Collection|IEnumerable|Array|Optional)<(\w+)>", r"\1.\2", text_of(found))
    return "Literal" if re.fullmatch(r"""[:\s|]*(["'][\w-]*["'][\s|]*)+""", kind) else dotted(kind)


class TreeBuilder:
    """Each public method but `translate` is a form that a `[grammar]` table can name."""

    def __init__(self, grammar: Mapping[str, str]) -> None:
        self._grammar = grammar
        self._depth = 0
        self.functions: list[t.Function] = []
        self.too_deep: list[SgNode] = []
        """The nodes below MAX_DEPTH. They are checked separately, so that no input can exhaust the stack."""

    def translate(self, at: SgNode) -> t.Node:
        if self._depth >= MAX_DEPTH:
            self.too_deep.append(at)
            return t.Node(at)
        form, selectors = entry(self._grammar.get(at.kind(), "block *"))
        self._depth += 1
        node: t.Node = getattr(self, form)(at, *[select(at) for select in selectors])
        self._depth -= 1
        return node

    def _all(self, found: Found) -> list[t.Node]:
        return [self.translate(node) for node in found]

    def block(self, at: SgNode, steps: Found) -> t.Node:
        if len(steps) == 1:
            return self.translate(steps[0])
        return t.Block(at, self._all(steps)) if steps else t.Node(at)

    def skip(self, at: SgNode) -> t.Node:
        return t.Node(at)

    def name(self, at: SgNode) -> t.Node:
        return t.Name(at, at.text())

    def path(self, at: SgNode) -> t.Node:
        return t.Name(at, dotted(at.text()))

    def literal(self, at: SgNode) -> t.Node:
        return t.Constant(at, _LITERALS.get(at.text().lower()))

    def number(self, at: SgNode) -> t.Node:
        return t.Constant(at, int(at.text())) if re.fullmatch(r"0|[1-9][0-9]{0,15}", at.text()) else t.Node(at)

    def characters(self, at: SgNode) -> t.Node:
        return t.Constant(at, re.sub(r"\\.", lambda escape: _ESCAPES.get(escape[0], escape[0]), at.text()))

    def quoted(self, at: SgNode) -> t.Node:
        return t.Constant(at, re.sub(r"""\A(?:@?"|'|:)|["']\Z""", "", at.text()).replace("\\'", "'"))

    def string(self, at: SgNode, parts: Found) -> t.Node:
        pieces = [piece for piece in self._all(parts) if type(piece) is not t.Node]
        if all(isinstance(piece, t.Constant) for piece in pieces):
            return t.Constant(at, "".join(str(piece.value) for piece in pieces if isinstance(piece, t.Constant)))
        return t.Operation(at, "+", [t.Constant(at, ""), *pieces])

    def heredoc(self, at: SgNode) -> t.Node:
        """A Ruby heredoc. The grammar puts its text after the statement that it belongs to."""
        following = (node.next() for node in (at, *at.ancestors()[:6]))
        body = next((node for node in following if node and node.kind() == "heredoc_body"), None)
        return self.string(at, children(body)) if body else t.Node(at)

    def member(self, at: SgNode, owner: Found, name: Found) -> t.Node:
        word = text_of(name).partition("<")[0].rstrip("?!")
        return t.Member(name[0], self.block(at, owner), word) if owner and name else t.Name(at, word)

    def index(self, at: SgNode, owner: Found, key: Found) -> t.Node:
        return t.Index(at, self.block(at, owner), self.block(at, key))

    def call(self, at: SgNode, callee: Found, arguments: Found) -> t.Node:
        return t.Call(at, self.block(at, callee), self._all(arguments))

    def tagged(self, at: SgNode, callee: Found, template: Found, arguments: Found) -> t.Node:
        """A call or a tagged template. A tag receives the values separately from the text, so its result is clean."""
        return t.Block(at, [*self._all(template), t.Node(at)]) if template else self.call(at, callee, arguments)

    def method(self, at: SgNode, owner: Found, name: Found, arguments: Found) -> t.Node:
        return t.Call(at, self.member(at, owner, name), self._all(arguments))

    def new(self, at: SgNode, kind: Found, arguments: Found) -> t.Node:
        return t.Call(at, t.Name(at, dotted(text_of(kind))), self._all(arguments))

    def struct(self, at: SgNode, kind: Found, items: Found) -> t.Node:
        named = re.fullmatch(r"[\w.]+", text_of(kind))
        return self.new(at, kind, items) if named else self.collection(at, items)

    def builtin(self, at: SgNode, arguments: Found) -> t.Node:
        """Syntax that acts as a call, such as `echo`. Rules know it by its kind."""
        return t.Call(at, t.Name(at, at.kind().partition("_")[0]), [self.string(at, arguments)])

    def backticks(self, at: SgNode, parts: Found) -> t.Node:
        return t.Call(at, t.Name(at, "backticks"), [self.string(at, parts)])

    def pair(self, at: SgNode, key: Found, value: Found) -> t.Node:
        """A key and a value, where a bare word is a literal key and not a variable."""
        if text_of(key).isidentifier():
            return t.Pair(at, t.Constant(at, text_of(key)), self.block(at, value))
        return self.entry(at, key, value)

    def entry(self, at: SgNode, key: Found, value: Found) -> t.Node:
        return t.Pair(at, self.block(at, key), self.block(at, value)) if key else self.block(at, value)

    def shorthand(self, at: SgNode) -> t.Node:
        return t.Pair(at, t.Constant(at, at.text()), t.Name(at, at.text()))

    def spread(self, at: SgNode, value: Found) -> t.Node:
        return t.Pair(at, t.Node(at), self.block(at, value))

    def collection(self, at: SgNode, items: Found) -> t.Node:
        return t.Collection(at, self._all(items))

    def several(self, at: SgNode, items: Found) -> t.Node:
        return self.block(at, items) if len(items) < 2 else self.collection(at, items)

    def operation(self, at: SgNode, operands: Found) -> t.Node:
        """An operation. A chain such as `a + b + c` becomes one node, so a long one cannot exhaust the stack."""
        operator = self._operator(at)
        rest: Found = []
        while len(operands) == 2 and operands[0].kind() == at.kind() and self._operator(operands[0]) == operator:
            rest.append(operands[1])
            operands = children(operands[0])
        return t.Operation(at, operator, self._all([*operands, *reversed(rest)]))

    def _operator(self, at: SgNode) -> str:
        operator = " ".join(child.text() for child in at.children() if not child.is_named())
        return OPERATORS.get(operator, operator)

    def cast(self, at: SgNode, kind: Found, value: Found) -> t.Node:
        return t.Typed(at, type_of(kind), self.block(at, value))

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
        """An `if`. Where the grammar lists `elif` clauses side by side, each gets the next as its `else`."""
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
        """A `switch`. A child that is not a case, such as Ruby's `else`, is the default."""
        arms = [arm if isinstance(arm, t.SwitchCase) else t.SwitchCase(at, [], arm) for arm in self._all(cases)]
        return t.Switch(at, self.block(at, subject), arms)

    def falling_case(self, at: SgNode, labels: Found, body: Found) -> t.SwitchCase:
        return t.SwitchCase(at, self._all(labels), self.block(at, [node for node in body if node not in labels]))

    def case(self, at: SgNode, labels: Found, body: Found) -> t.Node:
        case = self.falling_case(at, labels, body)
        return t.SwitchCase(at, case.labels, t.Leave(at, "break", case.body))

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
        """Translates a function's body. A body that is an expression becomes a `return`."""
        is_block = body and body[0].kind().endswith(("block", "compound_statement"))
        return self.block(at, body) if is_block else self.returns(body[0] if body else at, body)

    def _parameters(self, found: Found) -> Sequence[t.Parameter]:
        nodes = (step for node in self._all(found) for step in (node.steps if isinstance(node, t.Block) else [node]))
        return [node if isinstance(node, t.Parameter) else t.Parameter(node.at, node, "") for node in nodes]


def _named(value: t.Node, target: t.Node) -> t.Node:
    """Gives an anonymous function the name that it is assigned to."""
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
