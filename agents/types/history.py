"""What is known from earlier reviews: cached answers, open findings, and people's decisions."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, TypeVar

from pydantic import BaseModel, Field, TypeAdapter

from agents.types.change import digest
from agents.types.finding import Finding
from config.fields import Severity


class Refutation(BaseModel, frozen=True):
    """The verifier's argument against a finding. It is valid as long as the code that it quotes exists."""

    path: str
    quote: str
    reason: str
    severity: Severity | None = None
    """What the finding is lowered to. None removes it."""


class CachedFileReview(BaseModel, frozen=True):
    """One agent's review of one file's change."""

    model: str
    score: float = 10
    note: str = ""
    findings: tuple[Finding, ...] = ()


class CachedRefutation(BaseModel, frozen=True, validate_by_name=True, serialize_by_alias=True):
    """The verifier's refutation of one finding."""

    model: str
    refutation: Annotated[Refutation, Field(alias="ruling")]


CachedReview = CachedRefutation | CachedFileReview
"""Stored under a key that covers everything the model's answer depended on."""
_ENTRY = TypeAdapter[CachedReview](Annotated[CachedReview, Field(union_mode="left_to_right")])
Entry = TypeVar("Entry", CachedRefutation, CachedFileReview)


def parse_cache_entry(stored: str) -> CachedReview:
    """Reads an entry's JSON. It is a refutation if it holds one, whatever other fields it has."""
    return _ENTRY.validate_json(stored)


class Dismissal(BaseModel, frozen=True):
    """A finding that no longer counts toward the verdict."""

    finding: Finding
    by: str
    reason: str = ""
    proof: Refutation | None = None
    """Set if the verifier withdrew the finding after `by` disputed it. It reopens when the quoted code is gone."""
    needs_person: bool = False
    """The pull request's author disputed it, so if it blocked, the block becomes a hold."""


class ApprovalScope(BaseModel, frozen=True):
    """The findings and files that an approval covers, for as long as they stay the same."""

    findings: dict[str, Severity] = {}
    """The open findings, by `key`."""
    files: frozenset[str] = frozenset()
    """The fingerprints of the files that caused a hold."""

    @staticmethod
    def key(finding: Finding) -> str:
        """Identifies a finding together with its code and its place. An id alone outlasts an edit or a move."""
        code = finding.path, finding.enclosing, finding.quote, finding.secret_digest
        kind = ["rare regression"] if finding.is_rare_regression else []  # its severity does not show that it holds
        return digest(finding.id, *kind, *(() if finding.only_in_history else code))[:32]

    def includes(self, finding: Finding) -> bool:
        severity = self.findings.get(self.key(finding))
        return severity is not None and severity.reaches(finding.severity)


class Approval(BaseModel, frozen=True):
    """An approval of one version of the change, by someone with write access."""

    by: str
    fingerprint: str
    override: bool = False
    """It also overrides a request for changes. Otherwise it only lifts a hold."""
    scope: ApprovalScope | None = None
    """None if that is not known. It then covers all of this version, and nothing of another."""
    reason: str = ""
    """What the person wrote after `/review approve`."""
    at: float | None = None
    """When an override was given, if that is known."""


class Convention(BaseModel, frozen=True):
    """A convention that someone with write access asked the reviewer to remember."""

    id: str
    text: str
    match: str | None = None
    """A gitignore pattern for the paths it is about."""
    by: str
    url: str


@dataclass(frozen=True)
class History:
    recall: Callable[[Collection[str]], Mapping[str, CachedReview]] = lambda keys: {}
    """Looks up, by key, the `Review.cache_entries` of earlier reviews of this repository."""
    files: Mapping[str, str] | None = None
    """The last review's `Review.files`, or None before the first."""
    findings: tuple[Finding, ...] = ()
    """The findings that the last review left open."""
    overview: str = ""
    """The last review's overview, which is reused if no file has changed."""
    dismissals: tuple[Dismissal, ...] = ()
    approvals: tuple[Approval, ...] = ()
    conventions: tuple[Convention, ...] = ()

    @property
    def dismissed_ids(self) -> set[str]:
        return {dismissal.finding.id for dismissal in self.dismissals}

    def cached(self, kind: type[Entry], keys: Mapping[str, str]) -> dict[str, Entry]:
        """Looks up the key of each name, and returns the entries that were found, by name."""
        found = self.recall(list(keys.values()))
        return {name: entry for name, key in keys.items() if isinstance(entry := found.get(key), kind)}
