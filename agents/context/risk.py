"""A rough ranking of how much harm a file's change can do. It orders the work and picks the model, never skips."""

import re
from enum import IntEnum

from agents.change import FileChange
from agents.paths import is_test

_SENSITIVE = re.compile(
    r"auth(?!or\b|ors\b)|login|passw|secret|credential|permission|privilege|session|crypt|payment|billing|migration"
    r"|dockerfile|workflows/|subprocess|\bexec|\beval\b|\bsql|pickle|csrf|\bcors\b|\bjwt|mutex|transaction"
)
_PROSE = re.compile(r"\.(md|markdown|rst|adoc|css|scss|less|po|snap)$")


class Risk(IntEnum):
    LOW = 0
    ORDINARY = 1
    HIGH = 2


def risk(file: FileChange) -> Risk:
    if _PROSE.search(file.path):
        return Risk.LOW
    changed = "\n".join([file.path, *(line.text for line in file.lines() if line.sign != " ")])
    sensitive = bool(_SENSITIVE.search(changed.lower()))
    return Risk((Risk.LOW if is_test(file.path) else Risk.ORDINARY) + sensitive)
