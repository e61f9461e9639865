"""Finds where a file's definitions begin and end."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ast_grep_py import SgNode

from agents.files.kinds import language_of
from agents.files.linter_process import ProgramFailed
from agents.files.parser_process import in_child_process
from agents.files.syntax import parse

DefinitionKind = Literal["function", "type", "value"]

CONSTRUCTORS = frozenset({"__init__", "constructor", "__construct", "initialize"})
LONG_FUNCTION = 80
"""A function with more lines is not shown whole, so the functions inside it are listed too."""

_NODES: dict[DefinitionKind, str] = {
    "function": """function_definition function_declaration generator_function_declaration function_item method
        method_definition method_declaration method_signature method_elem abstract_method_signature singleton_method
        function_signature_item constructor_declaration init_declaration arrow_function function_expression
        func_literal anonymous_function do_block preproc_function_def macro_definition""",
    "type": """class_definition class_declaration abstract_class_declaration class module interface_declaration
        enum_declaration record_declaration struct_declaration trait_declaration protocol_declaration type_spec
        type_alias_declaration object_declaration object_definition trait_definition struct_item enum_item trait_item
        type_item impl_item struct_specifier class_specifier enum_specifier type_definition""",
    "value": """assignment variable_declarator const_spec var_spec const_item static_item const_element property_element
        public_field_definition field_definition property_signature field_declaration property_declaration
        val_definition preproc_def variable_assignment""",
}
_KINDS = {node: kind for kind, nodes in _NODES.items() for node in nodes.split()}
_NAME_FIELDS = ("name", "declarator", "left", "property", "pattern")
_LITERALS = {"string", "comment", "list", "dictionary", "array", "literal_value", "array_creation_expression"}
_PREAMBLE = re.compile(r"\s*(?:@|#(?!include|define|if|endif)|//|/\*|\*)")
_ATTRIBUTE = re.compile(r"\s+self\.(\w+)(?:: .*)? = ")
_MAX_DEPTH = 40


@dataclass(frozen=True, slots=True)
class Definition:
    name: str
    """Empty for an anonymous function."""
    kind: DefinitionKind
    owner: str
    """The type that it is a member of, if any."""
    start: int
    """Its first line, counting the comments and decorators above it."""
    line: int
    end: int


@dataclass(frozen=True, slots=True)
class Outline:
    definitions: tuple[Definition, ...]
    """Outer ones come before those inside them."""

    @property
    def size(self) -> int:
        return 250 * len(self.definitions)

    @classmethod
    def of(cls, path: str, source: str) -> "Outline":
        """Empty if the parser fails. The model then sees the file's hunks as they are."""
        try:
            return cls(_definitions(path, source) if source and language_of(path) else ())
        except ProgramFailed:
            return cls(())

    def by_line(self, *kinds: DefinitionKind) -> dict[int, Definition]:
        """The innermost definition of these kinds around each line."""
        chosen = (each for each in self.definitions if each.kind in kinds)
        return {line: each for each in chosen for line in range(each.start, each.end + 1)}


@in_child_process
def _definitions(path: str, source: str) -> tuple[Definition, ...]:
    root = parse(path, source)
    return tuple(_walk(root, "", source.split("\n"), 0)) if root else ()


def _walk(parent: SgNode, owner: str, lines: list[str], depth: int, local: bool = False) -> Iterator[Definition]:
    for node in parent.children() if depth < _MAX_DEPTH else ():
        if not node.is_named() or node.kind() in _LITERALS:
            continue
        found = _definition(node, owner, lines)
        if found is None or (local and found.kind == "value"):
            yield from _walk(node, owner, lines, depth + 1, local)
            continue
        if node.kind() != "impl_item":
            yield found
        if found.kind == "type":
            yield from _walk(node, found.name, lines, depth + 1)
        elif found.name == "__init__":
            yield from _attributes(found, lines)
        elif found.end - found.line >= (LONG_FUNCTION if found.kind == "function" else 2):
            yield from _walk(node, "" if found.kind == "function" else found.name, lines, depth + 1, local=True)


def _definition(node: SgNode, owner: str, lines: list[str]) -> Definition | None:
    kind = _KINDS.get(node.kind())
    if kind is None or (node.kind().endswith("_specifier") and not node.field("body")):
        return None
    name = _name(node)
    if not name and kind != "function":
        return None
    if (value := node.field("value")) and _KINDS.get(value.kind()) == "function":
        kind = "function"
    if receiver := node.field("receiver"):
        owner = "".join(re.findall(r"(\w+)(?:\[.*\])?\)$", receiver.text()))
    span = node.range()
    start = span.start.line
    while start and span.start.line - start < 12 and _PREAMBLE.match(lines[start - 1]):
        start -= 1
    end = max(span.start.line + 1, span.end.line + bool(span.end.column))
    return Definition(name, kind, owner, start + 1, span.start.line + 1, end)


def _name(node: SgNode) -> str:
    """Finds a definition's name: in a field, in nested declarators, or in a child, depending on the grammar."""
    if node.kind() == "impl_item":
        return (node.field("type") or node).text().partition("<")[0]
    inner = next(filter(None, map(node.field, _NAME_FIELDS)), None)
    if inner is None and node.kind() != "arrow_function":
        inner = next((c for c in node.children() if c.kind().endswith(("identifier", "name"))), None)
    if inner is None:
        return ""
    name = inner.text().lstrip("$#")
    if name.isidentifier():
        return name
    return _name(inner) if inner.kind().endswith(("declarator", "qualified_identifier")) else ""


def _attributes(constructor: Definition, lines: list[str]) -> Iterator[Definition]:
    """Yields the fields that a Python constructor assigns to."""
    seen = set()
    for line in range(constructor.line, constructor.end + 1):
        if (match := _ATTRIBUTE.match(lines[line - 1])) and match[1] not in seen:
            seen.add(match[1])
            yield Definition(match[1], "value", constructor.owner, line, line, line)
