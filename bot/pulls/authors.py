"""Tells who counts as an author of a pull request: whoever opened it, and whoever pushed code to it."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache

from markdown_it import MarkdownIt

from bot.github import Conversation, Repo
from bot.types import MAINTAINERS, WRITERS, ListedFile, NotFound, NotPermitted, Pull, Push, Refused

MAX_COMPARED_FILES = 300
"""GitHub lists no more when it compares two commits."""

_CHANGED_LINE = re.compile(r"^[+-].*", re.MULTILINE)
_MARKDOWN = MarkdownIt("commonmark")


def is_colleague(repo: Repo, number: int, login: str) -> bool:
    """Whether the approval of someone who did not open the pull request counts. A maintainer's always does."""
    permission = repo.permission(login)
    return permission in MAINTAINERS or (permission in WRITERS and not has_pushed_code(repo, number, login))


def has_pushed_code(repo: Repo, number: int, login: str) -> bool:
    """Whether this person's pushes did more than bring the branch up to date, or commit suggestions.

    That is decided by what each push did to the diff. A commit's message and parents can be made to look like either.
    """
    pull = repo.pull(number)
    diff_at = cache(lambda commit: repo.compare(pull.base_ref, commit))
    conversation = cache(lambda: repo.conversation(number))

    def is_code(push: Push) -> bool:
        try:
            before, after = diff_at(push.before) if push.before else [], diff_at(push.after)
        except (NotFound, Refused):  # GitHub no longer has the commit, or will not compare it
            return True
        if max(len(before), len(after)) >= MAX_COMPARED_FILES:
            return True
        return not all(_was_suggested(path, added, conversation()) for path, added in _edits(before, after))

    return any(map(is_code, _pushes(repo, pull, login)))


def _pushes(repo: Repo, pull: Pull, login: str) -> list[Push]:
    """Returns a person's pushes to the pull request, from GitHub's record of its branch.

    If that cannot be read, as in a private fork, each commit that names them as its author counts as a push.
    """
    commits = cache(lambda: repo.commits(pull.number))
    try:
        pushes = repo.pushes(pull, login)
        if any(push.is_merge for push in pushes) and repo.is_head_protected(pull):
            pushes = [push for push in pushes if not push.is_merge]  # those passed the branch's own rules
    except (NotFound, NotPermitted):
        return [Push(commit.parent, commit.id) for commit in commits() if commit.author == login]
    return [push for push in pushes if push.at >= pull.opened_at or any(push.after == each.id for each in commits())]


def _edits(before: list[ListedFile], after: list[ListedFile]) -> Iterator[tuple[str, set[str]]]:
    """Yields each file whose change is not the same in two diffs, with the lines that only the second adds."""
    old, new = ({file.path: _change(file) for file in diff} for diff in (before, after))
    for path in old.keys() | new.keys():
        if old.get(path) != new.get(path):
            gained = Counter(new.get(path, ())) - Counter(old.get(path, ()))
            yield path, {line[1:].strip() for line in gained if line.startswith("+")}


def _change(file: ListedFile) -> list[str]:
    """Describes a file's change without its line numbers and context, which a rebase can alter."""
    return [f"{file.status} {file.old_path}", *(_CHANGED_LINE.findall(file.patch) or [f"+{file.blob}"])]


def _was_suggested(path: str, added: set[str], conversation: Conversation) -> bool:
    """Whether suggestions on this file have all the added lines or, if none were added, one of them is a deletion."""
    comments = (comment for thread in conversation.threads if thread.path == path for comment in thread.comments)
    blocks = (token for comment in comments for token in _MARKDOWN.parse(comment.body) if token.type == "fence")
    suggestions = [block.content for block in blocks if block.info.strip() == "suggestion"]
    lines = {line.strip() for suggestion in suggestions for line in suggestion.splitlines()}
    return added <= lines if added else "" in suggestions
