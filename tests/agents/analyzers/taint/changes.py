"""Helpers that run the taint check on a change to one file."""

import difflib
import re

from agents.analyzers.taint import check
from agents.types.change import FileChange, Hunk, Line

SUFFIXES = {
    "python": [".py"],
    "javascript": [".js", ".ts", ".tsx"],
    "java": [".java"],
    "go": [".go"],
    "ruby": [".rb"],
    "php": [".php"],
    "csharp": [".cs"],
}


def marked(source):
    return [number for number, line in enumerate(source.split("\n"), 1) if re.search(r"(#|//) flaw", line)]


def added(path, source):
    lines = tuple(Line("+", None, number, text) for number, text in enumerate(source.split("\n"), 1))
    return check(FileChange(path, "added", (Hunk(lines),)), source, None, "en")


def edited(path, base, head):
    return check(difference(path, base, head), head, base, "en")


def difference(path, base, head, heading=""):
    old, new = base.split("\n"), head.split("\n")
    hunks = []
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes():
        lines = []
        for operation, old_start, old_end, new_start, new_end in group:
            if operation == "equal":
                lines += [
                    Line(" ", at + 1, at + 1 + new_start - old_start, old[at]) for at in range(old_start, old_end)
                ]
            else:
                lines += [Line("-", at + 1, None, old[at]) for at in range(old_start, old_end)]
                lines += [Line("+", None, at + 1, new[at]) for at in range(new_start, new_end)]
        hunks.append(Hunk(tuple(lines), heading))
    return FileChange(path, hunks=tuple(hunks))
