"""One shallow bare repository, and how a pull request's commits get into it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from agents.types.change import digest
from agents.types.workspace import Revision
from bot.diffs.git import Git, GitError
from bot.diffs.source import GitUnreachable

DEPTHS = (16, 128, 1024, 8192, 2**31 - 1)
"""The last is how git spells the whole history."""
_COMMIT = re.compile("[0-9a-f]{40}")
_REMOTE_FAULT = re.compile(
    "unable to access|Authentication failed|could not read (Username|from remote)|repository .* not found"
    "|couldn't find remote ref|not our ref|unadvertised object|RPC failed|early EOF|not valid: is this a git"
    "|hung up|transport .* not allowed|invalid refspec|No space left",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class FetchRequest:
    url: str
    token: str | None = field(repr=False)
    number: int
    head: str
    base_ref: str
    default_branch: str

    def __post_init__(self) -> None:
        if not _COMMIT.fullmatch(self.head) or re.search(r"[\0- :*]", self.base_ref + self.default_branch):
            raise GitUnreachable("the commit or the branch has a name that git does not allow")

    @property
    def refspecs(self) -> list[str]:
        """The head goes by its id, since `refs/pull/N/head` may lag the webhook or be ahead of it."""
        branches = (f"+{_remote(name)}:{_tip(name)}" for name in (self.base_ref, self.default_branch))
        return [f"+{self.head}:refs/pull/{self.number}", *branches]


def _remote(branch: str) -> str:
    """A commit's id stands for a branch when a pull request of the past is replayed."""
    return branch if _COMMIT.fullmatch(branch) else f"refs/heads/{branch}"


def _tip(branch: str) -> str:
    """Hashed, so that a deleted branch `a` is never in the way of a new one `a/b`."""
    return f"refs/tips/{digest(branch)[:20]}"


class Mirror:
    """Its caller holds the lock for `create`, `fetch` and `deepen`. It can be read at any time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.git = Git.isolated(folder).using(GIT_DIR=".")

    def create(self) -> None:
        self.folder.mkdir(parents=True)
        self.git.run("init", "--quiet", "--bare", "--template=")
        self._remember_depth(DEPTHS[0])

    @property
    def usable(self) -> bool:
        return (self.folder / "depth").exists()

    def mark_stale(self) -> None:
        """Reviews that are reading it go on. The next one starts a new mirror."""
        (self.folder / "depth").unlink(missing_ok=True)

    @contextmanager
    def mark_stale_on_error(self) -> Iterator[None]:
        """Whatever the damage, the cure is the same. A git that timed out or never started shows no damage."""
        try:
            yield
        except GitError as error:
            if error.status is not None:
                self.mark_stale()
            raise

    def size(self) -> int:
        return 1024 * sum(map(int, re.findall(r"size[\w-]*: (\d+)", self.git.line("count-objects", "-v"))))

    def fetch(self, wanted: FetchRequest, refspecs: Iterable[str]) -> None:
        """Raises `GitUnreachable` for the server's faults, and `GitError` for what may be the mirror's."""
        git = self.git.for_remote(wanted.url, wanted.token)
        options = ["--quiet", "--no-tags", "--no-auto-gc", "--no-write-fetch-head", "--no-recurse-submodules"]
        stdin = "".join(f"{refspec}\n" for refspec in sorted(set(refspecs))).encode()
        try:
            git.run("fetch", *options, f"--depth={self._depth()}", "--stdin", "--", wanted.url, stdin=stdin)
        except GitError as error:
            if error.status is None or _REMOTE_FAULT.search(str(error)):
                raise GitUnreachable(str(error)) from None
            raise

    def revisions(self, wanted: FetchRequest) -> dict[Revision, str] | None:
        """None unless the history at hand makes the merge base certain."""
        tip, default = self.git.line("rev-parse", _tip(wanted.base_ref), _tip(wanted.default_branch)).split()
        cut = self._cut_points()
        base = self.git.line("merge-base", tip, wanted.head, ok=(0, 1))
        if base and (base in (tip, wanted.head) or self._hides_no_later_base(tip, wanted.head, cut)):
            return {"head": wanted.head, "base": base, "default": default}
        return None

    def deepen(self, wanted: FetchRequest) -> None:
        deeper = next((depth for depth in DEPTHS if depth > self._depth()), DEPTHS[-1])
        cut = self._cut_points()
        self._remember_depth(deeper)
        self.fetch(wanted, wanted.refspecs)
        if self._cut_points() == cut and (not cut or deeper == DEPTHS[-1]):
            raise GitUnreachable("the branch has no commit in common with its base")

    def _hides_no_later_base(self, tip: str, head: str, cut: set[str]) -> bool:
        """A common ancestor in a shallow history need not be the latest: the way to that may be cut.

        It is the latest if the branch's own commits are all in sight, and the base's history is cut only at
        commits too old to descend from any of them.
        """
        listed = self.git.line("rev-list", "--left-right", "--timestamp", f"{tip}...{head}").split("\n")
        commits = [(int(time), marked[0], marked[1:]) for time, marked in map(str.split, listed)]
        oldest = min((time for time, side, _ in commits if side == ">"), default=0)
        undisturbed = self._cut_points() == cut  # Another review's fetch may have moved them meanwhile.
        return undisturbed and not any(commit in cut and time >= oldest for time, _, commit in commits)

    def _cut_points(self) -> set[str]:
        shallow = self.folder / "shallow"
        return set(shallow.read_text(errors="replace").split()) if shallow.exists() else set()

    def _depth(self) -> int:
        """Remembered, because a shallower fetch would cut the history that an earlier one had to get."""
        try:
            return int((self.folder / "depth").read_bytes())
        except (OSError, ValueError):
            raise GitError("the mirror is damaged", status=1) from None

    def _remember_depth(self, depth: int) -> None:
        (self.folder / "depth").write_text(str(depth))
