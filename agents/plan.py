"""The first step: what will be read, what will not, and with secrets masked from here on."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from agents.cautions import cautions, config_breakage
from agents.change import Change, FileChange
from agents.context import Index, Library
from agents.history import History
from agents.llm.model import Model
from agents.locator import Locator
from agents.review import Gap, Skip
from agents.secrets import MaskedWorkspace, Masker, mask_change
from agents.skips import skip_reason, surfaced, why_skipped
from agents.wording import Text, language_for, text
from agents.workspace import Workspace
from config import RepoConfig

LONGEST_LINE = 100_000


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
    change = replace(change, files=tuple(surfaced(file, workspace, config) for file in change.files))
    reasons = {file.path: why_skipped(file, config) for file in change.files}
    gaps = _gaps(change, [file for file in change.files if not reasons[file.path]])
    failed = {path for gap in gaps for path in gap.paths}
    masker = Masker.of(change)
    masked, safe = mask_change(change, masker), MaskedWorkspace(workspace, masker)
    fingerprints = {file.path: file.fingerprint for file in change.files}
    return Plan(
        change=masked,
        workspace=safe,
        files=tuple(file for file in masked.files if not reasons[file.path] and file.path not in failed),
        skipped=tuple(Skip(path=path, reason=reason) for path, reason in reasons.items() if reason),
        gaps=(*brief.gaps, *gaps),
        cautions=(*brief.cautions, *config_breakage(change, safe), *cautions(change, config)),
        fingerprints=fingerprints,
        moved_on=frozenset(path for path, _ in fingerprints.items() ^ _last_seen(history).items()),
        language=language_for(config.language, change.title, change.description),
        locator=Locator(masked, safe),
        library=Library(safe, lambda path: not skip_reason(path, config), brief.index, model, raw=workspace),
        without=brief.without,
    )


def _last_seen(history: History) -> Mapping[str, str]:
    """With no record of the files, findings that were recovered still tell of some that the change had."""
    if history.files is not None:
        return history.files
    findings = (*history.findings, *(dismissal.finding for dismissal in history.dismissals))
    return {finding.path: "" for finding in findings if finding.in_diff}


def _gaps(change: Change, files: list[FileChange]) -> list[Gap]:
    by_cause: dict[Text, list[str]] = {change.incomplete: []} if change.incomplete else {}
    for file in files:
        if cause := file.unreadable or _overlong(file):
            by_cause.setdefault(cause, []).append(file.path)
    return [Gap(cause=cause, paths=tuple(paths)) for cause, paths in by_cause.items()]


def _overlong(file: FileChange) -> Text | None:
    if all(len(line.text) <= LONGEST_LINE or line.sign == " " for line in file.lines()):
        return None
    return text(
        "A changed line is longer than the limit of {limit:,} characters. Ignore the file in the config.",
        limit=LONGEST_LINE,
    )
