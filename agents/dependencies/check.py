"""Turns the package changes into findings, reasons to hold, and notes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from agents.analyzers import lockfiles
from agents.analyzers.catalog import disabled_names
from agents.analyzers.types import SOURCE, Rule
from agents.dependencies.advisories import Advisory, AdvisoryDatabase, LookupFailed, Match, matches, moved_packages
from agents.dependencies.changes import DependencyChange
from agents.dependencies.locks import LockChange
from agents.dependencies.package import Ecosystem, Package
from agents.dependencies.registries import is_listed, is_public
from agents.secrets import mask
from agents.types.finding import Finding
from agents.types.message import Message, listing, text, translations
from agents.types.replace import replace
from agents.types.review import AgentReport, FileHold, UnreviewedPart
from config import RepoConfig
from config.fields import Severity

MAX_FINDINGS = 50
"""For one file. If there are more, a person must look."""
MAX_HOLD_REASONS = 5


@dataclass(frozen=True)
class _UnplacedFinding:
    """A finding before its line is looked for, which takes a pass over the file."""

    rule: Rule
    package: Package
    what: Message
    evidence: str = ""


@dataclass
class _Results:
    problems: defaultdict[str, list[_UnplacedFinding]] = field(default_factory=lambda: defaultdict(list))
    """By path."""
    hold_reasons: list[Message] = field(default_factory=list)
    notes: list[Message] = field(default_factory=list)
    unreviewed: list[UnreviewedPart] = field(default_factory=list)


def check_dependencies(
    change: DependencyChange, database: AdvisoryDatabase | None, config: RepoConfig, language: str
) -> AgentReport:
    locks, results, disabled = change.locks, _Results(), disabled_names(config)
    for lock in locks:
        if lockfiles.DENIED.id not in disabled:
            results.problems[lock.file.path] += _denied(lock, config)
        for sign in change.signs[lock.file.path]:
            if sign.certain:
                results.problems[lock.file.path].append(
                    _UnplacedFinding(sign.rule, sign.package, sign.what, sign.evidence)
                )
            else:
                results.hold_reasons.append(
                    text("A person must look at {path}: {what}", path=lock.file.path, what=sign.what)
                )
    _check_advisories(locks, database, config, language, results)
    findings = [finding for lock in locks for finding in _findings(lock, results, language)]
    reasons = list(dict.fromkeys(results.hold_reasons))
    if (more := len(reasons) - MAX_HOLD_REASONS) > 0:
        reasons[MAX_HOLD_REASONS:] = [text("Other reasons to look at the dependencies: {count}.", count=more)]
    return AgentReport(
        SOURCE,
        tuple(findings),
        tuple(results.unreviewed),
        tuple(FileHold.of((lock.file.path for lock in locks), _masked(reason)) for reason in reasons),
        tuple(map(_masked, results.notes)),
    )


def _denied(lock: LockChange, config: RepoConfig) -> Iterator[_UnplacedFinding]:
    had = {(lock.key(old.name), old.version) for old in lock.touched[0]}
    for new in lock.new_entries:
        is_new = new.installed and (lock.key(new.name), new.version) not in had
        if is_new and is_listed(new, lock.ecosystem, config.dependencies.deny):
            what = text("{name} {version} is listed in dependencies.deny.", name=new.name, version=new.version)
            yield _UnplacedFinding(lockfiles.DENIED, new, what)


def _check_advisories(
    locks: Sequence[LockChange], database: AdvisoryDatabase | None, config: RepoConfig, language: str, results: _Results
) -> None:
    rules = config.dependencies
    by_ecosystem: dict[Ecosystem, list[LockChange]] = defaultdict(list)
    for lock in locks:
        by_ecosystem[lock.ecosystem].append(lock)
    found: list[Match] = []
    for ecosystem, own in by_ecosystem.items():
        deleted = [package for lock in own if lock.file.status == "deleted" for package in lock.before]
        moved = [(lock, moved_packages(lock, () if lock.before else deleted, rules)) for lock in own]
        moved = [(lock, packages) for lock, packages in moved if packages and lock.file.status != "deleted"]
        if not moved:
            continue
        if not (database and rules.advisories):
            results.notes[:] = [_not_checked(config)]
            return
        names = {
            name for _, each in moved for key, one in each.items() for name in (key, (*one.after, *one.before)[0].name)
        }
        try:
            advisories = database.about(ecosystem, names)
        except LookupFailed as error:
            paths = tuple(lock.file.path for lock, _ in moved)
            results.unreviewed.append(UnreviewedPart(cause=error.cause, paths=paths, retry_after=error.retry_after))
            continue
        for lock, packages in moved:
            found += (own_matches := list(matches(lock, packages, advisories, rules)))
            results.problems[lock.file.path] += (_advisory(m, language) for m in own_matches if m.effect == "new")
    results.hold_reasons += (_unknown(match) for match in found if match.effect == "unknown")
    results.notes += (*_advisory_notes(found), *_private_note(locks, config))


def _not_checked(config: RepoConfig) -> Message:
    if not config.dependencies.advisories:
        return text("Advisories were not checked, because the config turns them off.")
    return text("Advisories were not checked. That needs GITHUB_TOKEN, and a review without `--no-model`.")


def _advisory(match: Match, language: str) -> _UnplacedFinding:
    """Makes a rule of the advisory, so that each one is its own finding and its own alert in SARIF."""
    advisory, package = match.advisory, match.package
    named = {"name": package.name, "version": package.version, "id": advisory.id}
    if advisory.malware:
        title = text("{name} {version} is malware ({id})", **named)
        advice = text("Remove it, and replace the secrets of any machine that installed it.")
    else:
        title = text("{name} {version} has a known vulnerability ({id})", **named)
        advice = _remedy(advisory)
    phrases, severity = translations(language), Severity.CRITICAL if advisory.malware else advisory.severity
    rule = Rule(advisory.id, 506 if advisory.malware else 1395, title.render(phrases), advice.render(phrases), severity)
    return _UnplacedFinding(
        rule, package, text("{id}: {summary}.", id=advisory.cve or advisory.id, summary=advisory.summary.rstrip("."))
    )


def _remedy(advisory: Advisory) -> Message:
    if advisory.fixed_in:
        return text("It is fixed in {version}.", version=advisory.fixed_in)
    return text("No version fixes it yet. If it does not affect you, add it to dependencies.accept.")


def _unknown(match: Match) -> Message:
    return text(
        "Whether {id} applies to {name} at {version} could not be told, so a person must look.",
        id=match.advisory.id,
        name=match.package.name,
        version=match.package.version or match.package.revision,
    )


def _advisory_notes(found: Sequence[Match]) -> Iterator[Message]:
    def named(effect: str) -> Message | str:
        return listing(sorted({f"{m.advisory.id} ({m.package.name})" for m in found if m.effect == effect}), limit=10)

    if fixed := named("fixed"):
        yield text("The change fixes {advisories}.", advisories=fixed)
    if kept := named("kept"):
        yield text("These advisories applied before the change, and still do: {advisories}.", advisories=kept)
    if accepted := named("accepted"):
        yield text("The config accepts {advisories}.", advisories=accepted)


def _private_note(locks: Sequence[LockChange], config: RepoConfig) -> Iterator[Message]:
    names = {
        new.name
        for lock in locks
        for new in lock.new_entries
        if new.installed and new.source.kind != "local" and not is_public(new, lock.ecosystem, config.dependencies)
    }
    if names:
        yield text(
            "Advisories were not checked for {names}, which no public registry supplies. "
            "If a registry of yours mirrors a public one, add it to dependencies.mirrors.",
            names=listing(sorted(names)),
        )


def _findings(lock: LockChange, results: _Results, language: str) -> Iterator[Finding]:
    """Yields one finding for each rule and version of a package, most severe first."""
    path = lock.file.path
    distinct = {(each.rule.id, each.package.name, each.package.version): each for each in results.problems[path][::-1]}
    problems = sorted(distinct.values(), key=lambda each: (-each.rule.severity.rank, each.package.name))
    if (more := len(problems) - MAX_FINDINGS) > 0:
        results.hold_reasons.append(text("Findings in {path} that are not shown: {count}.", path=path, count=more))
    for each in problems[:MAX_FINDINGS]:
        what = each.what.render(translations(language))
        finding = each.rule.finding(path, lock.line_of(each.package, each.evidence), "", language, evidence=what)
        package = mask(f"{each.package.name}@{each.package.version}")[:300]
        yield replace(finding, title=mask(finding.title)[:200], detail=mask(finding.detail)[:2_000], package=package)


def _masked(message: Message) -> Message:
    values = {
        name: _masked(value) if isinstance(value, Message) else mask(value)[:1_000] if isinstance(value, str) else value
        for name, value in message.values.items()
    }
    return replace(message, values=values)
