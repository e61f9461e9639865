"""Works out which advisories a change brings in, leaves in place or fixes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from agents.dependencies.locks import LockChange
from agents.dependencies.package import Ecosystem, Package
from agents.dependencies.registries import is_public
from agents.dependencies.versions import in_range
from agents.types.message import Message, UserFacingError
from config.fields import Severity
from config.repo import Dependencies


@dataclass(frozen=True)
class Advisory:
    """What one advisory says of one range of one package's versions."""

    id: str
    cve: str | None
    summary: str
    severity: Severity
    malware: bool
    package: str
    affected: str
    """A range such as `>= 1.0, < 1.4.2`."""
    fixed_in: str | None


class LookupFailed(UserFacingError):
    def __init__(self, cause: Message, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after
        """Set if the failure is temporary: the seconds to wait before another try."""


class AdvisoryDatabase(Protocol):
    def about(self, ecosystem: Ecosystem, names: Collection[str]) -> Sequence[Advisory]:
        """Every advisory in force for any version of these packages. Raises `LookupFailed`."""


@dataclass(frozen=True)
class Match:
    advisory: Advisory
    package: Package
    effect: Literal["new", "kept", "fixed", "accepted", "unknown"]
    """`unknown` means that the version cannot be compared with the advisory's range."""


@dataclass(frozen=True)
class Moved:
    """A public package whose set of versions changed."""

    before: Sequence[Package]
    after: Sequence[Package]


def moved_packages(lock: LockChange, replaced: Iterable[Package], rules: Dependencies) -> dict[str, Moved]:
    """Returns them by normalized name. `replaced` are the packages of lock files that this one takes the place of."""
    before, after = (
        lock.by_name(each for each in side if each.installed and is_public(each, lock.ecosystem, rules))
        for side in ((*lock.touched[0], *replaced), lock.touched[1])
    )
    return {
        name: Moved(before[name], after[name])
        for name in before | after
        if {each.version for each in before[name]} != {each.version for each in after[name]}
    }


def matches(
    lock: LockChange, moved: dict[str, Moved], advisories: Iterable[Advisory], rules: Dependencies
) -> Iterator[Match]:
    """Yields at most one match for each advisory and package."""
    ranges = defaultdict(list)
    for advisory in advisories:
        if (name := lock.key(advisory.package)) in moved:
            ranges[name, advisory.id].append(advisory)
    accepted = {each.upper() for each in rules.accept}
    for (name, _), parts in ranges.items():
        match = _match(moved[name], parts, lock.ecosystem)
        if match and match.effect != "fixed" and accepted & {match.advisory.id.upper(), match.advisory.cve}:
            yield Match(match.advisory, match.package, "accepted")
        elif match:
            yield match


def _match(moved: Moved, parts: Sequence[Advisory], ecosystem: Ecosystem) -> Match | None:
    """Compares both sides with the ranges of one advisory. A new version of malware is new malware."""

    def tested(packages: Iterable[Package], result: bool | None) -> list[tuple[Advisory, Package]]:
        pairs = ((part, package) for package in packages for part in parts)
        return [(part, each) for part, each in pairs if in_range(each.version, part.affected, ecosystem) is result]

    old_versions = {package.version for package in moved.before}
    arrived = [package for package in moved.after if package.version not in old_versions]
    before = tested(moved.before, True)
    if affected := tested(arrived, True):
        return Match(*affected[0], "kept" if before and not parts[0].malware else "new")
    if unclear := tested(arrived, None):
        return Match(*unclear[0], "kept" if before else "unknown")
    return Match(*before[0], "fixed") if before and not tested(moved.after, True) else None
