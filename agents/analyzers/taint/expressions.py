"""Translates expressions into the engine's tree. Each public method is a form that a `[grammar]` table can name."""

import re
from collections.abc import Mapping

from ast_grep_py import SgNode

from agents.analyzers.taint import tree as t
from agents.analyzers.taint.grammar import children, entry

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
    """`node:fs/promises`, `*http.Request` and `List<String>` become `fs.promises`, `http.Request` and `List`."""
    name = re.sub(r"node:|[/.]v\d+\b|<.*", "", name, flags=re.DOTALL)
    return ".".join(re.findall(r"[\w$]+", name))


def type_of(found: Found) -> str:
    """A declared type. That of a list or an option is told by what it holds: `List<Long>` becomes `List.Long`."""
    kind = re.sub(r"\b(List|Set|Collection|IEnumerable|Array|Optional)<(\w+)>", r"\1.\2", text_of(found))
    return "Literal" if re.fullmatch(r"""[:\s|]*(["'][\w-]*["'][\s|]*)+""", kind) else dotted(kind)


class Expressions:
    def __init__(self, grammar: Mapping[str, str]) -> None:
        self._grammar = grammar
        self._depth = 0
        self.functions: list[t.Function] = []
        self.too_deep: list[SgNode] = []
        """What lay past MAX_DEPTH. It is checked on its own, so that no input can exhaust the stack."""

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
        """Ruby's grammar puts the text after the statement that it belongs to."""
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
        """A call, unless it is a tagged template, whose tag is given the values apart from the text."""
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
        """A bare word before the value is the key itself."""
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
        """A chain such as `a + b + c` becomes one operation, so that its length costs no depth."""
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
