"""What well-known functions do to values. A language's `[effects]` table says which function has which effect."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from agents.analyzers.taint.catalog import Language, regex
from agents.analyzers.taint.translate import dotted
from agents.analyzers.taint.tree import Node
from agents.analyzers.taint.values import (
    EVERY_RULE,
    GAP,
    HOLE,
    MAX_ITEMS,
    NOTHING,
    UNKNOWN,
    Origin,
    Taint,
    Value,
    cleared,
    concatenate,
    contains,
    either,
    flat,
    harmless,
    interpolate,
    look_up,
    mark_validated,
    matches,
    operate,
    part,
    sequence,
    shallow,
    tainted,
    with_part,
)


class Site(NamedTuple):
    """A call with its arguments evaluated. An assignment or a `return` counts as a call with one argument."""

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
        """The values that the call works on, in both `text.strip(cut)` and `strings.Trim(text, cut)`. Never empty."""
        receiver = self.receiver
        is_data = receiver.text != HOLE or receiver.entries or any(taint.origin for taint in receiver.taints)
        return [receiver, *self.arguments] if is_data or not self.arguments else list(self.arguments)

    def select(self, keys: str) -> list[Value]:
        """Returns the arguments that `keys` names.

        Keywords are tried first, also inside an options object. Then positions: `0`, `2:` (from there on), `self`, `*`.
        """
        options = (self.keywords, *(argument.entries for argument in self.arguments))
        named = [entries[key] for key in keys.split() for entries in options if key in entries]
        return named or [value for key in keys.split() for value in self._at(key)]

    def _at(self, key: str) -> Sequence[Value]:
        if key.removesuffix(":").isdigit():
            return self.arguments[int(key[:-1]) :] if key.endswith(":") else self.arguments[int(key) :][:1]
        return {"self": [self.receiver], "*": self.inputs[1:]}.get(key, [])


class CallResult(NamedTuple):
    result: Value
    receiver: Value | None = None
    """The receiver's new value, if the call changes it."""
    argument: tuple[int, Value] | None = None
    """The position and new value of an argument that the call changes."""


def _make_list(site: Site, language: Language) -> CallResult:
    only = site.arguments[0] if len(site.arguments) == 1 else None
    return CallResult(sequence(site.arguments) if only is None else only._replace(constant=UNKNOWN))


def _builder(site: Site, language: Language) -> CallResult:
    return CallResult(concatenate([value for value in site.arguments if not isinstance(value.constant, int)]))


def _append(site: Site, language: Language) -> CallResult:
    whole, added = site.receiver, site.arguments
    if whole.length is not None and whole.length < MAX_ITEMS:
        grown = sequence([*whole.entries.values(), *map(shallow, added)])
    else:
        grown = concatenate([whole, *added], [site.node.line] * (len(added) + 1))
    grown = grown._replace(constant=UNKNOWN, names=whole.names, type=whole.type)
    return CallResult(grown, receiver=grown)


def _appended(site: Site, language: Language) -> CallResult:
    first, *rest = site.arguments or [NOTHING]
    return CallResult(_append(site._replace(receiver=first, arguments=rest), language).result)


def _extend(site: Site, language: Language) -> CallResult:
    grown = concatenate([site.receiver, *site.inputs[1:]], between=GAP)._replace(constant=UNKNOWN)
    return CallResult(grown, receiver=grown._replace(names=site.receiver.names))


def _put(site: Site, language: Language) -> CallResult:
    if len(site.arguments) < 2:
        return CallResult(NOTHING)
    return CallResult(NOTHING, receiver=with_part(site.receiver, _key(site.arguments[:-1]), site.arguments[-1]))


def _get(site: Site, language: Language) -> CallResult:
    """Reads an entry. The second argument is a default, unless the entry was stored under two keys."""
    if _key(site.arguments[:2]) in site.receiver.entries:
        return CallResult(site.receiver.entries[_key(site.arguments[:2])])
    key, fallback, *_ = *site.arguments, NOTHING, NOTHING
    found = look_up(site.receiver, key)
    if any(map(regex(language.words["plain_type"]).search, site.keywords.get("type", NOTHING).names)):
        return CallResult(harmless(found))
    return CallResult(either([found, fallback]) if fallback.taints and fallback.length is None else found)


def _key(keys: Sequence[Value]) -> object:
    if not keys or any(key.constant is UNKNOWN for key in keys):
        return UNKNOWN
    return keys[0].constant if len(keys) == 1 else tuple(key.constant for key in keys)


def _remove(site: Site, language: Language) -> CallResult:
    whole, position = site.receiver, _key(site.arguments[:1])
    if whole.length is None or position not in whole.entries:
        return CallResult(part(whole, position), receiver=flat(whole) if whole.length else None)
    rest = sequence([item for key, item in whole.entries.items() if key != position])
    return CallResult(whole.entries[position], receiver=rest._replace(names=whole.names))


def _fill(site: Site, language: Language) -> CallResult:
    if not site.arguments:
        return CallResult(NOTHING)
    filled = tainted(taint for value in [site.receiver, *site.arguments[:-1]] for taint in flat(value).taints)
    return CallResult(NOTHING, argument=(len(site.arguments) - 1, filled))


_UNKNOWN_ORIGIN = Taint(Origin.ELSEWHERE, "()", 0, direct=False)


def unknown(site: Site) -> Value:
    """Returns the result of an unknown function. It has the receiver's taints, and the arguments' as indirect ones."""
    passed = [taint for value in site.inputs[1:] for taint in flat(value).taints]
    guessed = [_guessed(taint) for taint in passed if taint.origin is Origin.SOURCE]
    return tainted([*flat(site.receiver).taints, *guessed, *[_UNKNOWN_ORIGIN] * (len(guessed) < len(passed))])


def _guessed(taint: Taint) -> Taint:
    label = f"{taint.label}.()" if taint.direct else taint.label
    return taint._replace(label=label, direct=False, before=HOLE, joined=0)


def _keep(site: Site, language: Language) -> CallResult:
    first = site.operands[0]
    return CallResult(first._replace(constant=UNKNOWN, type=""))


def convert(site: Site, language: Language) -> CallResult:
    return CallResult(tainted(taint for value in site.inputs for taint in flat(value).taints))


def _encode(site: Site, language: Language) -> CallResult:
    return CallResult(cleared(convert(site, language).result, [EVERY_RULE]))


def _decode(site: Site, language: Language) -> CallResult:
    """Decodes text, which undoes any escaping."""
    return CallResult(tainted(taint._replace(cleared=frozenset()) for taint in convert(site, language).result.taints))


def _plain(site: Site, language: Language) -> CallResult:
    return CallResult(harmless(convert(site, language).result))


def _fresh(site: Site, language: Language) -> CallResult:
    return CallResult(NOTHING)


def _module(site: Site, language: Language) -> CallResult:
    name = site.arguments[0].text if site.arguments else ""
    return CallResult(Value(names=(dotted(name),)))


def _concat(site: Site, language: Language) -> CallResult:
    parts = site.operands
    return CallResult(concatenate(parts, [site.node.line] * len(parts)))


def _path(site: Site, language: Language) -> CallResult:
    parts = site.operands
    return CallResult(concatenate(parts, [site.node.line] * len(parts), "/")._replace(constant=UNKNOWN))


def _join(site: Site, language: Language) -> CallResult:
    parts = site.operands
    separator = next((value for value in parts if isinstance(value.constant, str)), None)
    items = [item for value in parts if value is not separator for item in (value.entries.values() or [value])]
    between = separator.text if separator else " "
    joined = concatenate(items, [site.node.line] * len(items), between)
    taints = tuple(taint._replace(before=taint.before.replace(GAP, between)) for taint in joined.taints)
    return CallResult(Value(text=joined.text.replace(GAP, between), taints=taints))


def _format(site: Site, language: Language) -> CallResult:
    operands = site.operands
    start = next((position for position, value in enumerate(operands[:2]) if value.text != HOLE), 0)
    template, *arguments = operands[start:]
    named = Value(entries=site.keywords) if site.keywords else either(arguments)
    return CallResult(interpolate(template, arguments, named, site.node.line))


def _replace(site: Site, language: Language) -> CallResult:
    operands = site.operands
    return CallResult(
        _replaced(operands[0], operands[1], operands[2], site, language) if operands[2:] else unknown(site)
    )


def _substitute(site: Site, language: Language) -> CallResult:
    """Replaces text, with the arguments in the order of `re.sub`: the subject comes last."""
    old, new, subject = [NOTHING, NOTHING, NOTHING, site.receiver, *site.arguments[:3]][-3:]
    return CallResult(_replaced(subject, old, new, site, language))


def _replaced(subject: Value, old: Value, new: Value, site: Site, language: Language) -> Value:
    if regex(r"^\W?\[\^|^\W?\\[WD]").search(old.text):
        return harmless(subject)._replace(constant=UNKNOWN)
    if new.taints:
        before = subject._replace(text=subject.text.partition(old.text or HOLE)[0])
        return concatenate([before, new, NOTHING], [site.node.line] * 3)
    rules = [rule for rule, pattern in language.escaped.items() if regex(pattern).search(flat(old).text)]
    return cleared(subject, rules)._replace(constant=UNKNOWN)


def _append_format(site: Site, language: Language) -> CallResult:
    return _append(site._replace(arguments=[_format(site._replace(receiver=NOTHING), language).result]), language)


def _print_into(site: Site, language: Language) -> CallResult:
    first, *rest = site.arguments or [NOTHING]
    grown = _append_format(site._replace(receiver=first, arguments=rest), language).result
    return CallResult(NOTHING, argument=(0, grown))


def _contains(site: Site, language: Language) -> CallResult:
    whole, item = [site.receiver, *site.arguments[:2]][-2:] if site.arguments else (NOTHING, NOTHING)
    return CallResult(contains(whole, item, language.dangerous))


def _is_in(site: Site, language: Language) -> CallResult:
    item, whole, *_ = *site.operands, NOTHING
    return CallResult(contains(whole, item, language.dangerous))


def _equals(site: Site, language: Language) -> CallResult:
    return CallResult(operate("==", [NOTHING, site.receiver, *site.arguments[:2]][-2:], (), language.dangerous))


def _matches(site: Site, language: Language) -> CallResult:
    return CallResult(matches([site.receiver, *site.arguments], language.dangerous))


def _plain_test(site: Site, language: Language) -> CallResult:
    return CallResult(Value(if_true=mark_validated(site.operands[0])))


def _negated_test(site: Site, language: Language) -> CallResult:
    return CallResult(Value(if_false=mark_validated(site.operands[0])))


EFFECTS: Mapping[str, Callable[[Site, Language], CallResult]] = {
    "keep": _keep, "each": _keep, "convert": convert, "map": convert, "encode": _encode, "decode": _decode,
    "plain": _plain, "parse": _plain, "fresh": _fresh, "exit": _fresh, "module": _module,
    "concat": _concat, "path": _path, "join": _join, "format": _format, "replace": _replace, "substitute": _substitute,
    "list": _make_list, "builder": _builder, "append": _append,
    "appended": _appended, "append_format": _append_format, "print_into": _print_into,
    "extend": _extend, "put": _put, "get": _get, "remove": _remove,
    "fill": _fill,
    "contains": _contains, "is_in": _is_in, "equals": _equals, "matches": _matches, "plain_test": _plain_test,
    "odd_test": _negated_test,
}  # fmt: skip
