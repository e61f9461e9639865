"""Finds names in source text without parsing it, fast enough to run over a whole repository."""

import re
import string
from array import array
from collections.abc import Iterable
from dataclasses import dataclass

NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)

_KEEP_NAMES = bytes(c if chr(c) in f"{string.ascii_letters}{string.digits}_" else 32 for c in range(256))
_MODIFIERS = (
    r"(?:(?:export|default|declare|pub(?:\(\w+\))?|public|protected|private|internal|static|final|abstract|async"
    r"|readonly|override|open|data|sealed|suspend|unsafe|inline|virtual|get|set) )*+"
)
_KEYWORDS = r"def|class|function\*?|func|fun|fn|interface|struct|enum|trait|type|record|module|object|protocol|const"
_DECLARATIONS = {
    "python": r"[ \t]*+(?:async )?(?:def|class) (\w+)|(?: {4}|\t)?(\w+)(?:: | = )|[ \t]++self\.(\w+)(?:: | = )",
    "go": r"(?:func (?:\([^)\n]*\) )?|type |var |const )(\w+)|\t(\w+)(?: +[\w*\[=]|\(.*\) [\w(*\[])",
    "php": rf"[ \t]*+{_MODIFIERS}(?:{_KEYWORDS}) &?(\w+)|[ \t]++(?:public|protected|private) [^$(\n]*+\$(\w+)",
    "javascript": (
        rf"(?:export )?(?:const|let|var) (\w+)|[ \t]*+(?!const ){_MODIFIERS}(?:{_KEYWORDS}) (\w+)"
        rf"|(?: {{2}}| {{4}}|\t){_MODIFIERS}#?(\w+)(?:[(<].*[{{(]\r?$|\??: | = )"
    ),
}
_TYPED_DECLARATION = (
    rf"[ \t]*+{_MODIFIERS}(?:(?:{_KEYWORDS}|val|var|let|#define) (?:self\.)?(\w+)"
    r"|(?!return|new|throw|else|await)(?:[\w.:<>,?\[\]]++[ *&]++){1,5}?(?:\w+::)?(\w+)(?: ?[({;]| = )"
    r"|(\w+)(?:\(\) ?\{| ?=))"
)
_DECLARED = {family: re.compile(rf"\n(?:{pattern})", re.M | re.A) for family, pattern in _DECLARATIONS.items()}
_DECLARED_ELSEWHERE = re.compile(rf"\n(?:{_TYPED_DECLARATION})", re.M | re.A)

_STRING = r""""(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.){0,300}+'"""
"""A lone apostrophe is common (Rust's lifetimes), so that search is bounded instead of running to the line's end."""
_HASH_COMMENT_OR_STRING = re.compile(rf"""#.*|\"\"\"(?s:.*?)(?:\"\"\"|\Z)|'''(?s:.*?)(?:'''|\Z)|{_STRING}""")
_SLASH_COMMENT_OR_STRING = re.compile(rf"//.*|/\*(?s:.*?)(?:\*/|\Z)|`[^`]*+`|{_STRING}")
_INTERPOLATED = re.compile(r"(?<=\{)[^{}\n]*+(?=\})|\n")
_IMPORT = re.compile(
    r"^[ \t]*+(?:(?:from \S+ )?import\b(?: type)? ?(?:\w+, )?(?:\([^()]*+\)|\{[^{}]*+\})?|use |using |#include|require"
    r"|source |(?:const|let|var) [^=\n]*+= require).*",
    re.M,
)


@dataclass(frozen=True, slots=True)
class Vocabulary:
    """The words of one file, as hashes: eight bytes each, where a set of strings would take a hundred."""

    mentioned: "array[int]"
    declared: "array[int]"

    @property
    def size(self) -> int:
        return 8 * (len(self.mentioned) + len(self.declared))

    @classmethod
    def of(cls, mentioned: Iterable[str], declared: Iterable[str] = ()) -> "Vocabulary":
        return cls(array("q", map(hash, mentioned)), array("q", map(hash, declared)))


def mentioned(source: str) -> set[str]:
    return set(source.encode(errors="replace").translate(_KEEP_NAMES).decode().split())


def declared(source: str, family: str | None) -> set[str]:
    """Returns the names that the text seems to define. It may return too many; a parser checks them later."""
    return set(map("".join, _DECLARED.get(family or "", _DECLARED_ELSEWHERE).findall(f"\n{source}")))


def imported(source: str) -> set[str]:
    """The modules and names in its import statements, and `*` if one takes everything."""
    statements = "\n".join(_IMPORT.findall(source))
    return set(re.findall(r"[\w-]+|\*", statements))


def is_import_or_export(name: str, line: str) -> bool:
    """Whether the line is an import or export, or one line of a long one."""
    return line.strip(" \t\r,") == name or line.startswith("export {") or _IMPORT.match(line) is not None


def quoted(source: str) -> set[str]:
    """The names inside its strings."""
    return mentioned(" ".join(re.findall(_STRING, source)))


def without_comments_and_strings(source: str, family: str | None) -> str:
    """The same lines with comments and strings emptied, except for the code that a string interpolates."""

    def emptied(match: re.Match[str]) -> str:
        prose = match[0]
        if prose[0] == "`" or (prose[0] in "\"'" and source[match.start() - 1] in "f$"):
            return f' {" ".join(_INTERPOLATED.findall(prose))} ""'
        return '""' + "\n" * prose.count("\n")

    return (_HASH_COMMENT_OR_STRING if family in ("python", "ruby", "bash") else _SLASH_COMMENT_OR_STRING).sub(
        emptied, source
    )


def is_distinctive(name: str) -> bool:
    """Whether a name has several words, like `retry_limit`, so that a match elsewhere is unlikely to be chance."""
    core = name.strip("_")
    return len(core) > 5 and ("_" in core or not (core[1:].islower() or core.isupper() or core[1:].isdigit()))
