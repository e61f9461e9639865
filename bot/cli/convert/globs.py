"""Rewrites other bots' patterns as gitignore's. Where the two cannot agree, the result matches less."""

import re

from bot.cli.convert.conversion import NotCarried

_PLAIN = r"(?:[\w/@ -]|\\[./_-]|\.(?![*+?]))"
_SIMPLE_REGEX = re.compile(rf"(?:{_PLAIN}|\.[*+]|\((?:\?:)?{_PLAIN}+(?:\|{_PLAIN}+)+\))+")


def from_minimatch(glob: str) -> str:
    """Turns `@(a|b)` into braces, and refuses the other extended forms."""
    glob = re.sub(r"@\(([^()]*)\)", lambda found: _either(found[1]), glob)
    if re.search(r"[!?*+@]\(", glob):
        raise NotCarried("gitignore patterns have no form for it")
    return glob


def from_fnmatch(glob: str) -> str:
    """Such a pattern starts at the root, and its `*` also matches a slash."""
    *folders, name = glob.split("/")
    if not folders:
        return name if name.startswith("*") else f"/{name}"
    if name.strip("*") == "" and name:
        name = "**"
    elif name.startswith("*") and folders[-1] != "**":
        name = f"**/{name}"
    if folders[0].startswith("*") and folders[0] != "**":
        folders.insert(folders[0] == "*", "**")
    return "/".join([*folders, name])


def from_regex(regex: str, *, open_start: bool = False, open_end: bool = False) -> str:
    """Returns the fnmatch pattern for a regular expression of words, `.*` and `(a|b)`.

    `open_start` and `open_end` say whether the other bot lets it match only part of a name, unless it has `^` or `$`.
    """
    bare = regex.removeprefix("^").removesuffix("$")
    if not _SIMPLE_REGEX.fullmatch(bare):
        raise NotCarried("the regular expression is more than a pattern can say: write it by hand")
    glob = re.sub(r"\\(.)|\.[*+]", lambda found: found[1] or "*", bare)
    glob = re.sub(r"\((?:\?:)?(.*?)\)", lambda found: _either(found[1]), glob)
    start, end = open_start and not regex.startswith("^"), open_end and not regex.endswith("$")
    return re.sub(r"\*+", "*", "*" * start + glob + "*" * end)


def _either(choices: str) -> str:
    return f"{{{choices.replace('|', ',')}}}" if "|" in choices else choices
