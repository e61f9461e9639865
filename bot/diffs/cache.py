"""Fetches pull requests into shallow bare repositories, which are kept on disk between reviews.

`GitCache` holds one `CachedRepo` for each repository. That holds one usable `Mirror`, and any stale ones that reviews
are still reading.
"""

import re
import shutil
import sqlite3
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from urllib.parse import quote, unquote

import tenacity
from filelock import FileLock, ReadWriteLock, Timeout

from agents.types.change import EarlierVersion, digest
from agents.types.workspace import Revision
from bot.diffs.git import ancestry
from bot.diffs.git.command import FETCH_TIMEOUT, TIMEOUT, Git, GitError
from bot.diffs.git.commits import read_source
from bot.diffs.git.earlier import earlier_versions
from bot.diffs.git.workspace import GitWorkspace
from bot.diffs.source import MB, ChangeSource, ConfigParser, GitUnreachable, parse_alone

_SUFFIX = ".repository"
MAX_PULLS = 500
"""A mirror is replaced after this many pull requests. Each leaves a ref and a pack, which slow git down."""
DEPTHS = (16, 128, 1024, 8192, 2**31 - 1)
"""The fetch depths to try, in order. To git, the last one means the whole history."""
REVERT_DEPTH = DEPTHS[1]
"""How much of the base branch is fetched to look for the commit that a change reverts."""
_COMMIT = re.compile("[0-9a-f]{40}")
_REMOTE_ERROR = re.compile(
    "unable to access|Authentication failed|could not read (Username|from remote)|repository .* not found"
    "|couldn't find remote ref|not our ref|unadvertised object|RPC failed|early EOF|not valid: is this a git"
    "|hung up|transport .* not allowed|invalid refspec",
    re.IGNORECASE,
)
_TEMPORARY_ERROR = re.compile(r"returned error: (?:5\d\d|429)|Empty reply|Connection reset|early EOF|hung up")
FETCH_TRIES = 6
"""They take about three seconds. A review without git sees less, so a brief fault must not lead to one."""
_DISK_FULL = re.compile("No space left|Out of diskspace|quota exceeded", re.IGNORECASE)


def _is_temporary(error: BaseException) -> bool:
    return isinstance(error, GitUnreachable) and bool(_TEMPORARY_ERROR.search(str(error)))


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
    def may_bring_in_default(self) -> bool:
        """Whether its base is another branch than the default. False for a past one, which may be merged by now."""
        return self.base_ref != self.default_branch and not _COMMIT.fullmatch(self.base_ref)

    @property
    def refspecs(self) -> list[str]:
        """What to fetch. The head is fetched by id, since `refs/pull/N/head` may be older or newer than the webhook."""
        branches = (f"+{_remote(name)}:{_tip(name)}" for name in (self.base_ref, self.default_branch))
        return [f"+{self.head}:refs/pull/{self.number}", *branches]


def _remote(branch: str) -> str:
    """The branch's ref on the server. When a past pull request is replayed, `branch` is a commit id."""
    return branch if _COMMIT.fullmatch(branch) else f"refs/heads/{branch}"


def _tip(branch: str) -> str:
    """The branch's local ref. The name is hashed, so that a deleted branch `a` cannot block a new branch `a/b`."""
    return f"refs/tips/{digest(branch)[:20]}"


class Mirror:
    """One shallow bare repository. `create`, `fetch` and `deepen` need the fetch lock. Reading needs none."""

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
        """Makes the next review start a new mirror. Reviews that are reading this one can finish."""
        (self.folder / "depth").unlink(missing_ok=True)

    @contextmanager
    def mark_stale_on_error(self) -> Iterator[None]:
        """Marks the mirror stale if git fails, unless git timed out or never started."""
        try:
            yield
        except GitError as error:
            if error.status is not None:
                self.mark_stale()
            raise

    def size(self) -> int:
        return 1024 * sum(map(int, re.findall(r"size[\w-]*: (\d+)", self.git.line("count-objects", "-v"))))

    @tenacity.retry(
        retry=tenacity.retry_if_exception(_is_temporary),
        stop=tenacity.stop_after_attempt(FETCH_TRIES) | tenacity.stop_after_delay(TIMEOUT),
        wait=tenacity.wait_exponential(multiplier=0.1),
        reraise=True,
    )
    def fetch(self, request: FetchRequest, refspecs: Collection[str]) -> None:
        """Raises `GitUnreachable` if the server is the cause, and `GitError` if the mirror may be damaged."""
        git = self.git.for_remote(request.url, request.token)
        options = ["--quiet", "--no-tags", "--no-auto-gc", "--no-write-fetch-head", "--no-recurse-submodules"]
        stdin = "".join(f"{refspec}\n" for refspec in sorted(set(refspecs))).encode()
        try:
            git.run("fetch", *options, f"--depth={self._depth()}", "--stdin", "--", request.url, stdin=stdin)
        except GitError as error:
            self.remove_partial_downloads()
            if _DISK_FULL.search(str(error)):
                self.mark_stale()  # so that what did arrive is deleted too
                raise GitUnreachable("the service's disk is full") from None
            if error.status is None or _REMOTE_ERROR.search(str(error)):
                raise GitUnreachable(str(error)) from None
            raise

    def remove_partial_downloads(self) -> None:
        """Git keeps the temporary files of a fetch that failed or was killed. It needs the fetch lock."""
        for path in self.folder.glob("objects/*/tmp_*"):
            path.unlink(missing_ok=True)

    def revisions(self, request: FetchRequest) -> dict[Revision, str] | None:
        """The commits to compare, or None if more history is needed to be sure of what the head adds."""
        tip, default = self.git.line("rev-parse", _tip(request.base_ref), _tip(request.default_branch)).split()
        cut = self._shallow_commits()
        base = self.git.line("merge-base", tip, request.head, ok=(0, 1))
        if not (base and (base in (tip, request.head) or self._is_latest_base(tip, request.head, cut))):
            return None
        commits: dict[Revision, str] = {"head": request.head, "base": base, "default": default}
        if request.may_bring_in_default and ancestry.may_hide_default_commit(self.git, commits, cut):
            return None
        return commits

    def is_shallower_than(self, depth: int) -> bool:
        return self._depth() < depth and bool(self._shallow_commits())

    def deepen(self, request: FetchRequest) -> None:
        deeper = next((depth for depth in DEPTHS if depth > self._depth()), DEPTHS[-1])
        cut = self._shallow_commits()
        self._remember_depth(deeper)
        self.fetch(request, request.refspecs)
        if self._shallow_commits() == cut and (not cut or deeper == DEPTHS[-1]):
            raise GitUnreachable("the branch has no commit in common with its base")

    def lacks_commits(self, head: str, known: list[str]) -> bool:
        """Whether the history is cut off among the commits that the head has and `known` does not."""
        cut = self._shallow_commits()
        return bool(cut) and not cut.isdisjoint(self.git.line("rev-list", head, "--not", *known).split())

    def _is_latest_base(self, tip: str, head: str, cut: set[str]) -> bool:
        """Whether the common ancestor found is the latest one. A shallow history can hide a later one.

        It is the latest if all of the branch's own commits were fetched, and the base's history ends only at commits
        too old to descend from any of them.
        """
        listed = self.git.line("rev-list", "--left-right", "--timestamp", f"{tip}...{head}").split("\n")
        commits = [(int(time), marked[0], marked[1:]) for time, marked in map(str.split, listed)]
        oldest = min((time for time, side, _ in commits if side == ">"), default=0)
        unchanged = self._shallow_commits() == cut  # Another review's fetch may have moved them meanwhile.
        return unchanged and not any(commit in cut and time >= oldest for time, _, commit in commits)

    def _shallow_commits(self) -> set[str]:
        shallow = self.folder / "shallow"
        return set(shallow.read_text(errors="replace").split()) if shallow.exists() else set()

    def _depth(self) -> int:
        """The depth of the last fetch. A shallower fetch would drop history that an earlier review needed."""
        try:
            return int((self.folder / "depth").read_bytes())
        except (OSError, ValueError):
            raise GitError("the mirror is damaged", status=1) from None

    def _remember_depth(self, depth: int) -> None:
        (self.folder / "depth").write_text(str(depth))


class CachedRepo:
    """One repository's folder in the cache, shared by every process on the machine."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._fetch_lock = folder / "fetching"
        # Beside the folder, so that it outlives the folder's deletion.
        self.lock_file = folder.with_name(f"{folder.name}.lock")

    @contextmanager
    def lock(self, *, exclusive: bool = False) -> Iterator[None]:
        """Reviews share this lock. Deleting files needs it alone, and raises `Timeout` at once if it is held."""
        lock = ReadWriteLock(self.lock_file, is_singleton=False)
        with closing(lock), lock.write_lock(blocking=False) if exclusive else lock.read_lock(TIMEOUT):
            yield

    def revisions(self, request: FetchRequest) -> tuple[Mirror, dict[Revision, str]]:
        """Fetches until the merge base is known. A damaged mirror is marked stale, and raises `GitError`."""
        mirror = self._fetch(request)
        with mirror.mark_stale_on_error():
            if not (revisions := mirror.revisions(request)):
                with FileLock(self._fetch_lock, FETCH_TIMEOUT):
                    while not (revisions := mirror.revisions(request)):
                        mirror.deepen(request)
        return mirror, revisions

    def find_reverted(self, mirror: Mirror, request: FetchRequest, base: str) -> str | None:
        """Returns the commit that the request exactly reverts. If git fails, it counts as an ordinary change."""
        with suppress(GitError, GitUnreachable, Timeout):
            self._deepen_while(lambda: mirror.is_shallower_than(REVERT_DEPTH), mirror, request)
            return ancestry.reverted_commit(mirror.git, head=request.head, base=base)
        return None

    def earlier_versions(self, mirror: Mirror, request: FetchRequest, known: list[str]) -> Iterator[EarlierVersion]:
        """Fetches every commit between `known` and the head, and reads what they wrote."""
        try:
            self._deepen_while(lambda: mirror.lacks_commits(request.head, known), mirror, request)
        except (GitUnreachable, Timeout) as error:
            raise GitError(str(error)) from None
        yield from earlier_versions(mirror.git, request.head, known)

    def _deepen_while(self, is_too_shallow: Callable[[], bool], mirror: Mirror, request: FetchRequest) -> None:
        if is_too_shallow():
            with FileLock(self._fetch_lock, FETCH_TIMEOUT):
                while is_too_shallow():
                    mirror.deepen(request)

    def _fetch(self, request: FetchRequest) -> Mirror:
        """Fetches the request's commits, sharing one fetch with other reviews that are waiting.

        Only one shallow fetch can run in a repository at a time. So each review writes its refspecs to a `.wanted`
        file, and the one that gets the lock fetches them all and renames the files to `.served`. A served review has
        branch tips newer than its own arrival, and needs no fetch.
        """
        self.folder.mkdir(exist_ok=True)
        note = self.folder / f"{uuid.uuid4().hex}.new"
        served = note.with_suffix(".served")
        held = ExitStack()
        try:
            note.write_text(" ".join(request.refspecs), encoding="utf-8")
            note.rename(note.with_suffix(".wanted"))
            lock = FileLock(self._fetch_lock)
            try:
                held.enter_context(lock.acquire(FETCH_TIMEOUT, poll_interval=0.01, cancel_check=served.exists))
            except Timeout:
                if not served.exists():
                    raise
            if served.exists():
                return Mirror(self.folder / served.read_text())
            mirror = self._mirror()
            with mirror.mark_stale_on_error():
                self._fetch_for_all(mirror, request)
            return mirror
        finally:
            held.close()
            for path in self.folder.glob(f"{note.stem}.*"):
                path.unlink(missing_ok=True)

    def _mirror(self) -> Mirror:
        mirror = next((mirror for mirror in self._mirrors() if mirror.usable), None)
        if not mirror:
            mirror = Mirror(self.folder / f"{uuid.uuid4().hex}.git")
            mirror.create()
        return mirror

    def _mirrors(self) -> list[Mirror]:
        return [Mirror(folder) for folder in self.folder.glob("*.git")]

    def _fetch_for_all(self, mirror: Mirror, request: FetchRequest) -> None:
        notes: dict[Path, list[str]] = {}
        for note in self.folder.glob("*.wanted"):
            with suppress(FileNotFoundError):  # Its review gave up waiting.
                notes[note] = note.read_text("utf-8", "replace").split(" ")
        refspecs = {*request.refspecs, *(refspec for asked in notes.values() for refspec in asked)}
        try:
            mirror.fetch(request, refspecs)
        except (GitUnreachable, GitError):
            # One deleted branch fails the whole fetch, so each of these reviews now fetches for itself.
            for note in notes:
                note.unlink(missing_ok=True)
            if refspecs == set(request.refspecs):
                raise
            mirror.fetch(request, request.refspecs)
        else:
            for note in notes:
                with suppress(FileNotFoundError):
                    note.write_text(mirror.folder.name)
                    note.rename(note.with_suffix(".served"))

    @property
    def size(self) -> int:
        """The size in bytes, as `clean_up` last measured it."""
        try:
            return int((self.folder / "size").read_bytes())
        except (OSError, ValueError):
            return 0

    @property
    def last_used(self) -> float:
        try:
            return (self.folder / "size").stat().st_mtime
        except OSError:
            return 0

    def clean_up(self) -> None:
        """Deletes stale mirrors and measures the rest, unless another review is still using the repository."""
        for mirror in self._mirrors():
            if sum(1 for _ in mirror.folder.glob("refs/pull/*")) > MAX_PULLS:
                mirror.mark_stale()
        with suppress(OSError, GitError), self.lock(exclusive=True):
            size = 0
            for mirror in self._mirrors():
                if mirror.usable:
                    size += mirror.size()
                else:
                    shutil.rmtree(mirror.folder, ignore_errors=True)
            (self.folder / "size").write_text(str(size))

    def remove_partial_downloads(self) -> None:
        """Does nothing while another process is fetching."""
        with suppress(OSError), FileLock(self._fetch_lock, blocking=False):
            for mirror in self._mirrors():
                mirror.remove_partial_downloads()

    def evict(self) -> bool:
        """Deletes the repository. Returns False if a review is using it."""
        try:
            with self.lock(exclusive=True):
                shutil.rmtree(self.folder, ignore_errors=True)
        except Timeout:
            return False
        return True


class GitCache:
    """The repositories on disk. Threads can share the object, and processes the folder. It can be deleted when idle."""

    def __init__(self, folder: Path, max_mb: int) -> None:
        self._folder = folder.absolute()
        self._max_bytes = max_mb * MB

    @contextmanager
    def open(
        self,
        key: str,
        url: str,
        token: str | None,
        *,
        number: int,
        head: str,
        base_ref: str,
        default_branch: str,
        parse: ConfigParser = parse_alone,
    ) -> Iterator[ChangeSource]:
        """Fetches a pull request, which can be read until the block ends. Only entering raises `GitUnreachable`."""
        request = FetchRequest(url, token, number, head, base_ref, default_branch)
        repo = CachedRepo(self._folder / (quote(key, safe="") + _SUFFIX))
        with ExitStack() as stack:
            stack.callback(self._trim, repo)
            try:
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                stack.enter_context(repo.lock())
                source = _read_with_retry(repo, request, parse)
            except Timeout as error:
                raise GitUnreachable("another review has held the git cache for too long") from error
            except (GitError, OSError, sqlite3.Error) as error:  # A `ReadWriteLock` is an SQLite file.
                raise GitUnreachable(str(error)) from error
            yield source

    def forget(self, prefix: str) -> None:
        """Deletes the repositories whose keys have this prefix, in use or not. `12` covers `12/7` but not `123/7`."""
        starts = re.compile(re.escape(prefix) + (r"(?![^\W_])" if prefix[-1:].isalnum() else ""))
        for repo in self._repos():
            if starts.match(unquote(repo.folder.stem)):
                shutil.rmtree(repo.folder, ignore_errors=True)
                repo.lock_file.unlink(missing_ok=True)

    def remove_partial_downloads(self) -> None:
        """Frees the space taken by fetches whose process was killed. It works on a full disk."""
        for repo in self._repos():
            repo.remove_partial_downloads()

    def _repos(self) -> list[CachedRepo]:
        return [CachedRepo(folder) for folder in self._folder.glob(f"*{_SUFFIX}")]

    def _trim(self, used: CachedRepo) -> None:
        """Deletes the least recently used repositories down to the size limit. Errors must not fail the review."""
        with suppress(OSError, sqlite3.Error):
            used.clean_up()
            sizes = {repo: repo.size for repo in self._repos()}
            excess = sum(sizes.values()) - self._max_bytes
            for repo in sorted(sizes, key=lambda repo: repo.last_used):
                if excess > 0 and repo.evict():
                    excess -= sizes[repo]


def _read_with_retry(repo: CachedRepo, request: FetchRequest, parse: ConfigParser) -> ChangeSource:
    """Tries twice. An error marks the mirror stale, so the second try uses a new one."""
    with suppress(GitError):
        return _read(repo, request, parse)
    return _read(repo, request, parse)


def _read(repo: CachedRepo, request: FetchRequest, parse: ConfigParser) -> ChangeSource:
    """Reads the change. What it brings in from the default branch is left out, by comparing with a base that has it."""
    mirror, revisions = repo.revisions(request)
    base, on_default = revisions["base"], ""
    with mirror.mark_stale_on_error():
        commit = request.may_bring_in_default and ancestry.default_commit_in(mirror.git, revisions)
        if commit and (merged := ancestry.merged_by_git(mirror.git, base, commit)):
            revisions["base"], on_default = merged, commit
        source = read_source(GitWorkspace(mirror.git, revisions, guard=mirror.mark_stale_on_error), parse)
    earlier = partial(repo.earlier_versions, mirror, request, [base, on_default] if on_default else [base])
    change = replace(source.change, on_default=on_default, earlier_versions=earlier)
    return replace(source, change=change, base=base, find_reverted=partial(repo.find_reverted, mirror, request, base))
