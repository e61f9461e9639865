"""Finds the parts of a syntax node, as a language's `[grammar]` table describes them.

An entry reads `node_kind = "form selector selector …"`. A selector is a field's name, `#2` (a named child by position,
from the end if negative), `@kind` (the children of a kind), `*` (every named child) or `-` (nothing). `a/b` goes down a
level, `a|b` takes the first that finds something, and `a+b` takes both.
"""

from collections.abc import Callable
from functools import cache

from ast_grep_py import SgNode

Selector = Callable[[SgNode], list[SgNode]]

_BETWEEN_THE_LINES = frozenset({"comment", "line_comment", "block_comment", "line_continuation", "heredoc_body"})


def children(node: SgNode) -> list[SgNode]:
    return [child for child in node.named_children() if child.kind() not in _BETWEEN_THE_LINES]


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
