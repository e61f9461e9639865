"""Lists the changes that landed on a clone's default branch, and opens each as it stood."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.backtest.blame import LandedChange, find_fixes
from bot.diffs import ChangeSource, DiffError
from bot.diffs.git.ancestry import reverted_commit
from bot.diffs.git.command import Git, GitError
from bot.diffs.git.commits import read_source
from bot.diffs.git.earlier import earlier_versions
from bot.diffs.git.local import commit_named, default_branch, open_repository, parse_range
from bot.diffs.git.log import Commit, read_commits, with_message
from bot.diffs.git.workspace import GitWorkspace
from bot.store.database import DAY

_DAYS_A_MONTH = 365.25 / 12
_CO_AUTHOR = re.compile(r"^Co-authored-by: (.+?) <", re.MULTILINE | re.IGNORECASE)
_REMOTE_NAME = re.compile(r"([\w.-]+/[\w.-]+?)(?:\.git)?/?$", re.MULTILINE)


@dataclass(frozen=True)
class MergedHistory:
    """Some of a repository's changes, and what its later history says of them."""

    git: Git
    name: str
    commits: Sequence[Commit]
    """One for each change, newest first."""
    fixes: Mapping[str, Sequence[Commit]]
    """By a change's commit, the later commits that blame it, oldest first."""
    changes_a_month: float | None
    """None if the changes span less than a day."""
    sole_authors: Mapping[str, str | None]
    """By a change's commit, who wrote all of it. A bot's name in git is its login."""

    def open(self, commit: Commit) -> ChangeSource:
        """Reads a commit against its first parent, which also stands for the default branch. Nothing later is seen."""
        base = commit.parents[0]
        workspace = GitWorkspace(self.git, {"head": commit.id, "base": base, "default": base})
        source = with_message(read_source(workspace), commit)
        earlier = partial(earlier_versions, self.git, commit.id, [base])
        author = self.sole_authors.get(commit.id)
        return replace(source, change=replace(source.change, earlier_versions=earlier, sole_author=author))

    def reverted_by(self, commit: Commit) -> str | None:
        """Returns the earlier commit that this one exactly undoes. If git fails, it counts as an ordinary change.

        Finding out takes trial merges, so it is done in an empty repository that borrows the clone's objects.
        """
        with suppress(GitError), TemporaryDirectory(prefix="diffjury-") as folder:
            paths = self.git.line(
                "rev-parse", "--path-format=absolute", "--git-path", "objects", "--git-path", "shallow"
            )
            objects, shallow = paths.split("\n")
            scratch = Git.isolated(Path(folder))
            scratch.run("init", "--bare", "--object-format", self.git.line("rev-parse", "--show-object-format"))
            Path(folder, "objects", "info", "alternates").write_bytes(bytes(Path(objects)))
            return reverted_commit(scratch.using(GIT_SHALLOW_FILE=shallow), head=commit.id, base=commit.parents[0])
        return None


def read_history(folder: Path, revisions: str | None, last: int | None, since: datetime | None) -> MergedHistory:
    """Follows first parents from the end of `revisions`, or from the default branch. Raises `DiffError` or `GitError`.

    A commit with no parent is left out: it is an import, or the edge of a shallow clone.
    """
    git = open_repository(folder)
    default = default_branch(git)
    start, end = parse_range(revisions or "")
    if not end:
        start, end = "", start
    if not (tip := commit_named(git, end) if end else default):
        raise DiffError("the default branch cannot be told; name it, as in `diffjury backtest HEAD`")
    limits = [f"--max-count={last}"] if last else []
    limits += [f"--max-age={max(0, int(since.timestamp()))}"] if since else []
    limits += [f"^{commit_named(git, start)}"] if start else []
    commits = read_commits(git, "--first-parent", "--min-parents=1", *limits, tip)
    if not commits:
        raise DiffError("no change landed in that part of the history; in a shallow clone, run git fetch --unshallow")

    [before] = read_commits(git, "--max-count=1", commits[-1].parents[0])
    later = read_commits(git, "--topo-order", tip, default or tip, f"^{before.id}")
    names = _REMOTE_NAME.findall(git.line("config", "--get-regexp", r"^remote\..*\.url$", ok=(0, 1)))
    landed = list(_with_branches(commits[::-1], later))
    fixes = find_fixes(landed, later[::-1], names)
    days = (commits[0].time - before.time) / DAY
    pace = len(commits) / days * _DAYS_A_MONTH if days >= 1 else None
    authors = {change.commit.id: _sole_author(change) for change in landed}
    return MergedHistory(git, names[0] if names else git.folder.resolve().name, commits, fixes, pace, authors)


def _sole_author(change: LandedChange) -> str | None:
    """Whoever merges a branch is not its author. A squash lists the other authors in its message."""
    written = change.commits[1:] or change.commits
    authors = {name for commit in written for name in (commit.author, *_CO_AUTHOR.findall(commit.body))}
    return authors.pop() if len(authors) == 1 else None


def _with_branches(oldest_first: Sequence[Commit], known: Sequence[Commit]) -> Iterator[LandedChange]:
    """Gives each commit the others that it merged. Each of those is visited once."""
    unclaimed = {commit.id: commit for commit in known}
    for commit in oldest_first:
        brought, waiting = [], [commit.id]
        while waiting:
            if found := unclaimed.pop(waiting.pop(), None):
                brought.append(found)
                waiting += found.parents
        yield LandedChange(commit, tuple(brought))
