"""Lists every analyzer's rules, and those that a config disables."""

from functools import cache

from agents.analyzers import credentials, lockfiles, malformed, taint
from agents.analyzers.linters import LINTERS
from agents.analyzers.types import Rule
from config import RepoConfig


def rules_by_analyzer() -> dict[str, list[Rule]]:
    return {
        "code": [*taint.rules()],
        "secrets": [*credentials.RULES.values()],
        "conflicts": [malformed.CONFLICT],
        "bidi": [malformed.BIDI],
        "syntax": [malformed.SYNTAX],
        "lockfiles": [*lockfiles.RULES],
        "dependencies": [lockfiles.DENIED],
        **{tool.name: [rule for rule in tool.rules.values() if rule is not malformed.SYNTAX] for tool in LINTERS},
    }


def rules() -> list[Rule]:
    return [rule for own in rules_by_analyzer().values() for rule in own]


def disabled_names(config: RepoConfig) -> set[str]:
    """Returns, in lower case, the names that the config disables and the rules of each disabled analyzer."""
    named = {name.strip().lower() for name in config.analyzers.disable}
    return named | {rule.id.lower() for name, own in rules_by_analyzer().items() if name in named for rule in own}


@cache
def rule_ids() -> frozenset[str]:
    """Returns every rule's id in lower case, because people type ids in either case."""
    return frozenset(rule.id.lower() for rule in rules())
