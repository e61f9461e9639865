"""What operators make of values: constants are folded, texts are joined, and tests remember what they would prove."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

from agents.analyzers.taint.patterns import regex
from agents.analyzers.taint.values import (
    EVERY_RULE,
    MAX_ITEMS,
    NOTHING,
    UNKNOWN,
    Origin,
    Proof,
    Value,
    concatenate,
    constant,
    either,
    flat,
    harmless,
    part,
    sequence,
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
    if truth(left) is not None:
        return right if truth(left) else left
    # Input that is empty is as safe as input that passed: `if name and not valid(name): return`.
    if_false = (left.if_false | mark_validated(left)) & right.if_false
    return right._replace(constant=UNKNOWN, if_true=left.if_true | right.if_true, if_false=if_false)


def one_of(left: Value, right: Value) -> Value:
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
    other, analyzed = sorted((left, right), key=lambda side: (side.constant is UNKNOWN, _reach(side)))
    if other.constant in (None, False, -1):
        return Value(if_true=analyzed.if_false | mark_validated(analyzed), if_false=analyzed.if_true)
    if other.constant is True or other.constant == 1:
        return Value(if_true=analyzed.if_true, if_false=analyzed.if_false)
    return Value(
        if_true=left.if_true | right.if_true | (mark_validated(analyzed) if _is_surer(other, analyzed) else frozenset())
    )


def contains(whole: Value, item: Value, dangerous: Mapping[str, str]) -> Value:
    """Being in a list that the program owns makes input safe, and so does lacking what a rule fears."""
    if isinstance(whole.constant, str) and isinstance(item.constant, str):
        return constant(item.constant in whole.constant)
    if any(name.endswith(".parents") for name in whole.names):
        return Value(if_true=mark_validated(whole))
    if item.constant is UNKNOWN and _is_surer(whole, item):
        return Value(if_true=mark_validated(item))
    return Value(if_false=_lacks(whole, item.text, dangerous))


def look_up(whole: Value, key: Value) -> Value:
    """Input that picks among the program's own values is harmless, but a predictable pick stays predictable."""
    value = part(whole, key.constant)
    if key.constant is not UNKNOWN:
        return value
    taints = (*value.taints, *harmless(key).taints)
    return value._replace(constant=UNKNOWN, taints=taints, if_true=contains(whole, key, {}).if_true)


def matches(inputs: Sequence[Value], dangerous: Mapping[str, str]) -> Value:
    """A regular expression either describes good input, or looks for bad."""
    pattern = "".join(value.text for value in inputs if not value.taints).strip("\0")
    analyzed = concatenate(inputs)
    if regex(r"^\W?\[\^|^\\W").search(pattern):
        return Value(if_false=mark_validated(analyzed))
    refused = frozenset() if regex(r"^\W?(\^|\\A)|\][+*{]").search(pattern) else _lacks(analyzed, pattern, dangerous)
    return Value(if_false=refused) if refused else Value(if_true=mark_validated(analyzed))


def _lacks(analyzed: Value, text: str, dangerous: Mapping[str, str]) -> Proof:
    rules = [rule for rule, pattern in dangerous.items() if regex(pattern).search(text)] if analyzed.taints else []
    return mark_validated(analyzed, rules)


def mark_validated(value: Value, rules: Sequence[str] = (EVERY_RULE,)) -> Proof:
    return frozenset((taint.label, rule) for taint in value.taints for rule in rules)


def _is_surer(measure: Value, analyzed: Value) -> bool:
    """A comparison vouches for a value only if the other side is harder for an outsider to choose."""
    return _exposure(measure) < max(_exposure(analyzed), Origin.PARAMETER)


def _reach(value: Value) -> int:
    return max((taint.origin for taint in value.taints), default=-1)


def _exposure(value: Value) -> int:
    return max((taint.origin for taint in flat(value).taints if taint.direct), default=-1)


def interpolate(template: Value, arguments: Sequence[Value], named: Value, line: int) -> Value:
    """Fills `%s` and `{}` placeholders. Where the template is not known, anything may be anywhere."""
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
        parts += [constant(template.text[end : found.start()]), _filling(found, position, arguments, named)]
        end = found.end()
    parts.append(constant(template.text[end:]))
    return concatenate(parts, [line] * len(parts))._replace(constant=UNKNOWN)


def _filling(found: re.Match[str], position: int, arguments: Sequence[Value], named: Value) -> Value:
    key = found["key"] or found["field"]
    if key and not key.isdecimal():
        return part(named, key)
    position = int(key) if key else int(found["nth"]) - 1 if found["nth"] else position
    value = arguments[position] if 0 <= position < len(arguments) else part(named, UNKNOWN)
    value = part(value, found["inner"]) if found["inner"] else value
    return harmless(value) if found["verb"] in tuple("dfxXeg") else value
