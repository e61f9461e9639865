"""Reads commits, or the working or staged changes, from a local repository. Nothing in it is run or written."""

import os
import re
import shutil
import weakref
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from agents.types.change import EarlierVersion
from bot.diffs.content import path_text
from bot.diffs.git.command import Git, GitError
from bot.diffs.git.commits import read_source
from bot.diffs.git.earlier import earlier_versions
from bot.diffs.git.workspace import GitWorkspace
from bot.diffs.source import ChangeSource, ConfigParser, DiffError, parse_alone
from config.loader import ConfigFile

_DEFAULT_BRANCHES = (
    "refs/remotes/origin/HEAD",
    *(f"refs/{place}/{name}" for place in ("remotes/origin", "heads") for name in ("main", "master", "trunk")),
    *(f"refs/{place}/develop" for place in ("remotes/origin", "heads")),
)
# The untracked files that may be read. Formats that often hold data or settings, such as SQL and YAML, are left out.
_SOURCE_CODE = re.compile(
    r"""(\.(
        asm|astro|bash|bat|c|cc|cjs|clj|cljs|cmake|cmd|cpp|cs|css|cts|cu|cxx|dart|elm|erb|erl|ex|exs|f90|fish|fs|go
        |gradle|groovy|h|hh|hpp|hs|java|jl|js|jsx|kt|kts|less|lua|m|mjs|mk|ml|mm|mts|nim|php|pl|pm|proto|ps1|psm1|py
        |pyi|pyw|pyx|r|rake|rb|rs|scala|scss|sh|sol|svelte|swift|tf|ts|tsx|vb|vue|zig|zsh
    )|(^|/)(dockerfile|gemfile|jenkinsfile|makefile|rakefile))\Z""",
    re.IGNORECASE | re.VERBOSE,
)


def from_local(
    folder: Path, range: str | None = None, *, replay: bool = False, parse: ConfigParser = parse_alone
) -> ChangeSource:
    """Reads a range of commits or the working changes. Raises `DiffError`.

    `A..B` and `A...B` are what B adds to their merge base, and `A^!` is one commit. A single revision, or else the
    default branch, is compared with the working files. With `replay`, the config comes from the range's merge base, as
    it was at the time.
    """
    try:
        git = open_repository(folder)
        default = "" if replay else default_branch(git)
        start, end = parse_range(range or "")
        if end:
            head = commit_named(git, end)
            base = _merge_base(git, commit_named(git, start), head)
            source = read_source(GitWorkspace(git, {"head": head, "base": base, "default": default or base}), parse)
            return _with_commits(source, partial(earlier_versions, git, head, [base]))
        source = _working_changes(git, commit_named(git, start) if start else default, default, parse)
        if not (start or source.change.files) and source.base == _find(git, "HEAD") and _may_lack_base(git):
            raise DiffError("this branch would be compared with itself; fetch its base branch and name that, or HEAD")
        return source
    except GitError as error:
        raise DiffError(str(error)) from None


def from_staged(folder: Path, parse: ConfigParser = parse_alone) -> ChangeSource:
    """Reads what `git commit` would commit. Raises `DiffError`.

    A merge of the default branch is compared with that branch, so that what it brings in is not reviewed.
    """
    try:
        git = open_repository(folder)
        if index := os.getenv("GIT_INDEX_FILE"):  # `git commit -a` gives its hooks an index of their own.
            git = git.using(GIT_INDEX_FILE=index)
        if git.line("rev-parse", "--is-inside-work-tree") != "true":
            raise DiffError("this repository has no working files")
        if _list_files(git, "--unmerged"):
            raise DiffError("some files have conflicts; resolve them and `git add` them")
        default, merged = default_branch(git), _find(git, "MERGE_HEAD")
        is_back_merge = default and merged and git.line("merge-base", default, merged, ok=(0, 1)) == merged
        base = merged if is_back_merge else _find(git, "HEAD") or _empty_tree(git)
        return _read_snapshot(git, base, default, parse, lambda scratch: (scratch.line("write-tree"), ()))[0]
    except GitError as error:
        raise DiffError(str(error)) from None


def local_config(folder: Path) -> ConfigFile | None:
    """The default branch's config file, if the folder is in a repository that has one."""
    try:
        git = open_repository(folder)
        default = default_branch(git)
        return GitWorkspace(git, {"default": default}).config_file() if default else None
    except (DiffError, GitError):
        return None


def default_branch_name(folder: Path) -> str | None:
    """The name of the default branch, if the folder is in a clone that knows it from its remote."""
    try:
        return open_repository(folder).line("symbolic-ref", _DEFAULT_BRANCHES[0]).removeprefix("refs/remotes/origin/")
    except (DiffError, GitError):
        return None


def tracked_files(folder: Path) -> list[str]:
    """The paths in the index, from the root. There are none outside a repository."""
    try:
        return [path_text(name) for name in _list_files(open_repository(folder))]
    except (DiffError, GitError):
        return []


def open_repository(folder: Path) -> Git:
    """Opens the repository with the user's git configuration, which names ignored files and trusted folders."""
    own = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
    git = Git(folder, {name: os.environ[name] for name in own if name in os.environ})
    try:
        return Git(folder / git.line("rev-parse", "--show-cdup"), git.environment)
    except GitError as error:
        if "not a git repository" in str(error):
            raise DiffError("this folder is not in a git repository") from None
        raise


def parse_range(revisions: str) -> tuple[str, str]:
    if revisions.endswith("^!"):
        return revisions.removesuffix("!"), revisions.removesuffix("^!")
    if found := re.fullmatch(r"(.*?)\.\.\.?(.*)", revisions):
        return found[1] or "HEAD", found[2] or "HEAD"
    return revisions, ""


def _find(git: Git, revision: str) -> str:
    return git.line("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}", ok=(0, 1, 128))


def commit_named(git: Git, revision: str) -> str:
    if not (commit := _find(git, revision)):
        raise DiffError(f"git knows no commit named {revision}")
    return commit


def default_branch(git: Git) -> str:
    """The default branch's commit, or an empty string if it is unknown.

    A branch with an unusual name counts only if it is the only branch and was created locally. A fetched one may be a
    pull request's.
    """
    listed = git.line("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/remotes")
    tips = dict(line.split(" ") for line in listed.split("\n") if line)
    only = [name for name in tips if len(tips) == 1 and name.startswith("refs/heads/") and not _has_fetched(git)]
    return next((tips[name] for name in (*_DEFAULT_BRANCHES, *only) if name in tips), "")


def _has_fetched(git: Git) -> bool:
    return _is_shallow(git) or (git.folder / git.line("rev-parse", "--git-path", "FETCH_HEAD")).exists()


def _is_shallow(git: Git) -> bool:
    return git.line("rev-parse", "--is-shallow-repository") == "true"


def _may_lack_base(git: Git) -> bool:
    """Whether the supposed default branch may really be a pull request's branch, checked out alone."""
    has_usual_name = bool(git.line("for-each-ref", *_DEFAULT_BRANCHES))
    only_pulled = _has_fetched(git) and not git.line("for-each-ref", "refs/remotes")
    return _is_shallow(git) or only_pulled or not has_usual_name


def _merge_base(git: Git, one: str, other: str) -> str:
    if not (base := git.line("merge-base", one, other, ok=(0, 1))):
        raise DiffError("the two ends have no commit in common; in a shallow clone, run git fetch --unshallow")
    return base


def _working_changes(git: Git, start: str, default: str, parse: ConfigParser) -> ChangeSource:
    if git.line("rev-parse", "--is-inside-work-tree") != "true":
        raise DiffError("this repository has no working files; name a range such as main..topic")
    head = _find(git, "HEAD")
    if head and not start:
        raise DiffError("the default branch cannot be told; name the branch to compare with, or HEAD")
    base = _merge_base(git, start, head) if head else _empty_tree(git)
    source, workspace = _read_snapshot(git, base, default, parse, _snapshot)
    earlier = partial(earlier_versions, workspace.git, head, [base], workspace.revisions["head"])
    return _with_commits(source, earlier) if head else source


def _empty_tree(git: Git) -> str:
    return git.line("hash-object", "-t", "tree", "--stdin")


def _read_snapshot(
    git: Git, base: str, default: str, parse: ConfigParser, snapshot: Callable[[Git], tuple[str, tuple[str, ...]]]
) -> tuple[ChangeSource, GitWorkspace]:
    """Compares `base` with the tree that `snapshot` writes, in scratch storage that lasts as long as the workspace."""
    scratch = Path(mkdtemp(prefix="diffjury-"))
    try:
        git = _with_scratch_storage(scratch, git)
        tree, left_out = snapshot(git)
        workspace = GitWorkspace(git, {"head": tree, "base": base, "default": default or base})
    except BaseException:
        shutil.rmtree(scratch)
        raise
    weakref.finalize(workspace, shutil.rmtree, scratch, ignore_errors=True)
    return replace(read_source(workspace, parse), left_out=left_out), workspace


def _with_commits(source: ChangeSource, read: Callable[[], Iterable[EarlierVersion]]) -> ChangeSource:
    return replace(source, change=replace(source.change, earlier_versions=read))


def _with_scratch_storage(scratch: Path, git: Git) -> Git:
    """A git with a copy of the index and an object store of its own, and with every filter turned off."""
    index, objects = (git.folder / git.line("rev-parse", "--git-path", name) for name in ("index", "objects"))
    if index.exists():
        shutil.copy2(index, scratch / "index")  # Its time tells git which entries it cannot trust.
    (scratch / "objects" / "info").mkdir(parents=True)
    (scratch / "objects" / "info" / "alternates").write_bytes(bytes(objects.resolve()))
    filters = git.line("config", "-z", "--name-only", "--get-regexp", r"^filter\.", ok=(0, 1)).split("\0")[:-1]
    config = dict.fromkeys(filters, "")
    config |= {"core.splitIndex": "false", "core.safecrlf": "false", "core.looseCompression": "1"}
    return git.using(config, GIT_INDEX_FILE=str(scratch / "index"), GIT_OBJECT_DIRECTORY=str(scratch / "objects"))


def _snapshot(git: Git) -> tuple[str, tuple[str, ...]]:
    """The working files as a tree, and the untracked files that it leaves out for not being source code."""
    _stage(git, _list_files(git, "--modified"))
    untracked = {name: path_text(name) for name in _list_files(git, "--others", "--exclude-standard")}
    _stage(git, [name for name, path in untracked.items() if _is_source_code(path)])
    return git.line("write-tree"), tuple(path for path in untracked.values() if not _is_source_code(path))


def _list_files(git: Git, *which: str) -> list[bytes]:
    return git.run("ls-files", "-z", *which).split(b"\0")[:-1]


def _stage(git: Git, names: list[bytes]) -> None:
    """Adds files to the index without `git add`, which would run git in each submodule with that one's filters."""
    if names:
        git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=b"\0".join([*names, b""]))


def _is_source_code(path: str) -> bool:
    return bool(_SOURCE_CODE.search(path))
