"""What well-known functions do. A language's `[effects]` table says which function has which effect."""

from collections.abc import Callable, Mapping

from agents.analyzers.taint import containers, operators
from agents.analyzers.taint.catalog import Language
from agents.analyzers.taint.expressions import dotted
from agents.analyzers.taint.patterns import regex
from agents.analyzers.taint.site import Outcome, Site
from agents.analyzers.taint.values import (
    EVERY_RULE,
    GAP,
    HOLE,
    NOTHING,
    UNKNOWN,
    Origin,
    Taint,
    Value,
    cleared,
    concatenate,
    either,
    flat,
    harmless,
    tainted,
)

_SOMETHING = Taint(Origin.ELSEWHERE, "()", 0, direct=False)


def unknown(site: Site) -> Value:
    """A method gives away its receiver. Whether a function gives away its arguments is only a guess."""
    passed = [taint for value in site.inputs[1:] for taint in flat(value).taints]
    guessed = [_guessed(taint) for taint in passed if taint.origin is Origin.SOURCE]
    return tainted([*flat(site.receiver).taints, *guessed, *[_SOMETHING] * (len(guessed) < len(passed))])


def _guessed(taint: Taint) -> Taint:
    label = f"{taint.label}.()" if taint.direct else taint.label
    return taint._replace(label=label, direct=False, before=HOLE, joined=0)


def _keep(site: Site, language: Language) -> Outcome:
    first = site.operands[0]
    return Outcome(first._replace(constant=UNKNOWN, type=""))


def convert(site: Site, language: Language) -> Outcome:
    return Outcome(tainted(taint for value in site.inputs for taint in flat(value).taints))


def _encode(site: Site, language: Language) -> Outcome:
    return Outcome(cleared(convert(site, language).result, [EVERY_RULE]))


def _decode(site: Site, language: Language) -> Outcome:
    """Decoding brings back what escaping took out."""
    return Outcome(tainted(taint._replace(cleared=frozenset()) for taint in convert(site, language).result.taints))


def _plain(site: Site, language: Language) -> Outcome:
    return Outcome(harmless(convert(site, language).result))


def _fresh(site: Site, language: Language) -> Outcome:
    return Outcome(NOTHING)


def _module(site: Site, language: Language) -> Outcome:
    name = site.arguments[0].text if site.arguments else ""
    return Outcome(Value(names=(dotted(name),)))


def _concat(site: Site, language: Language) -> Outcome:
    parts = site.operands
    return Outcome(concatenate(parts, [site.node.line] * len(parts)))


def _path(site: Site, language: Language) -> Outcome:
    parts = site.operands
    return Outcome(concatenate(parts, [site.node.line] * len(parts), "/")._replace(constant=UNKNOWN))


def _join(site: Site, language: Language) -> Outcome:
    parts = site.operands
    glue = next((value for value in parts if isinstance(value.constant, str)), None)
    items = [item for value in parts if value is not glue for item in (value.entries.values() or [value])]
    between = glue.text if glue else " "
    joined = concatenate(items, [site.node.line] * len(items), between)
    taints = tuple(taint._replace(before=taint.before.replace(GAP, between)) for taint in joined.taints)
    return Outcome(Value(text=joined.text.replace(GAP, between), taints=taints))


def _format(site: Site, language: Language) -> Outcome:
    operands = site.operands
    start = next((position for position, value in enumerate(operands[:2]) if value.text != HOLE), 0)
    template, *arguments = operands[start:]
    named = Value(entries=site.keywords) if site.keywords else either(arguments)
    return Outcome(operators.interpolate(template, arguments, named, site.node.line))


def _replace(site: Site, language: Language) -> Outcome:
    operands = site.operands
    return Outcome(_replaced(operands[0], operands[1], operands[2], site, language) if operands[2:] else unknown(site))


def _substitute(site: Site, language: Language) -> Outcome:
    """As `re.sub` has it: the subject comes last."""
    old, new, analyzed = [NOTHING, NOTHING, NOTHING, site.receiver, *site.arguments[:3]][-3:]
    return Outcome(_replaced(analyzed, old, new, site, language))


def _replaced(analyzed: Value, old: Value, new: Value, site: Site, language: Language) -> Value:
    if regex(r"^\W?\[\^|^\W?\\[WD]").search(old.text):
        return harmless(analyzed)._replace(constant=UNKNOWN)
    if new.taints:
        before = analyzed._replace(text=analyzed.text.partition(old.text or HOLE)[0])
        return concatenate([before, new, NOTHING], [site.node.line] * 3)
    rules = [rule for rule, pattern in language.escaped.items() if regex(pattern).search(flat(old).text)]
    return cleared(analyzed, rules)._replace(constant=UNKNOWN)


def _append_format(site: Site, language: Language) -> Outcome:
    return containers.append(
        site._replace(arguments=[_format(site._replace(receiver=NOTHING), language).result]), language
    )


def _print_into(site: Site, language: Language) -> Outcome:
    first, *rest = site.arguments or [NOTHING]
    grown = _append_format(site._replace(receiver=first, arguments=rest), language).result
    return Outcome(NOTHING, argument=(0, grown))


def _contains(site: Site, language: Language) -> Outcome:
    whole, item = [site.receiver, *site.arguments[:2]][-2:] if site.arguments else (NOTHING, NOTHING)
    return Outcome(operators.contains(whole, item, language.dangerous))


def _is_in(site: Site, language: Language) -> Outcome:
    item, whole, *_ = *site.operands, NOTHING
    return Outcome(operators.contains(whole, item, language.dangerous))


def _equals(site: Site, language: Language) -> Outcome:
    return Outcome(operators.operate("==", [NOTHING, site.receiver, *site.arguments[:2]][-2:], (), language.dangerous))


def _matches(site: Site, language: Language) -> Outcome:
    return Outcome(operators.matches([site.receiver, *site.arguments], language.dangerous))


def _plain_test(site: Site, language: Language) -> Outcome:
    return Outcome(Value(if_true=operators.mark_validated(site.operands[0])))


def _odd_test(site: Site, language: Language) -> Outcome:
    return Outcome(Value(if_false=operators.mark_validated(site.operands[0])))


EFFECTS: Mapping[str, Callable[[Site, Language], Outcome]] = {
    "keep": _keep, "each": _keep, "convert": convert, "map": convert, "encode": _encode, "decode": _decode,
    "plain": _plain, "parse": _plain, "fresh": _fresh, "exit": _fresh, "module": _module,
    "concat": _concat, "path": _path, "join": _join, "format": _format, "replace": _replace, "substitute": _substitute,
    "list": containers.make_list, "builder": containers.builder, "append": containers.append,
    "appended": containers.appended, "append_format": _append_format, "print_into": _print_into,
    "extend": containers.extend, "put": containers.put, "get": containers.get, "remove": containers.remove,
    "fill": containers.fill,
    "contains": _contains, "is_in": _is_in, "equals": _equals, "matches": _matches, "plain_test": _plain_test,
    "odd_test": _odd_test,
}  # fmt: skip
