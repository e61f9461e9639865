"""Which analyzers and rules there are."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache

from agents.analyzers import characters, credentials, lockfiles, parsing, taint
from agents.analyzers.analyzed_file import AnalyzedFile
from agents.analyzers.linters import LINTERS
from agents.analyzers.rule import Rule
from agents.types.finding import Finding
from config import RepoConfig

Check = Callable[[AnalyzedFile, str], Iterable[Finding]]


def _flaws(analyzed: AnalyzedFile, language: str) -> list[Finding]:
    return taint.check(analyzed.file, analyzed.head, analyzed.base, language, moved=analyzed.moved)


FOR_LOCK_FILES: Mapping[str, Check] = {"lockfiles": lockfiles.check, "secrets": credentials.check}
FOR_OTHER_FILES: Mapping[str, Check] = {
    "code": _flaws,
    "secrets": credentials.check,
    "conflicts": characters.conflict_markers,
    "bidi": characters.bidi_controls,
    "syntax": parsing.check,
}


def _rules_by_analyzer() -> dict[str, list[Rule]]:
    return {
        "code": [*taint.rules()],
        "secrets": [*credentials.RULES.values()],
        "conflicts": [characters.CONFLICT],
        "bidi": [characters.BIDI],
        "syntax": [parsing.SYNTAX],
        "lockfiles": [lockfiles.NEW_HOST],
        **{tool.name: [rule for rule in tool.rules.values() if rule is not parsing.SYNTAX] for tool in LINTERS},
    }


def rules() -> list[Rule]:
    return [rule for own in _rules_by_analyzer().values() for rule in own]


def disabled(config: RepoConfig) -> set[str]:
    """The names that the config turns off, with the rules of each analyzer among them. In small letters."""
    named = {name.strip().lower() for name in config.analyzers.disable}
    return named | {rule.id.lower() for name, own in _rules_by_analyzer().items() if name in named for rule in own}


def names() -> set[str]:
    return set(_rules_by_analyzer())


@cache
def rule_ids() -> frozenset[str]:
    """In small letters, since people type them either way."""
    return frozenset(rule.id.lower() for rule in rules())
