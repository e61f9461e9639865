"""Reads the versions of files that a branch's commits had on the way to its head."""

import re
from collections.abc import Iterator, Sequence

from agents.types.change import EarlierVersion
from bot.diffs.content import SUBMODULE, SYMLINK, examine, path_text
from bot.diffs.git.command import Git
from bot.diffs.git.workspace import read_blobs

# A commit's id, or a changed file. A merge lists a mode and a blob for each parent before its own.
_RECORD = re.compile(rb"(?P<commit>\w{40,})\0|:+(?:(?P<mode>\d{6}) )+(?:(?P<blob>\w{40,}) )+\w+\0([^\0]*)\0")


def earlier_versions(git: Git, tip: str, known: Sequence[str], head: str | None = None) -> Iterator[EarlierVersion]:
    """Yields, oldest first, each text that a commit from `known` to `tip` wrote and that `head` no longer has.

    `head` is the tree under review, if that is not the tip's.
    """
    commits = git.run("rev-list", "--reverse", "--topo-order", tip, "--not", *known)
    if not head and len(commits.split()) < 2:
        return
    options = ["-r", "-z", "-c", "--raw", "--root", "--no-renames", "--diff-filter=d"]
    written: dict[str, tuple[str, str]] = {}
    commit = ""
    for record in _RECORD.finditer(git.run("diff-tree", "--stdin", *options, stdin=commits)):
        if record["commit"]:
            commit = record["commit"].decode()
        elif record["mode"].decode() not in (SUBMODULE, SYMLINK, "000000"):
            written.setdefault(record["blob"].decode(), (commit, path_text(record[4])))
    final = git.run("diff-tree", "-r", "--raw", known[0], head or tip)
    still_there = {line.split()[3].decode() for line in final.split(b"\n") if line}
    for blob_id, blob in read_blobs(git, [blob_id for blob_id in written if blob_id not in still_there]):
        commit, path = written[blob_id]
        content = examine(path, "", blob)
        if content.text is not None:
            yield EarlierVersion(commit, path, content.text + content.outputs)
