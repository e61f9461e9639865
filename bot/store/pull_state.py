"""What is remembered of one pull request from job to job. What has been posted is not: GitHub is asked."""

from collections.abc import Iterable
from typing import Annotated, Any, Protocol, Self

from pydantic import BaseModel, Field

from agents.findings.duplicates import alike
from agents.types.finding import Finding
from agents.types.history import Approval, Convention, Dismissal, History
from agents.types.review import Conclusion, Review
from bot.types import Pull
from config.repo import RepoConfig

VERDICTS_KEPT = 100
FIXES_KEPT = 200


class PullRevision(Protocol):
    """A head commit and the branch that it is to go into. They fix the change until that branch is rewritten."""

    @property
    def head(self) -> str: ...

    @property
    def base_ref(self) -> str: ...


class PullChanged(Exception):
    """The pull request was pushed to, retargeted or closed since the job took it up."""


class StoredReview(BaseModel, validate_by_name=True, serialize_by_alias=True):
    """A review, with all that is needed to publish it and to work its verdict out again."""

    review: Review
    config: RepoConfig
    head: str
    base_ref: str
    merge_base: str | None = None
    outdated: bool = False
    """The merge base has moved since, so the same head now makes another change."""
    author: str
    repository_url: str
    key: str = ""
    """Of the job that made it, which need not make it again if it runs twice."""
    new: frozenset[str] | None = None
    """The ids of the findings that the review before did not have. None for the first."""
    retry_in: float | None = None
    conventions: Annotated[dict[str, Convention], Field(alias="learnings")] = {}
    """Those that its findings cite."""

    @classmethod
    def of(cls, pull: Pull, review: Review, config: RepoConfig, earlier: History, **more: Any) -> Self:
        before = {finding.id for finding in earlier.findings}
        first = earlier.files is None and not before
        cited = {id_ for finding in review.findings for id_ in finding.conventions}
        return cls(
            review=review,
            config=config,
            head=pull.head,
            base_ref=pull.base_ref,
            author=pull.author,
            repository_url=pull.repository_url,
            new=None if first else frozenset(finding.id for finding in review.findings) - before,
            conventions={convention.id: convention for convention in earlier.conventions if convention.id in cited},
            **more,
        )

    def is_of(self, revision: PullRevision) -> bool:
        return (self.head, self.base_ref) == (revision.head, revision.base_ref)

    def has_commits(self, head: str, merge_base: str | None) -> bool:
        """Whether it is known to have compared just these two commits."""
        return merge_base is not None and (self.head, self.merge_base) == (head, merge_base)


class PublishedVerdict(BaseModel):
    """A change that got a verdict, and when."""

    commit: str
    fingerprint: str
    at: float


class Fix(BaseModel):
    finding: Finding
    commit: str


class PullState(BaseModel, validate_by_name=True, serialize_by_alias=True):
    head: str = ""
    base_ref: str = ""
    """With `head`, the change that was last taken up, whether or not it was reviewed."""
    open: bool = True
    settled: bool = False
    """GitHub shows all that there is to show for that change."""
    conclusion: Conclusion | None = None
    """Of its check, as this pull request alone would have it."""
    unfinished: frozenset[str] = frozenset()
    """The commits on which a check run may be in progress, or may need putting right."""
    under_way: str | None = None
    """The delivery whose job is reviewing it."""

    own_pushes: dict[str, str | None] = {}
    """Each head that the author pushed, with the head before it. None for the head that they opened it with."""
    base_changed: bool = False
    """It was once retargeted, or its base branch rewritten, which can bring in anyone's commits."""

    last: StoredReview | None = None
    shown: list[PublishedVerdict] = []
    fixes: dict[str, Fix] = {}

    dismissals: dict[str, Dismissal] = {}
    overrides: dict[str, Approval] = {}
    """By fingerprint."""
    human_approvals: Annotated[dict[int, Approval | None], Field(alias="endorsements")] = {}
    """People's approving reviews that are in force, by id. None for one that does not count."""
    language: str = "en"
    """As the config had it when it was last read, for what is said without reading it again."""
    paused: bool = False
    paused_at: float = 0
    """When it was last paused or resumed."""

    def is_of(self, revision: PullRevision) -> bool:
        return self.open and (self.head, self.base_ref) == (revision.head, revision.base_ref)

    @property
    def current(self) -> StoredReview | None:
        """The last review, unless the pull request has moved on from it."""
        return self.last if self.last and self.is_of(self.last) and not self.last.outdated else None

    @property
    def history(self) -> History:
        review = self.last.review if self.last else None
        return History(
            files=review.files if review else None,
            findings=review.findings if review else (),
            overview=review.overview if review else "",
            dismissals=tuple(self.dismissals.values()),
            approvals=(*self.overrides.values(), *filter(None, self.human_approvals.values())),
        )

    def only_author_pushed(self, head: str) -> bool:
        """Whether the author's own pushes lead from the opening to this head, in whatever order they were heard of."""
        steps, commit = dict(self.own_pushes), head
        while commit in steps:
            if (before := steps.pop(commit)) is None:
                return not self.base_changed
            commit = before
        return False

    def add_review(self, reviewed: StoredReview) -> None:
        review = reviewed.review
        if self.last and self.last.has_commits(reviewed.head, reviewed.merge_base):
            self._replace_fingerprint(self.last.review.facts.fingerprint, review.facts.fingerprint)
        fixes = self.fixes | {finding.id: Fix(finding=finding, commit=reviewed.head) for finding in review.fixed}
        present = {finding.id: finding for finding in review.facts.findings}
        self.fixes = dict([(key, fix) for key, fix in fixes.items() if key not in present][-FIXES_KEPT:])
        reopened = {finding.id for finding in (*review.findings, *review.fixed)}
        self.dismissals = {  # each keeps up with its code, through one rename or edit after another
            key: each.model_copy(update={"finding": present.get(key, each.finding)})
            for key, each in self.dismissals.items()
            if not (each.proof and key in reopened)
        }
        self.last = reviewed

    def _replace_fingerprint(self, old: str, new: str) -> None:
        """The same two commits are the same change, so its approvals hold even if an earlier release stored them."""
        renamed = {"fingerprint": new}
        if override := self.overrides.pop(old, None):
            self.overrides[new] = override.model_copy(update=renamed)
        self.human_approvals = {
            key: each.model_copy(update=renamed) if each and each.fingerprint == old else each
            for key, each in self.human_approvals.items()
        }
        self.shown = [each.model_copy(update=renamed) if each.fingerprint == old else each for each in self.shown]

    def add_shown(self, reviewed: StoredReview, at: float) -> None:
        change = reviewed.head, reviewed.review.facts.fingerprint
        if not self.shown or (self.shown[-1].commit, self.shown[-1].fingerprint) != change:
            self.shown = [*self.shown, PublishedVerdict(commit=change[0], fingerprint=change[1], at=at)][
                -VERDICTS_KEPT:
            ]

    def add_dismissals(self, dismissals: Iterable[Dismissal]) -> None:
        """The first stands, unless it waits for a person and the next is that person's."""
        for dismissal in dismissals:
            first = self.dismissals.setdefault(dismissal.finding.id, dismissal)
            if first.needs_person and not dismissal.needs_person:
                self.dismissals[dismissal.finding.id] = dismissal

    def in_own_terms(self, dismissal: Dismissal) -> Dismissal:
        """Another pull request may have met the same flaw in an earlier form, and so know it by another id."""
        theirs, ours = dismissal.finding, self.last.review.facts.findings if self.last else ()
        if theirs.id in self.dismissals or any(finding.id == theirs.id for finding in ours):
            return dismissal
        spot = theirs.path, theirs.side, theirs.quote, theirs.occurrence
        twins = (f for f in ours if (f.path, f.side, f.quote, f.occurrence) == spot and alike(f, theirs))
        return dismissal.model_copy(update={"finding": next(twins, theirs)})

    def looked_at(self, commit: str | None, at: float) -> PublishedVerdict | None:
        """The change that a person had before them: the last with a verdict by then, at that commit if one is known."""
        seen = (shown for shown in reversed(self.shown) if shown.at <= at and commit in (None, shown.commit))
        return next(seen, None)
