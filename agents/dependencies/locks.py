"""Reads both sides of each changed file that pins dependencies, and lists what happened to each package."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any

from agents.dependencies.formats import GO_MOD, GO_SUM, LockFormat, format_of
from agents.dependencies.formats.documents import load_yaml
from agents.dependencies.package import Ecosystem, Package, Source, normalized
from agents.dependencies.versions import comparable, is_major
from agents.files.kinds import folder_of
from agents.files.parser_process import in_child_process
from agents.files.skips import is_lock_file
from agents.secrets import mask
from agents.types.change import FileChange, Side
from agents.types.message import UserFacingError, text
from agents.types.packages import PackageChange
from agents.types.replace import replace
from agents.types.workspace import Workspace, revision_of

_VERSION_WITHIN = 12
"""How many lines into its entry a package's version is looked for."""


class Unparsable(UserFacingError):
    """The file is not in its format, or its format is not known."""


class NotWhole(UserFacingError):
    """Only part of the file could be read."""


@dataclass(frozen=True)
class LockChange:
    """One file's packages, before and after the change."""

    file: FileChange
    format: LockFormat
    before: tuple[Package, ...]
    after: tuple[Package, ...]
    lines: Sequence[str]
    """The new file."""
    against_another_file: bool = False
    """`before` comes from the lock files that this new one takes over from, whose format may record other things."""

    @property
    def ecosystem(self) -> Ecosystem:
        return self.format.ecosystem

    def key(self, name: str) -> str:
        return normalized(name, self.ecosystem)

    def by_name(self, packages: Iterable[Package]) -> defaultdict[str, list[Package]]:
        found = defaultdict(list)
        for package in packages:
            found[self.key(package.name)].append(package)
        return found

    @cached_property
    def touched(self) -> tuple[list[Package], list[Package]]:
        """The old and the new entries of each package that has any entry added, removed or edited."""
        names = {self.key(package.name) for package in set(self.before) ^ set(self.after)}
        old, new = ([each for each in side if self.key(each.name) in names] for side in (self.before, self.after))
        return old, new

    @cached_property
    def new_entries(self) -> list[Package]:
        """The entries that were added or edited in any way, other than by moving within the file."""
        old = set(self.touched[0])
        return [package for package in self.touched[1] if package not in old]

    def line_of(self, package: Package, evidence: str = "") -> int:
        """Finds the line of a package's entry that holds `evidence`, or else its version. Changed lines come first."""
        lines, found = self.lines, []
        starts = [index for index, line in enumerate(lines) if package.marker in line]
        for start in [index for index in starts if lines[index].lstrip().startswith(package.marker)] or starts:
            entry = range(start, min(start + _VERSION_WITHIN, len(lines)))
            version = next((index for index in entry if package.version in lines[index]), None)
            found.append((version is None, (version or start) + 1 not in self.file.added, start, version or start))
        *_, start, index = min(found, default=(0, min(self.file.added, default=1) - 1))
        added = sorted(number for number in self.file.added if start < number <= len(lines))
        return next((number for number in added if evidence and evidence in lines[number - 1]), index + 1)


def read_lock(file: FileChange, workspace: Workspace) -> LockChange:
    """Parses both sides of a file. Raises `Unparsable`, `NotWhole` or `ProgramFailed`."""
    if not (kind := format_of(file.path)):
        raise Unparsable(text("There is no parser for this kind of lock file, so a person must look."))
    old_kind = format_of(file.base_path)
    is_new = file.status in ("added", "copied") or (file.old_path and file.converted_for_display)
    before, after, source = list[Package](), list[Package](), ""
    if old_kind and old_kind.ecosystem == kind.ecosystem and not is_new:
        before = _parse(old_kind, _source(file, kind, workspace, "left"), "left")
    elif is_new and (overridden := _overridden(file.path, workspace)):
        before = _parse(kind, overridden, "left")
    if file.status != "deleted":
        after = _parse(kind, source := _source(file, kind, workspace, "right"), "right")
    folder = posixpath.dirname(file.path)
    if kind is GO_SUM:
        before, after = (_without_go_mod(*side, folder, workspace) for side in ((before, "left"), (after, "right")))
    elif kind.ecosystem == "npm" and (scopes := _scope_registries(folder, workspace)):
        before, after = ([_in_scope(package, scopes) for package in side] for side in (before, after))
    return LockChange(file, kind, tuple(before), tuple(after), source.split("\n"))


def _overridden(path: str, workspace: Workspace) -> str | None:
    """Returns the lock file that a new one overrides: npm ignores package-lock.json beside npm-shrinkwrap.json."""
    folder, name = posixpath.split(path)
    return (
        workspace.read(posixpath.join(folder, "package-lock.json"), "base") if name == "npm-shrinkwrap.json" else None
    )


def against_predecessors(lock: LockChange, others: Sequence[LockChange], workspace: Workspace) -> LockChange:
    """Gives a new lock file the packages of those that its folder had, or else of those that the change deletes."""
    if lock.before or not is_lock_file(lock.file.path):
        return lock
    before, folder = list[Package](), folder_of(lock.file.path)
    for path in workspace.files("base") if workspace.whole else ():
        kind = format_of(path) if folder_of(path) == folder and is_lock_file(path) else None
        if kind and kind.ecosystem == lock.ecosystem:
            with suppress(Unparsable):
                before += _parse(kind, workspace.read(path, "base") or "", "left")
    deleted = (other for other in others if other.file.status == "deleted" and other.ecosystem == lock.ecosystem)
    before = before or [package for other in deleted for package in other.before]
    return replace(lock, before=tuple(before), against_another_file=True) if before else lock


def _source(file: FileChange, kind: LockFormat, workspace: Workspace, side: Side) -> str:
    source = workspace.read(file.path if side == "right" else file.base_path, revision_of(side))
    if source is not None:
        return source
    if workspace.whole or not kind.by_line:
        raise NotWhole(
            file.unreadable or text("Its packages can only be read from the whole file. Review the commits.")
        )
    shown = {number: line.text for line in file.lines() if (number := line.number(side))}
    return "\n".join(shown.get(number, "") for number in range(1, min(max(shown, default=0), 1_000_000) + 1))


def _parse(kind: LockFormat, source: str, side: Side) -> list[Package]:
    try:
        return _packages(kind, source)
    except ValueError as error:
        cause = " ".join(mask(str(error)).split())[:200]
    if side == "left":
        raise Unparsable(text("Its old version could not be parsed, so a person must look: {cause}", cause=cause))
    raise Unparsable(text("It could not be parsed, so a person must look: {cause}", cause=cause))


@in_child_process
def _packages(kind: LockFormat, source: str) -> list[Package]:
    return list(kind.parse(source))


def _without_go_mod(sums: list[Package], side: Side, folder: str, workspace: Workspace) -> list[Package]:
    """Marks the sums that only record a hash. From Go 1.17 that is all of them, as go.mod lists what is built."""
    source = workspace.read(posixpath.join(folder, "go.mod"), revision_of(side)) or ""
    is_complete = bool(re.search(r"^go 1\.(1[7-9]|[2-9]\d)", source, re.MULTILINE))
    listed = set()
    with suppress(ValueError):
        listed = {package.name for package in GO_MOD.parse(source)}
    return [replace(each, installed=False) if is_complete or each.name in listed else each for each in sums]


def _scope_registries(folder: str, workspace: Workspace) -> dict[str, str]:
    """Returns the registry of each npm scope that has its own, as the default branch configures it."""
    scopes: dict[str, str] = {}
    for home in dict.fromkeys(["", folder]):
        npmrc = workspace.read(posixpath.join(home, ".npmrc"), "default") or ""
        scopes |= dict(re.findall(r"""^(@[\w.-]+):registry\s*=\s*["']?([^\s"']+)""", npmrc, re.MULTILINE))
        with suppress(ValueError, AttributeError):
            for yarnrc in load_yaml(workspace.read(posixpath.join(home, ".yarnrc.yml"), "default") or ""):
                own = yarnrc.get("npmScopes", {}).items()
                scopes |= {f"@{scope}": str(each.get("npmRegistryServer", "")) for scope, each in own}
    return scopes


def _in_scope(package: Package, scopes: dict[str, str]) -> Package:
    registry = scopes.get(package.name.partition("/")[0])
    return replace(package, source=Source("registry", registry)) if registry and package.source == Source() else package


def package_changes(lock: LockChange) -> Iterator[PackageChange]:
    """Yields what happened to each package. Where several versions come and go, the newest are paired first."""
    before, after = (
        lock.by_name(each for each in side if each.installed and each.source.kind != "local") for side in lock.touched
    )
    for key, packages in (before | after).items():
        old, new = ({_label(package): package for package in side[key]} for side in (before, after))
        gone, come = (
            _newest_first([package for label, package in own.items() if label not in other], lock.ecosystem)
            for own, other in ((old, new), (new, old))
        )
        for one, other in zip_longest(gone, come):
            yield _change(lock, packages[0].name, one, other)


def _label(package: Package) -> str:
    return f"{package.version} {package.revision[:10]}".strip() or package.source.address.rpartition("/")[2]


def _newest_first(packages: list[Package], ecosystem: Ecosystem) -> list[Package]:
    if len(packages) < 2:
        return packages
    order: dict[Package, Any] = {package: comparable(package.version, ecosystem) for package in packages}
    return packages if any(each is None for each in order.values()) else sorted(packages, key=order.__getitem__)[::-1]


def _change(lock: LockChange, name: str, old: Package | None, new: Package | None) -> PackageChange:
    change = PackageChange(
        path=lock.file.path,
        ecosystem=lock.ecosystem,
        name=name,
        kind="changed" if old and new else "added" if new else "removed",
        old=_label(old) if old else "",
        new=_label(new) if new else "",
    )
    if not (old and new):
        return change
    one, other = (comparable(package.version, lock.ecosystem) for package in (old, new))
    if one is None or other is None or one == other:
        return change
    return replace(change, kind="raised" if one < other else "lowered", major=is_major(old.version, new.version))
