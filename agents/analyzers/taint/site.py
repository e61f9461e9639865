"""A call with its arguments worked out, and what comes of it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from agents.analyzers.taint.tree import Node
from agents.analyzers.taint.values import HOLE, NOTHING, Value


class Site(NamedTuple):
    """An assignment or a `return` is treated as a call too, with the value as its only argument."""

    node: Node
    names: Sequence[str]
    arguments: Sequence[Value]
    keywords: Mapping[str, Value] = {}
    receiver: Value = NOTHING

    @property
    def word(self) -> str:
        return self.names[0].rpartition(".")[2] if self.names else ""

    @property
    def inputs(self) -> list[Value]:
        return [self.receiver, *self.arguments, *self.keywords.values()]

    @property
    def operands(self) -> list[Value]:
        """The data, whether the call is written `text.strip(cut)` or `strings.Trim(text, cut)`. Never empty."""
        receiver = self.receiver
        is_data = receiver.text != HOLE or receiver.entries or any(taint.origin for taint in receiver.taints)
        return [receiver, *self.arguments] if is_data or not self.arguments else list(self.arguments)

    def select(self, keys: str) -> list[Value]:
        """By keyword, also in an options object. Failing that: by position, `2:` (from there on), `self` or `*`."""
        options = (self.keywords, *(argument.entries for argument in self.arguments))
        named = [entries[key] for key in keys.split() for entries in options if key in entries]
        return named or [value for key in keys.split() for value in self._at(key)]

    def _at(self, key: str) -> Sequence[Value]:
        if key.removesuffix(":").isdigit():
            return self.arguments[int(key[:-1]) :] if key.endswith(":") else self.arguments[int(key) :][:1]
        return {"self": [self.receiver], "*": self.inputs[1:]}.get(key, [])


class Outcome(NamedTuple):
    result: Value
    receiver: Value | None = None
    """What the call turns its receiver into."""
    argument: tuple[int, Value] | None = None
    """What it turns one of its arguments into."""
