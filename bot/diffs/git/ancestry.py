"""Finds what a branch repeats or undoes of work that is already merged. Titles and commit messages play no part."""

from collections.abc import Mapping

from agents.types.workspace import Revision
from bot.diffs.git.command import IDENTITY, Git

MAX_COMMITS_SEARCHED = 1_000
MAX_REVERTS_TRIED = 20


def default_commit_in(git: Git, commits: Mapping[Revision, str]) -> str | None:
    """Returns the newest commit of the default branch that the head has and the base lacks.

    Only the branch's own line counts, and the heads that were merged into it. A commit from the middle of a merged
    branch may hold code that was gone again before anyone reviewed it.
    """
    added = set(git.line("rev-list", commits["head"], "--not", commits["base"]).split())
    merged = git.line("rev-list", "--first-parent", "--parents", commits["default"]).split()
    return next((commit for commit in merged if commit in added), None)


def may_hide_default_commit(git: Git, commits: Mapping[Revision, str], cut: set[str]) -> bool:
    """Whether a shallow history, which ends at `cut`, lacks commits of the default branch that the head may have."""
    end_time, end = git.line("rev-list", "--first-parent", "--timestamp", commits["default"]).split()[-2:]
    times = git.line("rev-list", "--timestamp", commits["head"], "--not", commits["base"]).split()[::2]
    return end in cut and any(int(time) <= int(end_time) for time in times)


def merged_by_git(git: Git, base: str, other: str) -> str | None:
    """Returns the tree that git makes of two commits unaided. A file with a conflict stays as `base` has it.

    None if git cannot tell, as before version 2.38.
    """
    if git.line("merge-base", base, other, ok=(0, 1)) == base:
        return other
    tree, conflicts = _merge(git, base, other)
    if not (tree and conflicts):
        return tree
    entries = git.run("ls-tree", "-r", "-z", base).split(b"\0")
    removed = [b"0 " + b"0" * len(tree) + b"\t" + path for path in conflicts]
    restored = [entry for entry in entries if entry.partition(b"\t")[2] in conflicts]
    with git.with_index(tree) as indexed:
        indexed.run("update-index", "-z", "--index-info", stdin=b"\0".join([*removed, *restored, b""]))
        return indexed.line("write-tree")


def reverted_commit(git: Git, *, head: str, base: str) -> str | None:
    """Returns the commit in the base's history whose `git revert` gives exactly the head's files."""
    names = ("--name-only", "--no-renames", "--ignore-submodules=none")
    changed = git.line("diff-tree", "-r", *names, base, head).split("\n")
    commits = ("--min-parents=1", f"--max-count={MAX_COMMITS_SEARCHED}", "--diff-merges=first-parent")
    log = git.line("log", *commits, *names, "--format=%x00%H", base)
    touched = ([line for line in record.split("\n") if line] for record in log.split("\0")[1:])
    candidates = [commit for commit, *paths in touched if paths == changed][:MAX_REVERTS_TRIED]
    wanted = git.line("rev-parse", f"{head}^{{tree}}")
    for commit in candidates:
        undone = git.using(IDENTITY).line("commit-tree", f"{commit}^^{{tree}}", "-p", commit, "-m", "Revert")
        if _merge(git, base, undone) == (wanted, set()):
            return commit
    return None


def _merge(git: Git, one: str, other: str) -> tuple[str | None, set[bytes]]:
    """Merges two commits without a work tree. Returns the tree, or None if git cannot, and the paths in conflict."""
    options = ("--write-tree", "--name-only", "--no-messages", "-z")
    tree, *conflicts = git.run("merge-tree", *options, one, other, ok=(0, 1, 128, 129)).split(b"\0")
    return tree.decode() if conflicts else None, set(filter(None, conflicts))
