"""What the engine knows of a value: its text so far, where it came from, and what is mixed into it."""

from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

HOLE = "\0"
"""Stands in a text for a part that is not known."""
GAP = "\x1f"
"""Stands in a text between the items of a list. It counts as white space."""
UNKNOWN: Any = object()
INPUT = "input"
EVERY_RULE = "*"
IN_QUOTES = "'"
"""Follows a rule's id when a value is safe for it only inside a string literal."""

MAX_ITEMS = 200
_MAX_TEXT = 1200
_MAX_TAINTS = 16

Proof = frozenset[tuple[str, str]]
"""The labels that a test has vouched for, each with the rule that it satisfies."""


class Origin(IntEnum):
    ELSEWHERE = 0
    PARAMETER = 1
    SOURCE = 2


class Taint(NamedTuple):
    origin: Origin
    label: str
    """How it was reached, as in `order.name` or, from a request, `<request.args.id`. A check covers longer ones."""
    line: int
    kind: str = INPUT
    """For a rule with sources of its own, that rule's id."""
    direct: bool = True
    """False once it has been through a function that the engine does not know."""
    before: str = ""
    """The text in front of it, which tells whether it stands in quotes, say, or after a fixed host."""
    joined: int = 0
    """The line that put it into a longer text."""
    cleared: frozenset[str] = frozenset()


class Value(NamedTuple):
    constant: Any = UNKNOWN
    text: str = HOLE
    taints: tuple[Taint, ...] = ()
    names: tuple[str, ...] = ()
    """The dotted paths by which rules can know it: where it came from, its type, its variable."""
    type: str = ""
    entries: Mapping[Any, "Value"] = {}
    """The items and fields that are known apart. `taints` is about all the others."""
    length: int | None = None
    """Set for a list whose every item is known."""
    if_true: Proof = frozenset()
    if_false: Proof = frozenset()


NOTHING = Value()


def constant(value: object) -> Value:
    if isinstance(value, str):
        return Value(value if len(value) <= _MAX_TEXT else UNKNOWN, _short(value))
    return Value(value, "null" if value is None else str(value).lower())


def sequence(items: Sequence[Value]) -> Value:
    return Value(text="", entries=dict(enumerate(items)), length=len(items))


def tainted(taints: Iterable[Taint]) -> Value:
    """Some text made from these, in a way that is not known."""
    return Value(taints=_fewest(taints))


def flat(value: Value) -> Value:
    """A collection as one text. That of a map starts with a gap, since none of its values comes first."""
    if not value.entries:
        return value if value.length is None else value._replace(length=None)
    rest = [value._replace(entries={}, length=None)] if value.taints else []
    start = [Value(text="")] if 0 not in value.entries else []
    return concatenate([*start, *value.entries.values(), *rest], between=GAP)._replace(
        constant=UNKNOWN, names=value.names
    )


def concatenate(parts: Sequence[Value], lines: Sequence[int] = (), between: str = "") -> Value:
    """`lines` says where each part is written, if this is where a person would see them being joined."""
    text, known = "", True
    taints: list[Taint] = []
    for position, part in enumerate(map(flat, parts)):
        text += between if position else ""
        line = lines[position] if lines and len(parts) > 1 else 0
        taints += [_placed(taint, text, line) for taint in part.taints]
        text = _short(text + part.text)
        known = known and part.constant is not UNKNOWN
    return Value(text if known and HOLE not in text else UNKNOWN, text, _fewest(taints))


def _placed(taint: Taint, before: str, line: int) -> Taint:
    """The line to fix is the first to put words in front: not the one that adds a `%`, nor one that appends more."""
    if not (before or line):
        return taint
    settled = taint.joined and (not before or any(map(str.isalpha, taint.before)))
    return taint._replace(
        before=_short(before + taint.before), joined=taint.joined if settled else line or taint.joined
    )


def either(values: Sequence[Value]) -> Value:
    """What is known when it may be any of these."""
    merged = values[0] if values else NOTHING
    for value in values[1:]:
        merged = _merge(merged, value)
    return merged


def _merge(one: Value, other: Value) -> Value:
    if one is other:
        return one
    if one.length != other.length:
        one, other = flat(one), flat(other)
    shared = {key: _merge(one.entries[key], other.entries[key]) for key in one.entries.keys() & other.entries.keys()}
    return Value(
        one.constant if one.constant == other.constant else UNKNOWN,
        _either_text(one.text, other.text),
        _fewest(one.taints + other.taints),
        tuple(dict.fromkeys(one.names + other.names))[:4],
        one.type or other.type,
        {**one.entries, **other.entries, **shared},
        one.length,
        one.if_true & other.if_true,
        one.if_false & other.if_false,
    )


def _either_text(one: str, other: str) -> str:
    """The longer text, marked so that it is not taken for the only one."""
    return one if one == other else max(one, other, key=len).removesuffix(HOLE) + HOLE


def cleared(value: Value, rules: Iterable[str]) -> Value:
    value = flat(value)
    return value._replace(taints=tuple(taint._replace(cleared=taint.cleared.union(rules)) for taint in value.taints))


def harmless(value: Value) -> Value:
    """A number, say: it can carry no attack, though it is no less predictable for that."""
    value = flat(value)
    return value._replace(taints=tuple(taint for taint in value.taints if taint.kind != INPUT))


def part(value: Value, key: object) -> Value:
    """An item or a field. An unknown key may give any of them."""
    if key is UNKNOWN:
        return either([*value.entries.values(), *([tainted(value.taints)] if value.taints else [])])
    if isinstance(key, int) and key < 0 and value.length:
        key += value.length
    if key in value.entries:
        return value.entries[key]
    if isinstance(value.constant, str) and isinstance(key, int) and 0 <= key < len(value.constant):
        return constant(value.constant[key])
    taints = (taint._replace(label=f"{taint.label}.{key}"[:200]) if taint.origin else taint for taint in value.taints)
    return Value(taints=tuple(taints))


def with_part(value: Value, key: object, item: Value) -> Value:
    if key is UNKNOWN or len(value.entries) > MAX_ITEMS:
        whole = flat(value)
        return whole._replace(constant=UNKNOWN, taints=_fewest(whole.taints + flat(item).taints))
    length = value.length if key in value.entries else None
    return value._replace(constant=UNKNOWN, entries={**value.entries, key: shallow(item)}, length=length)


def shallow(item: Value) -> Value:
    """Two levels of a collection are told apart, so that one which is put into itself does not grow without end."""
    if not any(entry.entries for entry in item.entries.values()):
        return item
    return item._replace(entries={key: flat(entry) for key, entry in item.entries.items()})


def _short(text: str) -> str:
    return text if len(text) <= _MAX_TEXT else text[: _MAX_TEXT // 2 - 1] + HOLE + text[-_MAX_TEXT // 2 :]


def _fewest(taints: Iterable[Taint]) -> tuple[Taint, ...]:
    distinct = tuple(dict.fromkeys(taints))
    if len(distinct) <= _MAX_TAINTS:
        return distinct
    return tuple(
        sorted(distinct, key=lambda taint: (len(taint.cleared), -taint.origin, not taint.direct))[:_MAX_TAINTS]
    )
