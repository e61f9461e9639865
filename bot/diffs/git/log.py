"""Reads commits' parents, dates and messages."""

from dataclasses import dataclass, replace

from bot.diffs.content import to_text
from bot.diffs.git.command import Git
from bot.diffs.git.workspace import GitWorkspace
from bot.diffs.source import ChangeSource


@dataclass(frozen=True, slots=True)
class Commit:
    id: str
    parents: tuple[str, ...]
    time: int
    """When it was committed, in seconds since 1970."""
    subject: str
    body: str
    author: str = ""

    @property
    def title_and_description(self) -> tuple[str, str]:
        """Those of its pull request. GitHub's merge commit has the title on the first line of its body."""
        if self.subject.startswith("Merge pull request #") and self.body:
            title, _, description = self.body.partition("\n")
            return title, description.strip()
        return self.subject, self.body


def read_commits(git: Git, *arguments: str) -> list[Commit]:
    """Lists the commits that `git rev-list` selects with these arguments, newest first."""
    options = ["--encoding=UTF-8", "--format=%x00%H%x00%P%x00%ct%x00%s%x00%b%x00%an%x00"]
    fields = [to_text(field) for field in git.run("rev-list", *options, *arguments, "--").split(b"\0")[1:]]
    records = (fields[at : at + 6] for at in range(0, len(fields), 7))
    return [
        Commit(id, tuple(parents.split()), int(time or 0), subject, body.strip(), author)
        for id, parents, time, subject, body, author in records
    ]


def head_commit(source: ChangeSource) -> Commit:
    """The last commit of a change that was read from a range of commits."""
    assert isinstance(source.workspace, GitWorkspace)
    return read_commits(source.workspace.git, "--max-count=1", source.change.head)[0]


def with_message(source: ChangeSource, commit: Commit) -> ChangeSource:
    title, description = commit.title_and_description
    return replace(source, change=replace(source.change, title=title, description=description))
