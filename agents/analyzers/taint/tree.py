"""The syntax tree that the interpreter runs. Every language is translated into it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ast_grep_py import SgNode

_PUNCTUATION = bytes(byte if byte > 127 or chr(byte).isalnum() or byte in b"_$" else 32 for byte in range(256))
_SYNTAX = {"`": "backticks", "%x": "backticks"}


def words_of(source: str) -> set[str]:
    """Returns the words in the source. It runs on every file, and is several times faster than a regular expression."""
    words = set(source.encode(errors="replace").translate(_PUNCTUATION).decode().split())
    return words.union(word for sign, word in _SYNTAX.items() if sign in source)


@dataclass(eq=False, repr=False)
class Node:
    """The base of all nodes. A plain `Node` is code that the engine knows nothing about."""

    at: SgNode

    @cached_property
    def line(self) -> int:
        return self.at.range().start.line + 1


@dataclass(eq=False, repr=False)
class Constant(Node):
    value: str | float | None


@dataclass(eq=False, repr=False)
class Name(Node):
    name: str


@dataclass(eq=False, repr=False)
class Module(Node):
    path: str


@dataclass(eq=False, repr=False)
class Member(Node):
    owner: Node
    name: str


@dataclass(eq=False, repr=False)
class Index(Node):
    owner: Node
    key: Node


@dataclass(eq=False, repr=False)
class Call(Node):
    callee: Node
    arguments: Sequence[Node]


@dataclass(eq=False, repr=False)
class Pair(Node):
    """A keyword argument, or an entry of a map. With an unknown key, a spread."""

    key: Node
    value: Node


@dataclass(eq=False, repr=False)
class Collection(Node):
    items: Sequence[Node]


@dataclass(eq=False, repr=False)
class Operation(Node):
    operator: str
    operands: Sequence[Node]


@dataclass(eq=False, repr=False)
class Typed(Node):
    """A cast, or the value of a declaration that names its type."""

    type: str
    value: Node


@dataclass(eq=False, repr=False)
class Assign(Node):
    target: Node
    value: Node


@dataclass(eq=False, repr=False)
class Block(Node):
    steps: Sequence[Node]


@dataclass(eq=False, repr=False)
class If(Node):
    test: Node
    then: Node
    otherwise: Node


@dataclass(eq=False, repr=False)
class Loop(Node):
    body: Node


@dataclass(eq=False, repr=False)
class SwitchCase(Node):
    labels: Sequence[Node]
    """Empty for the default."""
    body: Node


@dataclass(eq=False, repr=False)
class Switch(Node):
    subject: Node
    cases: Sequence[SwitchCase]


@dataclass(eq=False, repr=False)
class Try(Node):
    body: Node
    handlers: Sequence[Node]
    last: Node


@dataclass(eq=False, repr=False)
class Leave(Node):
    how: Literal["return", "throw", "break", "continue"]
    value: Node


@dataclass(eq=False, repr=False)
class Parameter(Node):
    target: Node
    type: str

    @property
    def name(self) -> str:
        return self.target.name if isinstance(self.target, Name) else self.at.text()


@dataclass(eq=False, repr=False)
class Function(Node):
    """A function. Its parts are translated on first use, because most functions are never run."""

    name: str
    read_header: Callable[[], str]
    read_parameters: Callable[[], Sequence[Parameter]]
    read_body: Callable[[], Node]

    @cached_property
    def header(self) -> str:
        """The signature, preceded by the decorators or by the call that the function is passed to."""
        return self.read_header()

    @cached_property
    def parameters(self) -> Sequence[Parameter]:
        return self.read_parameters()

    @cached_property
    def body(self) -> Node:
        return self.read_body()

    @cached_property
    def source(self) -> str:
        return self.at.text()

    @cached_property
    def lines(self) -> range:
        return range(self.line, self.at.range().end.line + 2)
