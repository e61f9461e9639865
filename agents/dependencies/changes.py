"""Finds the files of a change that pin dependencies, parses them, and decides which need no agent."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from agents.analyzers.catalog import disabled_names
from agents.dependencies.bumps import only_moves_versions
from agents.dependencies.formats import WORKFLOW, format_of
from agents.dependencies.locks import LockChange, NotWhole, Unparsable, against_predecessors, package_changes, read_lock
from agents.dependencies.manifests import Declared, declared_for, established_for, is_manifest
from agents.dependencies.package import Ecosystem
from agents.dependencies.tampering import Sign, signs_of_tampering
from agents.files.kinds import folder_of
from agents.files.linter_process import ProgramFailed
from agents.files.skips import Treatment, is_lock_file, is_plain_file
from agents.secrets import mask
from agents.types.change import Change, FileChange
from agents.types.message import text
from agents.types.packages import PackageChange
from agents.types.replace import replace
from agents.types.workspace import Workspace
from config import RepoConfig

_ORDER = ("lowered", "added", "raised", "changed", "removed")


@dataclass(frozen=True)
class DependencyChange:
    locks: tuple[LockChange, ...] = ()
    packages: tuple[PackageChange, ...] = ()
    """Major changes first, with secrets masked."""
    treatments: Mapping[str, Treatment] = field(default_factory=dict)
    """By path, for the files whose treatment this changes."""
    bumped_by_bot: frozenset[str] = frozenset()
    """The workflows in which a listed bot only moved actions to other versions."""
    signs: Mapping[str, Sequence[Sign]] = field(default_factory=dict)
    """Of tampering, by path, apart from the rules that the config disables."""

    @property
    def held_hosts(self) -> set[str]:
        return {sign.host for signs in self.signs.values() for sign in signs if sign.host}


def read_dependencies(
    change: Change, workspace: Workspace, config: RepoConfig, treatments: Mapping[str, Treatment]
) -> DependencyChange:
    locks, decided = [], {}
    for file in change.files:
        if not _pins_dependencies(file, treatments[file.path], config):
            continue
        try:
            locks.append(read_lock(file, workspace))
        except Unparsable as error:
            decided[file.path] = Treatment("waiting", error.cause)
        except (NotWhole, ProgramFailed) as error:
            decided[file.path] = Treatment("failed", error.cause)
    for lock in locks:
        if _unpins(lock, locks, change):
            cause = text("Without this lock file no version or hash is pinned, so a person must look.")
            decided[lock.file.path] = Treatment("waiting", cause)
        elif treatments[lock.file.path].kind == "checked":
            decided[lock.file.path] = Treatment("checked", text("lock file, whose packages were checked by code"))
    to_read = [file for file in change.files if treatments[file.path].kind == "read" and file.path not in decided]
    bumps = {file.path for file in to_read if locks and only_moves_versions(file, locks)}
    decided |= dict.fromkeys(bumps, Treatment("checked", text("only versions of dependencies changed")))
    workflows = bumps & {lock.file.path for lock in locks if lock.format is WORKFLOW}
    by_bot = change.sole_author and config.dependencies.is_bot(change.sole_author)
    packages = sorted(_masked(locks), key=lambda each: (not each.major, _ORDER.index(each.kind), each.name, each.path))
    established = cache(partial(established_for, workspace=workspace, rules=config.dependencies))
    signs = {}
    for lock in locks:
        try:
            signs[lock.file.path] = _signs(against_predecessors(lock, locks, workspace), to_read, established, config)
        except ProgramFailed as error:
            signs[lock.file.path], decided[lock.file.path] = [], Treatment("failed", error.cause)
    return DependencyChange(tuple(locks), tuple(packages), decided, frozenset(workflows if by_bot else ()), signs)


def _signs(
    lock: LockChange, to_read: Sequence[FileChange], established: Callable[[Ecosystem], Declared], config: RepoConfig
) -> list[Sign]:
    is_new = lock.against_another_file or not lock.before
    signs = signs_of_tampering(lock, declared_for(lock, to_read), established(lock.ecosystem) if is_new else Declared())
    disabled = disabled_names(config)
    return [sign for sign in signs if sign.rule.id not in disabled]


def _pins_dependencies(file: FileChange, treatment: Treatment, config: RepoConfig) -> bool:
    """Whether to parse the file. Being generated is no excuse here, because every lock file is."""
    is_excused = treatment.kind == "excused" and (config.ignore.matches(file.path) or file.mark == "vendored")
    is_known = is_lock_file(file.path) or format_of(file.path) is not None
    return is_known and is_plain_file(file) and not is_excused and treatment.kind not in ("waiting", "failed")


def _unpins(lock: LockChange, locks: Sequence[LockChange], change: Change) -> bool:
    """Whether a lock file is deleted on its own: neither with its manifest, nor for a new one that pins packages."""
    if lock.file.status != "deleted" or not is_lock_file(lock.file.path):
        return False
    beside = [other for other in change.files if folder_of(other.path) == folder_of(lock.file.path)]
    pinning = {other.file.path for other in locks if other.ecosystem == lock.ecosystem and other.after}
    return not any(
        (other.status == "added" and is_lock_file(other.path) and other.path in pinning)
        or (other.status == "deleted" and is_manifest(other.path, lock.ecosystem))
        for other in beside
    )


def _masked(locks: list[LockChange]) -> Iterator[PackageChange]:
    """Yields the package changes, fit to show. A name or version that is part of a URL can hold a token."""
    changes = [each for lock in locks for each in package_changes(lock)]
    values = [" ".join(value.split())[:200] for each in changes for value in (each.name, each.old, each.new)]
    shown = iter(mask("\n".join(values)).split("\n"))
    return (replace(each, name=next(shown, ""), old=next(shown, ""), new=next(shown, "")) for each in changes)
