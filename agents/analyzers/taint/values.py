"""What the engine knows about a value, and how operators combine values.

A value has a partly known text, and taints that say which untrusted data is in it. Operators fold constants and join
texts. The result of a test records which taints are validated if it is true, and which if it is false.
"""

import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum
from functools import reduce
from typing import Any, NamedTuple

from agents.analyzers.taint.catalog import INPUT, regex

HOLE = "\0"
"""Marks an unknown part of a text."""
GAP = "\x1f"
"""Separates the items of a list in its text. It counts as white space."""
UNKNOWN: Any = object()
EVERY_RULE = "*"
IN_QUOTES = "'"
"""Follows a rule's id when a value is safe for it only inside a string literal."""

PASSED_TEST, FAILED_TEST = "?", "!"
"""Stand in for a rule's id on the two paths after a test that the engine does not know, and that may be a guard."""

MAX_ITEMS = 200
_MAX_TEXT = 1200
_MAX_TAINTS = 16

Proof = frozenset[tuple[str, str]]
"""The taint labels that a test has validated, each with the rule that it is safe for."""


class Origin(IntEnum):
    ELSEWHERE = 0
    PARAMETER = 1
    SOURCE = 2


class Taint(NamedTuple):
    origin: Origin
    label: str
    """Its access path, such as `order.name` or, from a request, `<request.args.id`. Validating a prefix covers it."""
    line: int
    kind: str = INPUT
    """For a rule with sources of its own, that rule's id."""
    direct: bool = True
    """False once it has been through a function that the engine does not know."""
    before: str = ""
    """The text before it. This shows, for example, whether it is inside quotes or after a fixed host."""
    joined: int = 0
    """The line that put it into a longer text."""
    cleared: frozenset[str] = frozenset()


class Value(NamedTuple):
    constant: Any = UNKNOWN
    text: str = HOLE
    taints: tuple[Taint, ...] = ()
    names: tuple[str, ...] = ()
    """The dotted names that rules can match: where it came from, its type and its variable."""
    type: str = ""
    entries: Mapping[Any, "Value"] = {}
    """The items and fields that are tracked separately. `taints` applies to all the others."""
    length: int | None = None
    """Set for a list whose every item is known."""
    if_true: Proof = frozenset()
    if_false: Proof = frozenset()


NOTHING = Value()


def constant(value: object) -> Value:
    if isinstance(value, str):
        return Value(value if len(value) <= _MAX_TEXT else UNKNOWN, _truncated(value))
    return Value(value, "null" if value is None else str(value).lower())


def sequence(items: Sequence[Value]) -> Value:
    return Value(text="", entries=dict(enumerate(items)), length=len(items))


def tainted(taints: Iterable[Taint]) -> Value:
    """Returns an unknown text that has these taints."""
    return Value(taints=_limited(taints))


def flat(value: Value) -> Value:
    """Joins a collection into one text. A map's text starts with a gap, because none of its values comes first."""
    if not value.entries:
        return value if value.length is None else value._replace(length=None)
    rest = [value._replace(entries={}, length=None)] if value.taints else []
    start = [Value(text="")] if 0 not in value.entries else []
    return concatenate([*start, *value.entries.values(), *rest], between=GAP)._replace(
        constant=UNKNOWN, names=value.names
    )


def concatenate(parts: Sequence[Value], lines: Sequence[int] = (), between: str = "") -> Value:
    """Joins values into one text. `lines` gives each part's line, if the source code visibly joins them here."""
    text, known = "", True
    taints: list[Taint] = []
    for position, part in enumerate(map(flat, parts)):
        text += between if position else ""
        line = lines[position] if lines and len(parts) > 1 else 0
        taints += [_placed(taint, text, line) for taint in part.taints]
        text = _truncated(text + part.text)
        known = known and part.constant is not UNKNOWN
    return Value(text if known and HOLE not in text else UNKNOWN, text, _limited(taints))


def _placed(taint: Taint, before: str, line: int) -> Taint:
    """Puts text before a taint. The line to fix stays the first one that put words, not only signs, before it."""
    if not (before or line):
        return taint
    settled = taint.joined and (not before or any(map(str.isalpha, taint.before)))
    return taint._replace(
        before=_truncated(before + taint.before), joined=taint.joined if settled else line or taint.joined
    )


def either(values: Sequence[Value]) -> Value:
    """Returns a value that may be any of these."""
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
        _limited(one.taints + other.taints),
        tuple(dict.fromkeys(one.names + other.names))[:4],
        one.type or other.type,
        {**one.entries, **other.entries, **shared},
        one.length,
        one.if_true & other.if_true,
        one.if_false & other.if_false,
    )


def _either_text(one: str, other: str) -> str:
    """Returns the longer text, with a hole at its end to show that it is not the only possibility."""
    return one if one == other else max(one, other, key=len).removesuffix(HOLE) + HOLE


def cleared(value: Value, rules: Iterable[str]) -> Value:
    value = flat(value)
    return value._replace(taints=tuple(taint._replace(cleared=taint.cleared.union(rules)) for taint in value.taints))


def harmless(value: Value) -> Value:
    """Drops the input taints, as converting to a number does. Others stay: a predictable value is still predictable."""
    value = flat(value)
    return value._replace(taints=tuple(taint for taint in value.taints if taint.kind != INPUT))


def part(value: Value, key: object) -> Value:
    """Returns an item or a field. With an unknown key, it may be any of them."""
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
        return whole._replace(constant=UNKNOWN, taints=_limited(whole.taints + flat(item).taints))
    length = value.length if key in value.entries else None
    return value._replace(constant=UNKNOWN, entries={**value.entries, key: shallow(item)}, length=length)


def shallow(item: Value) -> Value:
    """Flattens a collection below its second level, so that one which contains itself cannot grow without end."""
    if not any(entry.entries for entry in item.entries.values()):
        return item
    return item._replace(entries={key: flat(entry) for key, entry in item.entries.items()})


def _truncated(text: str) -> str:
    return text if len(text) <= _MAX_TEXT else text[: _MAX_TEXT // 2 - 1] + HOLE + text[-_MAX_TEXT // 2 :]


def _limited(taints: Iterable[Taint]) -> tuple[Taint, ...]:
    """Removes duplicates, and keeps the most dangerous taints if there are too many."""
    distinct = tuple(dict.fromkeys(taints))
    if len(distinct) <= _MAX_TAINTS:
        return distinct
    return tuple(
        sorted(distinct, key=lambda taint: (len(taint.cleared), -taint.origin, not taint.direct))[:_MAX_TAINTS]
    )


_ON_NUMBERS: Mapping[str, Callable[[Any, Any], object]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_PLACEHOLDER = re.compile(
    r"%%|%(?:\((?P<key>\w+)\)|\[?(?P<nth>\d{1,3})[$\]])?[-+#0-9.]*(?P<verb>[a-zA-Z])|"
    r"\{(?P<field>\w{0,60})(?:[.\[](?P<inner>\w{1,60}))?[^{}]{0,60}\}"
)


def operate(symbol: str, operands: Sequence[Value], lines: Sequence[int], dangerous: Mapping[str, str]) -> Value:
    if len(operands) < 2:
        return _unary(symbol, operands[0]) if operands else NOTHING
    if symbol in _ON_NUMBERS and all(isinstance(operand.constant, int) for operand in operands):
        return reduce(lambda left, right: _fold(symbol, left, right), operands)
    if symbol in ("==", "!=", "in", "not in", "=~", "!~"):
        test = _compare(symbol, operands[0], operands[1], dangerous)
        return negate(test) if symbol in ("!=", "not in", "!~") else test
    return _combine(symbol, operands, lines)


def _combine(symbol: str, operands: Sequence[Value], lines: Sequence[int]) -> Value:
    left, right = operands[:2]
    if symbol == "+" and all(operand.length is not None for operand in operands):
        items = [item for operand in operands for item in operand.entries.values()]
        return sequence(items) if len(items) < MAX_ITEMS else flat(sequence(items))
    if symbol in ("+", "<<"):
        return concatenate(operands, lines)
    if symbol == "/":
        return concatenate(operands, lines, "/")._replace(constant=UNKNOWN, names=left.names)
    if symbol == "%" and "%" in left.text:
        return interpolate(left, list(right.entries.values()) if right.length else [right], right, lines[1])
    if symbol in ("<", "<=", ">", ">=", "instanceof"):
        found = Value(if_true=left.if_true, if_false=left.if_false)  # As in `indexOf(item) >= 0`.
        return negate(found) if symbol.startswith("<") else found
    return harmless(concatenate(operands))._replace(constant=UNKNOWN)


def _unary(symbol: str, value: Value) -> Value:
    if symbol == "not":
        return negate(value)
    if symbol == "-" and isinstance(value.constant, int):
        return constant(-value.constant)
    return value if symbol in ("&", "*", "<-", "@") else harmless(value)._replace(constant=UNKNOWN)


def _fold(symbol: str, left: Value, right: Value) -> Value:
    small = all(isinstance(side.constant, int) and abs(side.constant) < 2**31 for side in (left, right))
    return constant(_ON_NUMBERS[symbol](left.constant, right.constant)) if small else NOTHING


def truth(value: Value) -> bool | None:
    return None if value.constant is UNKNOWN else bool(value.constant)


def negate(value: Value) -> Value:
    known = NOTHING if truth(value) is None else constant(not value.constant)
    return known._replace(if_true=value.if_false, if_false=value.if_true)


def both(left: Value, right: Value) -> Value:
    """Evaluates `left and right`."""
    if truth(left) is not None:
        return right if truth(left) else left
    # Input that is empty is as safe as input that passed: `if name and not valid(name): return`.
    if_false = (left.if_false | mark_validated(left)) & right.if_false
    return right._replace(constant=UNKNOWN, if_true=left.if_true | right.if_true, if_false=if_false)


def one_of(left: Value, right: Value) -> Value:
    """Evaluates `left or right`."""
    if truth(left) is not None:
        return left if truth(left) else right
    return either([left, right])._replace(if_false=left.if_false | right.if_false)


def _compare(symbol: str, left: Value, right: Value, dangerous: Mapping[str, str]) -> Value:
    if symbol.endswith("in"):
        return contains(right, left, dangerous)
    if symbol.endswith("~"):
        return matches([left, right], dangerous)
    if left.constant is not UNKNOWN and type(left.constant) is type(right.constant):
        return constant(left.constant == right.constant)
    other, tested = sorted((left, right), key=lambda side: (side.constant is UNKNOWN, _highest_origin(side)))
    if other.constant in (None, False, -1):
        return Value(if_true=tested.if_false | mark_validated(tested), if_false=tested.if_true)
    if other.constant is True or other.constant == 1:
        return Value(if_true=tested.if_true, if_false=tested.if_false)
    return Value(
        if_true=left.if_true
        | right.if_true
        | (mark_validated(tested) if _is_more_trusted(other, tested) else frozenset())
    )


def contains(whole: Value, item: Value, dangerous: Mapping[str, str]) -> Value:
    """Evaluates `item in whole`. Input is safe if it is in the program's own list, or lacks a rule's dangerous text."""
    if isinstance(whole.constant, str) and isinstance(item.constant, str):
        return constant(item.constant in whole.constant)
    if any(name.endswith(".parents") for name in whole.names):
        return Value(if_true=mark_validated(whole))
    if item.constant is UNKNOWN and _is_more_trusted(whole, item):
        return Value(if_true=mark_validated(item))
    return Value(if_false=_lacks(whole, item.text, dangerous))


def look_up(whole: Value, key: Value) -> Value:
    """Evaluates `whole[key]`. A key from the input does not taint the result, but a predictable key does."""
    value = part(whole, key.constant)
    if key.constant is not UNKNOWN:
        return value
    taints = (*value.taints, *harmless(key).taints)
    return value._replace(constant=UNKNOWN, taints=taints, if_true=contains(whole, key, {}).if_true)


def matches(inputs: Sequence[Value], dangerous: Mapping[str, str]) -> Value:
    """Evaluates a regular expression test. The pattern either describes valid input or searches for invalid input."""
    pattern = "".join(value.text for value in inputs if not value.taints).strip("\0")
    tested = concatenate(inputs)
    if regex(r"^\W?\[\^|^\\W").search(pattern):
        return Value(if_false=mark_validated(tested))
    refused = frozenset() if regex(r"^\W?(\^|\\A)|\][+*{]").search(pattern) else _lacks(tested, pattern, dangerous)
    return Value(if_false=refused) if refused else Value(if_true=mark_validated(tested))


def _lacks(tested: Value, text: str, dangerous: Mapping[str, str]) -> Proof:
    rules = [rule for rule, pattern in dangerous.items() if regex(pattern).search(text)] if tested.taints else []
    return mark_validated(tested, rules)


def mark_validated(value: Value, rules: Sequence[str] = (EVERY_RULE,)) -> Proof:
    """Returns the proof that the value's taints are safe for these rules."""
    return frozenset((taint.label, rule) for taint in value.taints for rule in rules)


def _is_more_trusted(reference: Value, value: Value) -> bool:
    """Whether comparing with `reference` validates `value`: it must be harder for an outsider to control."""
    return _exposure(reference) < max(_exposure(value), Origin.PARAMETER)


def _highest_origin(value: Value) -> int:
    return max((taint.origin for taint in value.taints), default=-1)


def _exposure(value: Value) -> int:
    return max((taint.origin for taint in flat(value).taints if taint.direct), default=-1)


def interpolate(template: Value, arguments: Sequence[Value], named: Value, line: int) -> Value:
    """Fills `%s` and `{}` placeholders. If the template is unknown, all the values are appended to it."""
    placeholders = [found for found in _PLACEHOLDER.finditer(template.text) if found[0] != "%%"]
    if template.taints or not placeholders:
        parts = [template, *arguments, *named.entries.values()]
        return concatenate(parts, [line] * len(parts))._replace(constant=UNKNOWN)
    if any(found["verb"] in ("s", "v") for found in placeholders) and not any(
        found[0] == "{}" for found in placeholders
    ):
        placeholders = [found for found in placeholders if found["verb"]]
    elif any(found["field"] is not None for found in placeholders):
        placeholders = [found for found in placeholders if found["field"] is not None]
    parts, end = [], 0
    for position, found in enumerate(placeholders):
        parts += [constant(template.text[end : found.start()]), _placeholder_value(found, position, arguments, named)]
        end = found.end()
    parts.append(constant(template.text[end:]))
    return concatenate(parts, [line] * len(parts))._replace(constant=UNKNOWN)


def _placeholder_value(found: re.Match[str], position: int, arguments: Sequence[Value], named: Value) -> Value:
    key = found["key"] or found["field"]
    if key and not key.isdecimal():
        return part(named, key)
    position = int(key) if key else int(found["nth"]) - 1 if found["nth"] else position
    value = arguments[position] if 0 <= position < len(arguments) else part(named, UNKNOWN)
    value = part(value, found["inner"]) if found["inner"] else value
    return harmless(value) if found["verb"] in tuple("dfxXeg") else value
