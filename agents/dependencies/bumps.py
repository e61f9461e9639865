"""Tells whether a change to a file that people write does nothing but move versions that code has checked."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from agents.dependencies.formats import GO_MOD, REQUIREMENTS, WORKFLOW
from agents.dependencies.locks import LockChange
from agents.dependencies.manifests import MANIFESTS
from agents.dependencies.package import normalized
from agents.types.change import FileChange

_VERSION = r"\d++(?:\.\d++)*+(?:[-.]?(?:alpha|beta|rc|pre|post|dev|a|b)[.\d]*+)?"
# A package's name and its range, as in `"a": "^1.2"`, `a = { version = "1.2"`, `gem "a", "~> 1.2"` or `"g:a:1.2"`.
_DECLARATION = re.compile(
    r"""(?<![\w./@-])(?P<name>[@\w][\w./-]*+(?::[a-zA-Z][\w.-]*+)?)(?:\[[\w, -]*+\])?["']?"""
    r"""(?: ?[:=,](?!=))?[ {]*+(?:[vV]ersion ?= ?)?["']?"""
    rf"""(?P<range>(?:[\^~<>=! ]*+v?{_VERSION}[,| ]*+)++)(?=["';]|$)"""
)
_USES = re.compile(r"""([\s-]*+uses: ++["']?[\w./-]++@)[\w./+-]++(["']?)(?: ++#[\w .=@/:+-]*+)?""")
# pip obeys a comment that names an encoding.
_COMMENT = r"(?:(?<!\S)#(?!.*coding[:=])[ -~]*+)?"
_PIN = r"""[A-Za-z0-9][\w.-]*+(?:\[[\w, -]*+\])? *+== *+[\w.!+]++(?: *+;(?:(?! -)[\w .<>=!~'"()-])*+)?"""
_PINNING_LINES = {
    REQUIREMENTS: re.compile(rf"\s*+(?:{_PIN})?(?: *+--hash=\w+:\w+)*+ *+\\?{_COMMENT}"),
    GO_MOD: re.compile(
        r"\s*+(?:(?:require )?[\w./~-]++ v[\w.+-]++(?: // indirect)?|require \(|\)|(?:go |toolchain go)[\d.]++)?"
    ),
}


def only_moves_versions(file: FileChange, locks: Sequence[LockChange]) -> bool:
    """Whether the parsed `locks` account for every changed line of the file, so that no agent needs to read it."""
    if file.status != "modified" or file.old_mode != file.new_mode or file.kind != "text" or not file.hunks:
        return False
    own = next((lock.format for lock in locks if lock.file.path == file.path), None)
    changed = [line for line in file.lines() if line.sign != " "]
    if own in _PINNING_LINES:
        return all(_PINNING_LINES[own].fullmatch(line.text.rstrip()) for line in changed)
    if own is WORKFLOW:
        return _same_but_for(
            file, lambda line: found[1] + found[2] + "\n" if (found := _USES.fullmatch(line)) else line
        )
    name = file.path.rpartition("/")[2]
    ecosystem = next((each for each, pattern in MANIFESTS.items() if re.fullmatch(pattern, name)), None)
    if not ecosystem:
        return False
    locked = defaultdict(list)
    for lock in (lock for lock in locks if lock.ecosystem == ecosystem):
        for package in lock.after:
            locked[lock.key(package.alias or package.name)].append(package.version.removeprefix("v"))

    def is_locked(line: str) -> bool:
        """Whether the line declares packages, each with a version that the changed lock files hold."""
        declared = list(_DECLARATION.finditer(line.rstrip()))
        return bool(declared) and all(
            any(
                f"{version}.".startswith(f"{wanted}.")
                for wanted in re.findall(_VERSION, found["range"])
                for version in locked[normalized(found["name"], ecosystem)]
            )
            for found in declared
        )

    return all(is_locked(line.text) for line in changed if line.sign == "+") and _same_but_for(file, _without_ranges)


def _without_ranges(line: str) -> str:
    return _DECLARATION.sub(lambda found: found[0].removesuffix(found["range"]) + "\n", line)


def _same_but_for(file: FileChange, blanked: Callable[[str], str]) -> bool:
    """Whether both sides of every hunk are the same once `blanked` has taken the versions out of each line."""
    return all(
        [blanked(line.text.rstrip()) for line in hunk.lines if line.sign != "+"]
        == [blanked(line.text.rstrip()) for line in hunk.lines if line.sign != "-"]
        for hunk in file.hunks
    )
