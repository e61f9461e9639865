"""Finds the commits whose message blames an earlier change: a revert, or a fix that names it as the cause.

A name alone is not blame. The words next to it must say that it was reverted, was at fault, or is what is being fixed.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from bot.diffs.git.log import Commit

_SHORTEST_ID = 7
_MAX_MESSAGE_LENGTH = 20_000
_NAME = re.compile(
    r"""https?://[^\s/]+/(?P<site>[\w.-]+/[\w.-]+)/(?:pull/(?P<pull>\d+)|commit/(?P<commit>[0-9a-f]{7,64}))\b
      | https?://\S+
      | (?<![\w/.-])(?P<repository>[\w.-]+/[\w.-]+)?\#(?P<number>\d+)\b
      | \b(?:PR|pull\ request|GH)[ -]?(?P<spelled>\d+)\b
      | (?<![\w/.@-])(?P<id>[0-9a-f]{7,64})\b""",
    re.VERBOSE | re.IGNORECASE,
)
_OWN_NUMBER = re.compile(r"^Merge pull request #(\d+)|\(#(\d+)\)$")
_OWN_ADDRESS = re.compile(r"^(?:Closes|PR-URL|Pull[- ]Request):? +https?://\S+/pull/(\d+)", re.MULTILINE | re.I)
_CLOSES = re.compile(r"^Closes:? +#(\d+)", re.MULTILINE | re.IGNORECASE)
_REVERT_TITLE = re.compile(r'Revert "(.*)"')
_GITHUB_REVERT = re.compile(r"^Reverts [\w.-]+/[\w.-]+#(\d+)", re.MULTILINE)
_OTHERS_WORDS = re.compile(r"^[ \t]*(?:>|<li>).*", re.MULTILINE)
"""Quotations, and the release notes of other projects in a dependency update."""
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s|\n\s*\n|\n(?=\s*[-*] |[A-Z][\w-]*(?: \w+)?(?::| #| http| [0-9a-f]{7}))")

# The patterns below read a sentence in which each name has been replaced with one of these characters.
_FIRST_MARK = 0xE000
_MARK = "[\ue000-\uf8ff]"
_NOUN = r"(?:(?:the|my|our|a|an|previous|recent|earlier|upstream|commits?|PRs?|pull requests?|changes?|in|from):? )*"
_ONE = rf"[(`\[]?{_MARK}[)`\]]?(?: \([^()]{{0,200}}\))?"
_NAMES = rf"{_NOUN}(?P<names>{_ONE}(?:(?:,| and|, and| /| &)? {_NOUN}{_ONE})*)"
_FAULT = (
    r"(?:regress\w+|bugs?|break(?:s|age)?|broken?|crash\w*|leaks?|typos?|mistakes?|oversight|fallout|errors?|flaws?"
    r"|issues?|problems?|failures?|races?|deadlocks?|panics?)"
)
_WORDS = r"(?:[^\s\ue000-\uf8ff]+ )"
_SOURCE = r"(?:in|from|by|since|of|after|with|via)"
_ORIGIN = r"(?:introduced|caused|added|created|brought(?: in)?|crept in|started)"


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


_SAYS_FAULT = (
    _pattern(rf"\b(?:revert(?:s|ing)?|undo(?:es)?|back(?:s|ing)? out|rolls? back):? (?:parts? of |of )?{_NAMES}"),
    _pattern(rf"\b(?:regress\w+|broken?|breakage|fallout),? {_WORDS}{{0,2}}{_SOURCE}:? {_NAMES}"),
    _pattern(rf"\b{_FAULT},? {_WORDS}{{0,4}}{_ORIGIN} (?:in|by|with|via):? {_NAMES}"),
    _pattern(rf"\bfix\w* {_WORDS}{{0,4}}{_FAULT} {_WORDS}{{0,3}}(?:from|since) {_NAMES}"),
    _pattern(rf"\bfix\w* {_WORDS}{{0,2}}(?:bugs?|mistakes?|typos?|oversight) in {_NAMES}"),
    _pattern(rf"^(?:introduced|caused|regressed)[ -](?:in|by):? {_NAMES}"),
    _pattern(rf"{_NAMES},? (?:\w+ly |has |which )?(?:broke|regressed|{_ORIGIN} {_WORDS}{{0,3}}{_FAULT})\b"),
)
_SAYS_FIX = _pattern(rf"(?<!\bthe )\bfix(?:es|ing|up)?(?: for| to| up)?:? {_NAMES}")
_NEEDS_CONTEXT = (
    (_pattern(r"\b(?:bug|hot)?fix(?:e[sd])?\b|\bregress"), _pattern(rf"\b(?:introduced|caused) {_SOURCE}:? {_NAMES}")),
    (_pattern(r"\bregression\b(?! test)"), _pattern(rf"^follow[- ]?up (?:to|for|of):? {_NAMES}")),
)
"""Pairs of patterns. The second counts only if the message also matches the first, and its sentence not `_REUSE`."""
_REUSE = _pattern(r"\b(?:(?:re)?us(?:e[sd]?|ing)|like|similar|same|builds?|extends?|see|mirror\w*|match\w*)\b")
_DENIES = _pattern(
    r"(?:\b(?:not|no|never|unrelated|without|avoids?|prevents?|should|could|would|might|if)|n't) (?:\S+ ){0,3}$"
)


@dataclass(frozen=True)
class LandedChange:
    commit: Commit
    commits: tuple[Commit, ...]
    """That commit and, if it is a merge, those that it brought."""


@dataclass(frozen=True)
class Blame:
    name: str
    """A commit's id or the start of one, or `#` and a number."""
    may_be_an_issue: bool = False
    """The words are those that close an issue, as in "Fixes #12"."""


def find_fixes(
    changes: Sequence[LandedChange], commits: Sequence[Commit], own_names: Collection[str]
) -> dict[str, list[Commit]]:
    """Returns, by a change's commit, those of `commits` that landed later and blame it. Both lists are oldest first.

    `own_names` are the repository's `owner/name`s, by which a link to it is told from a link to another.
    """
    landed = {commit.id: at for at, change in enumerate(changes) for commit in change.commits}
    by_prefix = {commit_id[:_SHORTEST_ID]: commit_id for commit_id in landed}
    by_number = {n: at for at, change in enumerate(changes) for each in change.commits for n in _pull_numbers(each)}
    closed = {f"#{n}": at for at, change in enumerate(changes) for n in _CLOSES.findall(change.commit.body)}

    def blamed_change(blame: Blame) -> int | None:
        name = blame.name
        if name.startswith("#"):
            return by_number.get(name, None if blame.may_be_an_issue else closed.get(name))
        commit_id = by_prefix.get(name[:_SHORTEST_ID], "")
        return landed[commit_id] if commit_id.startswith(name) else None

    fixes = defaultdict(list)
    for commit in commits:
        for at in {blamed_change(blame) for blame in blames_in(commit, own_names)}:
            if at is not None and commit.parents and at < landed.get(commit.id, len(changes)):
                fixes[changes[at].commit.id].append(commit)
    # A merge often repeats the message of a commit that it brings.
    return {name: [fix for fix in found if len(fix.parents) == 1] or found for name, found in fixes.items()}


def _pull_numbers(commit: Commit) -> Iterator[str]:
    found = [*_OWN_NUMBER.finditer(commit.subject), *_OWN_ADDRESS.finditer(commit.body)]
    return (f"#{match[match.lastindex or 0]}" for match in found)


def blames_in(commit: Commit, own_names: Collection[str] = ()) -> Iterator[Blame]:
    """Yields what a commit's message blames."""
    title, description = commit.title_and_description
    yield from (Blame(f"#{number}") for number in _GITHUB_REVERT.findall(description))
    if reverted := _REVERT_TITLE.match(title):
        yield from (Blame(f"#{number}") for number in re.findall(r"\(#(\d+)\)$", reverted[1]))
        title = ""  # what it quotes was said by the reverted commit
    message = _OTHERS_WORDS.sub("", f"{_OWN_NUMBER.sub('', title)}\n\n{description}"[:_MAX_MESSAGE_LENGTH])
    in_context = [pattern for context, pattern in _NEEDS_CONTEXT if context.search(message)]
    for sentence in filter(_NAME.search, _SENTENCE_END.split(message)):
        yield from _in_sentence(" ".join(sentence.split()), in_context, own_names)


def _in_sentence(sentence: str, in_context: list[re.Pattern[str]], own_names: Collection[str]) -> Iterator[Blame]:
    names: dict[str, str | None] = {}

    def mark(found: re.Match[str]) -> str:
        character = chr(_FIRST_MARK + len(names))
        names[character] = _local_name(found, own_names)
        return character

    marked = _NAME.sub(mark, re.sub(_MARK, "", sentence))
    for pattern in (*_SAYS_FAULT, _SAYS_FIX, *in_context):
        for found in pattern.finditer(marked):
            before = marked[: found.start()]
            if not (_DENIES.search(before) or (pattern in in_context and _REUSE.search(before))):
                # What follows a name in brackets is that commit's title, which may name others.
                listed = re.sub(rf"(?<={_MARK}) \([^()]{{4,}}\)", "", found["names"])
                yield from (Blame(name, pattern is _SAYS_FIX) for name in map(names.get, listed) if name)


def _local_name(found: re.Match[str], own_names: Collection[str]) -> str | None:
    """The commit id or number that a reference gives, or None if it is to something else."""
    repository = found["site"] or found["repository"]
    if repository and repository.lower() not in map(str.lower, own_names):
        return None
    number = found["pull"] or found["number"] or found["spelled"]
    return f"#{number}" if number else (found["commit"] or found["id"] or "").lower() or None
