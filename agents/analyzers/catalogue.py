"""Which analyzers and rules there are."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache

from agents.analyzers import characters, code, credentials, lockfiles, parsing
from agents.analyzers.rule import Rule
from agents.analyzers.subject import Subject
from agents.analyzers.tools import TOOLS
from agents.finding import Finding

Check = Callable[[Subject, str], Iterable[Finding]]


def _flaws(subject: Subject, language: str) -> list[Finding]:
    return code.check(subject.file, subject.head, subject.base, language, moved=subject.moved)


FOR_LOCK_FILES: Mapping[str, Check] = {"lockfiles": lockfiles.check}
FOR_OTHER_FILES: Mapping[str, Check] = {
    "code": _flaws,
    "secrets": credentials.check,
    "conflicts": characters.conflict_markers,
    "bidi": characters.bidi_controls,
    "syntax": parsing.check,
}


def names() -> set[str]:
    return {*FOR_LOCK_FILES, *FOR_OTHER_FILES, *(tool.name for tool in TOOLS)}


def rules() -> list[Rule]:
    own = [*credentials.RULES.values(), characters.CONFLICT, characters.BIDI, parsing.SYNTAX, lockfiles.NEW_HOST]
    return list(dict.fromkeys([*code.rules(), *own, *(rule for tool in TOOLS for rule in tool.rules.values())]))


@cache
def rule_ids() -> frozenset[str]:
    """In small letters, since people type them either way."""
    return frozenset(rule.id.lower() for rule in rules())
