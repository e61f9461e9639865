"""A pull request's stored state. It changes only through the methods of `PullState`.

What has been posted is not stored: jobs ask GitHub for that.
"""

from collections.abc import Iterable
from enum import Enum, auto
from typing import Annotated, Any, Literal, Protocol, Self

from pydantic import BaseModel, Field

from agents import reconsider
from agents.findings.duplicates import alike
from agents.secrets import PROSE, mask
from agents.types.finding import Finding
from agents.types.history import Approval, ApprovalScope, Convention, Dismissal, History
from agents.types.message import Message
from agents.types.replace import replace
from agents.types.review import Conclusion, Outcome, Review
from agents.verdict.decision import aggregate
from bot.types import Pull
from config.repo import RepoConfig

MAX_VERDICTS = 100
MAX_FIXES = 200

PullStatus = Literal[Outcome, "skipped", "reviewing", "pending"]
"""A pull request's verdict, or why it has none."""
FindingStatus = Literal["open", "dismissed", "fixed"]


class PullRevision(Protocol):
    """A head commit and its base branch. Together they identify a change, until that branch is rewritten."""

    @property
    def head(self) -> str: ...

    @property
    def base_ref(self) -> str: ...


class PullChanged(Exception):
    """The pull request was pushed to, retargeted or closed after the job started."""


class StoredReview(BaseModel, validate_by_name=True, serialize_by_alias=True):
    """A review, with everything needed to publish it and to recompute its verdict."""

    review: Review
    config: RepoConfig
    head: str
    base_ref: str
    merge_base: str | None = None
    outdated: bool = False
    """The merge base has moved since, so the same head now makes a different change."""
    author: str
    repository_url: str
    key: str = ""
    """Identifies the job that made it, so that a second run of that job does not review again."""
    run: int | None = None
    """The id of the run that has its cost and trace."""
    new: frozenset[str] | None = None
    """The ids of the findings that the previous review did not have. None for the first review."""
    retry_in: float | None = None
    conventions: Annotated[dict[str, Convention], Field(alias="learnings")] = {}
    """The conventions that its findings cite."""
    default_branch: str = ""
    """Its name, if part of the change was not read because that branch has it."""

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
            default_branch=pull.default_branch if review.facts.on_default else "",
            **more,
        )

    def is_of(self, revision: PullRevision) -> bool:
        return (self.head, self.base_ref) == (revision.head, revision.base_ref)

    def has_commits(self, head: str, merge_base: str | None) -> bool:
        """Whether it is known to have compared exactly these two commits."""
        return merge_base is not None and (self.head, self.merge_base) == (head, merge_base)

    def mark_outdated(self) -> None:
        self.outdated = True


class PublishedVerdict(BaseModel):
    """A change that got a verdict, and when."""

    commit: str
    fingerprint: str
    at: float
    scope: ApprovalScope | None = None

    def approval(self, by: str) -> Approval:
        return Approval(by=by, fingerprint=self.fingerprint, scope=self.scope)


class Fix(BaseModel):
    finding: Finding
    commit: str


class Stage(Enum):
    """Where a pull request stands. `PullState` works it out from the stored fields.

    | Method                                            | Leads to                  |
    | `move_to`, `note_base_change`, `mark_unpublished` | PENDING, unless REVIEWING |
    | `start_review`                                    | REVIEWING                 |
    | `finish(settled=True)`                            | SETTLED, or CLOSED        |
    | `finish(settled=False)`                           | PENDING                   |
    """

    NEW = auto()
    """No job has worked on it yet."""
    PENDING = auto()
    """GitHub does not show its latest verdict, and no review is running."""
    REVIEWING = auto()
    """A job has started the check and has not completed it."""
    SETTLED = auto()
    """GitHub shows everything there is to show for the head: a verdict, or that it was skipped."""
    CLOSED = auto()
    """It is closed, and no check of it is left running."""


class PullState(BaseModel, validate_by_name=True, serialize_by_alias=True):
    """Read the fields freely, but change them only through the methods."""

    head: str = ""
    base_ref: str = ""
    """With `head`, the change that a job last worked on, whether or not it was reviewed."""
    open: bool = True
    title: str = ""
    author: str = ""
    draft: bool = False
    skip_reason: Message | None = None
    """Why the last job left the head alone, if it did."""
    settled: bool = False
    """See `stage`."""
    conclusion: Conclusion | None = None
    """The conclusion of its check, ignoring other pull requests with the same head."""
    unfinished: frozenset[str] = frozenset()
    """The commits whose check run may be in progress, or may need correcting."""
    under_way: str | None = None
    """The id of the delivery whose job is reviewing it."""

    own_pushes: dict[str, str | None] = {}
    """Each head that the author pushed, with the head before it. None for the head that they opened it with."""
    base_changed: bool = False
    """It was once retargeted, or its base branch was rewritten. Either can bring in anyone's commits."""

    last: StoredReview | None = None
    skipped: StoredReview | None = None
    """A review that read nothing, of the last change that was skipped without passing. A person can approve it."""
    published: Annotated[list[PublishedVerdict], Field(alias="shown")] = []
    fixes: dict[str, Fix] = {}

    dismissals: dict[str, Dismissal] = {}
    overrides: dict[str, Approval] = {}
    """Each `/review approve`, by the fingerprint of the change that it was given for."""
    human_approvals: Annotated[dict[int, Approval | None], Field(alias="endorsements")] = {}
    """People's approving reviews that are in force, by id. None for one that does not count."""
    language: str = "en"
    """The language when the config was last read, for messages that are posted without reading it again."""
    paused: bool = False
    paused_at: float = 0
    paused_by: str = ""
    """When it was last paused or resumed, and by whom."""

    # Questions

    @property
    def stage(self) -> Stage:
        if not self.head:
            return Stage.NEW
        if self.under_way is not None:
            return Stage.REVIEWING
        if not self.settled:
            return Stage.PENDING
        return Stage.SETTLED if self.open else Stage.CLOSED

    def is_settled_for(self, revision: PullRevision) -> bool:
        return self.stage is Stage.SETTLED and self.is_of(revision)

    def is_of(self, revision: PullRevision) -> bool:
        return self.open and (self.head, self.base_ref) == (revision.head, revision.base_ref)

    def depends_on(self, branch: str) -> bool:
        """Whether rewriting this branch can change what must be read."""
        return branch in (self.base_ref, self.last and self.last.default_branch)

    @property
    def current(self) -> StoredReview | None:
        """The last review, unless the pull request has changed since."""
        return self.last if self.last and self.is_of(self.last) and not self.last.outdated else None

    @property
    def current_skip(self) -> StoredReview | None:
        """`skipped`, unless the pull request has changed or a review has started since."""
        return self.skipped if self.skipped and self.is_of(self.skipped) and not self.skipped.outdated else None

    @property
    def decided(self) -> StoredReview | None:
        """The review whose verdict GitHub shows or, once the pull request is closed, showed last."""
        if self.stage is Stage.CLOSED:
            return next((each for each in (self.skipped, self.last) if each and each.is_of(self)), None)
        return self.current or self.current_skip if self.stage is Stage.SETTLED else None

    @property
    def status(self) -> PullStatus:
        if self.stage not in (Stage.SETTLED, Stage.CLOSED):
            return "reviewing" if self.stage is Stage.REVIEWING else "pending"
        decided = self.decided
        if decided and (decided is self.last or decided.review.verdict.outcome == "approve"):
            return decided.review.verdict.outcome
        return "skipped"

    @property
    def is_held(self) -> bool:
        """Whether its verdict waits for a review of what was left unread. Not if a person passed or stopped it."""
        if not self.current or self.paused or self.skip_reason:
            return False
        if self.draft and not self.current.config.auto_review.drafts:
            return False
        return self.status in ("hold", "request_changes") and bool(self.current.review.coverage.unreviewed)

    @property
    def findings(self) -> dict[str, tuple[Finding, FindingStatus]]:
        """Every finding so far, by id."""
        known: dict[str, tuple[Finding, FindingStatus]] = {
            key: (fix.finding, "fixed") for key, fix in self.fixes.items()
        }
        known |= {finding.id: (finding, "open") for finding in self.history.findings}
        return known | {key: (dismissal.finding, "dismissed") for key, dismissal in self.dismissals.items()}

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
        """Whether the author made every push from the opening to this head, in whatever order they arrived."""
        steps, commit = dict(self.own_pushes), head
        while commit in steps:
            if (before := steps.pop(commit)) is None:
                return not self.base_changed
            commit = before
        return False

    def verdict_seen(self, commit: str | None, at: float) -> PublishedVerdict | None:
        """Returns the verdict that a person could see at a given time, limited to one commit if that is known."""
        seen = (each for each in reversed(self.published) if each.at <= at and commit in (None, each.commit))
        return next(seen, None)

    def verdict_on(self, reviewed: StoredReview, at: float = 0) -> PublishedVerdict:
        """Returns what a person who approves this review would be approving."""
        facts = reviewed.review.facts
        scope = aggregate(facts, reviewed.config, self.history).scope
        return PublishedVerdict(commit=reviewed.head, fingerprint=facts.fingerprint, at=at, scope=scope)

    def with_local_finding(self, dismissal: Dismissal) -> Dismissal:
        """Points another pull request's dismissal at the matching finding here, whose id may differ."""
        theirs, ours = dismissal.finding, self.last.review.facts.findings if self.last else ()
        if theirs.id in self.dismissals or any(finding.id == theirs.id for finding in ours):
            return dismissal
        place = theirs.path, theirs.side, theirs.quote, theirs.occurrence
        matches = (f for f in ours if (f.path, f.side, f.quote, f.occurrence) == place and alike(f, theirs))
        return replace(dismissal, finding=next(matches, theirs))

    # Changes of stage

    def move_to(self, pull: Pull, *, head_is_shared: bool) -> None:
        """Follows the pull request to its present head, base and open state, and forgets the old conclusion.

        If other pull requests share the old head, the check there must be recomputed without this one.
        """
        if head_is_shared:
            self.unfinished |= {self.head}
        self.head, self.base_ref, self.open = pull.head, pull.base_ref, pull.open
        self.note_details(pull)
        self.settled, self.conclusion, self.skip_reason = False, None, None
        self._outdate_skip()

    def start_review(self, delivery: str) -> None:
        self.unfinished |= {self.head}
        self.under_way = delivery

    def set_skip_reason(self, reason: Message) -> None:
        self.skip_reason = reason

    def set_conclusion(self, conclusion: Conclusion) -> None:
        self.conclusion = conclusion

    def finish(self, *, settled: bool) -> None:
        """Records that no check is running. It is not `settled` if another job still has to review the change."""
        self.unfinished, self.under_way, self.settled = frozenset(), None, settled

    def mark_unpublished(self) -> None:
        """Records that the verdict may differ from the one on GitHub."""
        self.settled = False

    def note_base_change(self, head: str | None) -> None:
        """Records a new or rewritten base. A check run may have been put back in progress on `head`."""
        self.base_changed, self.settled = True, False
        self._outdate_skip()
        if head:
            self.unfinished |= {head}

    def _outdate_skip(self) -> None:
        if self.skipped:
            self.skipped.mark_outdated()

    # Pushes and reviews

    def note_details(self, pull: Pull) -> bool:
        """Records the title, the author and whether it is a draft. Returns whether any of them changed."""
        before = self.title, self.author, self.draft
        self.title, self.author, self.draft = now = mask(pull.title, PROSE), pull.author, pull.draft
        return now != before

    def note_opened_by_author(self, head: str) -> None:
        self.own_pushes[head] = None

    def note_push_by_author(self, head: str, before: str) -> None:
        self.own_pushes.setdefault(head, before)

    def set_language(self, language: str) -> None:
        self.language = language

    def add_review(self, reviewed: StoredReview) -> None:
        """Makes this the last review, and brings the fixes and dismissals up to date with it."""
        review = reviewed.review
        left_out_the_same = self.last and self.last.review.facts.on_default in ("", review.facts.on_default)
        if self.last and left_out_the_same and self.last.has_commits(reviewed.head, reviewed.merge_base):
            self._replace_fingerprint(self.last.review.facts.fingerprint, review.facts.fingerprint)
        fixes = self.fixes | {finding.id: Fix(finding=finding, commit=reviewed.head) for finding in review.fixed}
        present = {finding.id: finding for finding in review.facts.findings}
        self.fixes = dict([(key, fix) for key, fix in fixes.items() if key not in present][-MAX_FIXES:])
        reopened = {finding.id for finding in (*review.findings, *review.fixed)}
        self.dismissals = {  # each takes its finding's newest form, so that it survives later renames and edits
            key: replace(each, finding=replace(present.get(key, each.finding), same_as=each.finding.same_as))
            for key, each in self.dismissals.items()
            if not (each.proof and key in reopened)
        }
        self.last, self.skipped = reviewed, None

    def set_skipped(self, skipped: StoredReview) -> None:
        self.skipped = skipped

    def _replace_fingerprint(self, old: str, new: str) -> None:
        """Keeps approvals valid when an earlier release computed another fingerprint for the same commits."""
        if override := self.overrides.pop(old, None):
            self.overrides[new] = replace(override, fingerprint=new)
        self.human_approvals = {
            key: replace(each, fingerprint=new) if each and each.fingerprint == old else each
            for key, each in self.human_approvals.items()
        }
        self.published = [
            replace(each, fingerprint=new) if each.fingerprint == old else each for each in self.published
        ]

    def reconsider(self, reviewed: StoredReview) -> bool:
        """Applies people's decisions to the verdict of `last` or `skipped`. Returns whether that changed it."""
        before = reviewed.review
        reviewed.review = reconsider(before, reviewed.config, self.history)
        return reviewed.review != before

    def add_published(self, verdict: PublishedVerdict) -> None:
        """Records when a verdict first appeared on GitHub."""
        if not self.published or replace(self.published[-1], at=verdict.at) != verdict:
            self.published = [*self.published, verdict][-MAX_VERDICTS:]

    def add_fix(self, finding: Finding, commit: str) -> None:
        self.fixes[finding.id] = Fix(finding=finding, commit=commit)

    # People's decisions

    def add_dismissals(self, dismissals: Iterable[Dismissal]) -> None:
        """Keeps a finding's first dismissal, unless that one awaits confirmation and the new one confirms it."""
        for dismissal in dismissals:
            first = self.dismissals.setdefault(dismissal.finding.id, dismissal)
            if first.needs_person and not dismissal.needs_person:
                self.dismissals[dismissal.finding.id] = dismissal

    def add_override(self, seen: PublishedVerdict, *, by: str, reason: str, at: float) -> None:
        """Records a `/review approve`. The first for a change is kept, unless a later one has more to override."""
        first = self.overrides.get(seen.fingerprint)
        if first is None or (first.scope != seen.scope and (first.at or 0) <= at):
            self.overrides[seen.fingerprint] = replace(seen.approval(by), override=True, reason=reason, at=at)

    def set_human_approvals(self, approvals: dict[int, Approval | None]) -> None:
        self.human_approvals = approvals

    def set_paused(self, paused: bool, at: float, by: str = "") -> bool:
        """Pauses or resumes reviews. Returns False, and changes nothing, if a later command has already arrived."""
        if at < self.paused_at:
            return False
        self.paused, self.paused_at, self.paused_by = paused, at, by
        if self.current:
            self.skip_reason = None
        return True
