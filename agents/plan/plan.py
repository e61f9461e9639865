"""The first step: what will be read, what will not, and with secrets masked from here on."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from agents.files.skips import Treatment, classify, serves_as_context, surfaced
from agents.llm.model import Model
from agents.plan.hold_reasons import cautions, config_breakage
from agents.plan.locator import Locator
from agents.retrieval import Index, Library
from agents.secrets import MaskedWorkspace, Masker, mask_change
from agents.types.change import Change, FileChange
from agents.types.history import History
from agents.types.message import Text, language_for
from agents.types.review import Gap, Skip
from agents.types.workspace import Workspace
from config import RepoConfig


@dataclass(frozen=True)
class Brief:
    """What the caller knows and wants, beyond the change itself."""

    gaps: tuple[Gap, ...] = ()
    notes: tuple[Text, ...] = ()
    cautions: tuple[Text, ...] = ()
    without: Collection[str] = ()
    index: Index = field(default_factory=Index)
    focus: str | None = None
    """Of a deep review, which None leaves out. It may be empty."""


@dataclass(frozen=True)
class Plan:
    change: Change
    workspace: Workspace
    files: tuple[FileChange, ...]
    """Those to read."""
    skipped: tuple[Skip, ...]
    waiting: tuple[Skip, ...]
    gaps: tuple[Gap, ...]
    cautions: tuple[Text, ...]
    fingerprints: dict[str, str]
    """Of the files as they were before masking, so that a changed secret is a change."""
    moved_on: frozenset[str]
    """The paths whose change is not what the last review saw."""
    language: str
    locator: Locator
    library: Library
    without: Collection[str]


def plan(
    change: Change, workspace: Workspace, config: RepoConfig, history: History, brief: Brief, model: Model | None
) -> Plan:
    files = (replace(surfaced(file, workspace, config), outputs=()) for file in change.files)
    change = replace(change, files=tuple(files))
    treatments = classify(change.files, workspace, config)
    masker = Masker.of(change)
    masked, safe = mask_change(change, masker), MaskedWorkspace(workspace, masker)
    fingerprints = {file.path: file.fingerprint for file in change.files}

    def may_show(path: str) -> bool:
        return treatments[path].kind == "read" if path in treatments else serves_as_context(path, config)

    return Plan(
        change=masked,
        workspace=safe,
        files=tuple(file for file in masked.files if treatments[file.path].kind == "read"),
        skipped=_having(treatments, "checked", "excused"),
        waiting=_having(treatments, "waiting"),
        gaps=(*brief.gaps, *_gaps(change, _having(treatments, "failed"))),
        cautions=(*brief.cautions, *config_breakage(change, safe), *cautions(change, config)),
        fingerprints=fingerprints,
        moved_on=frozenset(path for path, _ in fingerprints.items() ^ _last_seen(history).items()),
        language=language_for(config.language, change.title, change.description),
        locator=Locator(masked, safe),
        library=Library(safe, may_show, brief.index, model, raw=workspace),
        without=brief.without,
    )


def _last_seen(history: History) -> Mapping[str, str]:
    """With no record of the files, findings that were recovered still tell of some that the change had."""
    if history.files is not None:
        return history.files
    findings = (*history.findings, *(dismissal.finding for dismissal in history.dismissals))
    return {finding.path: "" for finding in findings if finding.in_diff}


def _having(treatments: Mapping[str, Treatment], *kinds: str) -> tuple[Skip, ...]:
    return tuple(
        Skip(path=path, reason=each.reason) for path, each in treatments.items() if each.kind in kinds and each.reason
    )


def _gaps(change: Change, failed: tuple[Skip, ...]) -> list[Gap]:
    by_cause: dict[Text, list[str]] = {change.incomplete: []} if change.incomplete else {}
    for file in failed:
        by_cause.setdefault(file.reason, []).append(file.path)
    return [Gap(cause=cause, paths=tuple(paths)) for cause, paths in by_cause.items()]
