"""The effects that make, fill and read lists, maps and string builders."""

from collections.abc import Sequence

from agents.analyzers.taint import operators
from agents.analyzers.taint.catalog import Language
from agents.analyzers.taint.patterns import regex
from agents.analyzers.taint.site import Outcome, Site
from agents.analyzers.taint.values import (
    GAP,
    MAX_ITEMS,
    NOTHING,
    UNKNOWN,
    Value,
    concatenate,
    either,
    flat,
    harmless,
    part,
    sequence,
    shallow,
    tainted,
    with_part,
)


def make_list(site: Site, language: Language) -> Outcome:
    only = site.arguments[0] if len(site.arguments) == 1 else None
    return Outcome(sequence(site.arguments) if only is None else only._replace(constant=UNKNOWN))


def builder(site: Site, language: Language) -> Outcome:
    return Outcome(concatenate([value for value in site.arguments if not isinstance(value.constant, int)]))


def append(site: Site, language: Language) -> Outcome:
    whole, added = site.receiver, site.arguments
    if whole.length is not None and whole.length < MAX_ITEMS:
        grown = sequence([*whole.entries.values(), *map(shallow, added)])
    else:
        grown = concatenate([whole, *added], [site.node.line] * (len(added) + 1))
    grown = grown._replace(constant=UNKNOWN, names=whole.names, type=whole.type)
    return Outcome(grown, receiver=grown)


def appended(site: Site, language: Language) -> Outcome:
    first, *rest = site.arguments or [NOTHING]
    return Outcome(append(site._replace(receiver=first, arguments=rest), language).result)


def extend(site: Site, language: Language) -> Outcome:
    grown = concatenate([site.receiver, *site.inputs[1:]], between=GAP)._replace(constant=UNKNOWN)
    return Outcome(grown, receiver=grown._replace(names=site.receiver.names))


def put(site: Site, language: Language) -> Outcome:
    if len(site.arguments) < 2:
        return Outcome(NOTHING)
    return Outcome(NOTHING, receiver=with_part(site.receiver, _key(site.arguments[:-1]), site.arguments[-1]))


def get(site: Site, language: Language) -> Outcome:
    """The second argument is a fallback, unless the entry was put there under two keys."""
    if _key(site.arguments[:2]) in site.receiver.entries:
        return Outcome(site.receiver.entries[_key(site.arguments[:2])])
    key, fallback, *_ = *site.arguments, NOTHING, NOTHING
    found = operators.look_up(site.receiver, key)
    if any(map(regex(language.words["plain_type"]).search, site.keywords.get("type", NOTHING).names)):
        return Outcome(harmless(found))
    return Outcome(either([found, fallback]) if fallback.taints and fallback.length is None else found)


def _key(keys: Sequence[Value]) -> object:
    if not keys or any(key.constant is UNKNOWN for key in keys):
        return UNKNOWN
    return keys[0].constant if len(keys) == 1 else tuple(key.constant for key in keys)


def remove(site: Site, language: Language) -> Outcome:
    whole, position = site.receiver, _key(site.arguments[:1])
    if whole.length is None or position not in whole.entries:
        return Outcome(part(whole, position), receiver=flat(whole) if whole.length else None)
    rest = sequence([item for key, item in whole.entries.items() if key != position])
    return Outcome(whole.entries[position], receiver=rest._replace(names=whole.names))


def fill(site: Site, language: Language) -> Outcome:
    if not site.arguments:
        return Outcome(NOTHING)
    filled = tainted(taint for value in [site.receiver, *site.arguments[:-1]] for taint in flat(value).taints)
    return Outcome(NOTHING, argument=(len(site.arguments) - 1, filled))
