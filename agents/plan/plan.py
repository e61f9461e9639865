"""The first step: decides which files are read and why a person must look, and masks secrets for later steps."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

from agents.dependencies.changes import DependencyChange, read_dependencies
from agents.files.kinds import vendored_folder
from agents.files.skips import Treatment, as_new_if_unskipped, classify, serves_as_context
from agents.llm.model import Model
from agents.plan.locator import Locator
from agents.retrieval import ParseCache, Retriever
from agents.secrets import MaskedWorkspace, Masker, mask_change
from agents.types.change import Change, FileChange
from agents.types.history import History
from agents.types.message import Message, language_for, listing, text
from agents.types.review import FileHold, Skip, UnreviewedPart
from agents.types.workspace import Workspace
from config import RepoConfig
from config.loader import CONFIG_PATHS, ConfigFile, parse_config


@dataclass(frozen=True)
class ReviewOptions:
    """What the caller knows and wants, beyond the change itself."""

    unreviewed: tuple[UnreviewedPart, ...] = ()
    notes: tuple[Message, ...] = ()
    hold_reasons: tuple[Message, ...] = ()
    without: Collection[str] = ()
    parse_cache: ParseCache = field(default_factory=ParseCache)
    focus: str | None = None
    """What a deep review should look at. It may be empty. None means no deep review."""


@dataclass(frozen=True)
class Plan:
    change: Change
    workspace: Workspace
    files: tuple[FileChange, ...]
    """The files that the agents read."""
    skipped: tuple[Skip, ...]
    waiting: tuple[Skip, ...]
    unreviewed: tuple[UnreviewedPart, ...]
    hold_reasons: tuple[Message, ...]
    fingerprints: dict[str, str]
    """By path. They are taken before masking, so that changing a secret changes the fingerprint."""
    changed_since_last_review: frozenset[str]
    """The paths whose change is not what the last review saw."""
    language: str
    dependencies: DependencyChange
    locator: Locator
    retriever: Retriever
    without: Collection[str]


def plan(
    change: Change,
    workspace: Workspace,
    config: RepoConfig,
    history: History,
    options: ReviewOptions,
    model: Model | None,
) -> Plan:
    files = (replace(as_new_if_unskipped(file, workspace, config), outputs=()) for file in change.files)
    change = replace(change, files=tuple(files))
    treatments = classify(change.files, workspace, config)
    dependencies = read_dependencies(change, workspace, config, treatments)
    treatments |= dependencies.treatments
    masker = Masker.of(change)
    masked, safe = mask_change(change, masker, workspace), MaskedWorkspace(workspace, masker)
    fingerprints = {file.path: file.fingerprint for file in change.files}

    def may_show(path: str) -> bool:
        if path in treatments and not vendored_folder(path):
            return treatments[path].kind == "read"
        return serves_as_context(path, config)

    return Plan(
        change=masked,
        workspace=safe,
        files=tuple(file for file in masked.files if treatments[file.path].kind == "read"),
        skipped=_with_treatment(treatments, "checked", "excused"),
        waiting=_with_treatment(treatments, "waiting"),
        unreviewed=(*options.unreviewed, *_unreviewed(change, _with_treatment(treatments, "failed"))),
        hold_reasons=(
            *options.hold_reasons,
            *_broken_config(change, safe),
            *_hold_reasons(change, config, dependencies.bumped_by_bot),
        ),
        fingerprints=fingerprints,
        changed_since_last_review=frozenset(
            path for path, _ in fingerprints.items() ^ _last_fingerprints(history).items()
        ),
        language=language_for(config.language, change.title, change.description),
        dependencies=dependencies,
        locator=Locator(masked, safe, unmasked=Locator(change, workspace)),
        retriever=Retriever(safe, may_show, options.parse_cache, model, raw=workspace),
        without=options.without,
    )


def _last_fingerprints(history: History) -> Mapping[str, str]:
    """Returns the last review's fingerprints. If they are lost, recovered findings still name some of its files."""
    if history.files is not None:
        return history.files
    findings = (*history.findings, *(dismissal.finding for dismissal in history.dismissals))
    return {finding.path: "" for finding in findings if finding.in_diff}


def _with_treatment(treatments: Mapping[str, Treatment], *kinds: str) -> tuple[Skip, ...]:
    return tuple(
        Skip(path=path, reason=each.reason) for path, each in treatments.items() if each.kind in kinds and each.reason
    )


def _unreviewed(change: Change, failed: tuple[Skip, ...]) -> list[UnreviewedPart]:
    by_cause: dict[Message, list[str]] = {change.incomplete: []} if change.incomplete else {}
    for file in failed:
        by_cause.setdefault(file.reason, []).append(file.path)
    return [UnreviewedPart(cause=cause, paths=tuple(paths)) for cause, paths in by_cause.items()]


def _hold_reasons(change: Change, config: RepoConfig, bumped_by_bot: Collection[str]) -> Iterator[Message]:
    """Yields why the change needs a person however clean it seems. Code under review cannot influence these rules."""
    waived = {path for path in bumped_by_bot if not config.verdict.human_paths.matches(path)}
    names = [(name, file.path) for file in change.files for name in file.names if name not in waived]
    if change.from_fork and not config.verdict.approve_forks:
        yield text("The branch is a fork's, so a person must look.")
    configs = {*CONFIG_PATHS, *(name for file in change.files if file.linked_config for name in file.names)}
    if guarded := {name: path for name, path in names if name in configs or config.verdict.needs_person(name)}:
        reason = text("It touches paths that a person must approve: {paths}.", paths=listing([*guarded]))
        yield FileHold.of(guarded.values(), reason)
    if guidelines := {name: path for name, path in names if config.guidelines.matches(name)}:
        reason = text("It changes the guidelines that reviews follow: {paths}.", paths=listing([*guidelines]))
        yield FileHold.of(guidelines.values(), reason)


def _broken_config(change: Change, workspace: Workspace) -> Iterator[Message]:
    """Yields a reason to hold for each changed config file that does not parse. Its settings are never applied."""
    for path in CONFIG_PATHS:
        source = workspace.read(path) if path in change.by_path else None
        if source is not None and (error := parse_config(ConfigFile(path, source.encode())).error):
            reason = text("Merging this would break the config and hold every later review: {error}", error=str(error))
            yield FileHold.of([path], reason)
