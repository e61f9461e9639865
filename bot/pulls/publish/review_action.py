"""What to post, and what to take back, so that GitHub shows a review's verdict and nobody is told twice. Pure."""

from collections.abc import Iterator
from dataclasses import dataclass

from agents.types.finding import Finding
from agents.types.history import Dismissal
from agents.types.review import Conclusion, Review
from agents.verdict import inline_findings
from bot.github import PostedReview
from bot.pulls.publish.posted import FindingThread, Posted
from bot.store.pull_state import Fix, PullState, StoredReview
from bot.types import ReviewEvent
from config.repo import Mode

STATES = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED"}


@dataclass(frozen=True)
class ReviewAction:
    event: ReviewEvent
    outcome: str

    def __str__(self) -> str:
        return f"{self.event} {self.outcome}"


def review_action(reviewed: StoredReview, state: PullState) -> ReviewAction:
    verdict, mode = reviewed.review.verdict, reviewed.config.verdict.mode
    if verdict.passed_by and reviewed.review.facts.fingerprint not in state.overrides:
        return ReviewAction("COMMENT", "hold")  # The bot's approval beside theirs would count one person as two.
    if verdict.outcome == "approve":
        return ReviewAction(
            "APPROVE" if mode == "approve" else "COMMENT", "override" if verdict.passed_by else "approve"
        )
    blocks = verdict.outcome == "request_changes" and mode != "advise"
    return ReviewAction("REQUEST_CHANGES" if blocks else "COMMENT", verdict.outcome)


def conclusion_of(review: Review, mode: Mode) -> Conclusion:
    return "neutral" if mode == "advise" else review.verdict.conclusion


def unposted_findings(reviewed: StoredReview, posted: Posted) -> list[Finding]:
    told = posted.told
    return [finding for finding in inline_findings(reviewed.review.findings, reviewed.config) if finding.id not in told]


def needs_new_review(action: ReviewAction, head: str, posted: Posted) -> bool:
    """Only an approval is renewed. A request for changes stands, and if a person dismissed it, that stands.

    A verdict that GitHub refused is offered again, since what it objected to may have been put right.
    """
    if not posted.reviews or posted.reviews[-1].action != str(action) or posted.reviews[-1].refused:
        return True
    if action.event == "REQUEST_CHANGES" and posted.foreign and posted.foreign.by_bot:
        return posted.foreign.state == "APPROVED"  # another workflow's approval has lifted our request
    approved = posted.standing and (posted.standing.state, posted.standing.commit) == ("APPROVED", head)
    return action.event == "APPROVE" and not approved


def would_lift_anothers_block(action: ReviewAction, posted: Posted) -> bool:
    """GitHub counts only an account's last verdict, so ours would replace a request for changes that is not ours."""
    return action.event != "COMMENT" and posted.foreign is not None and posted.foreign.state == "CHANGES_REQUESTED"


def outdated(action: ReviewAction, posted: Posted) -> PostedReview | None:
    """An earlier approval or request for changes that a mere comment would leave in force."""
    return posted.standing if posted.standing and posted.standing.state != STATES.get(action.event) else None


def changed_threads(state: PullState, posted: Posted) -> Iterator[tuple[FindingThread, Dismissal | Fix | Finding]]:
    """Each comment that no longer tells its finding's state, with that state. An open finding is its own state."""
    opened = {finding.id: finding for finding in state.history.findings}
    for key, thread in posted.threads.items():
        statuses = {"dismissed": state.dismissals.get(key), "fixed": state.fixes.get(key), "open": opened.get(key)}
        name = next((name for name, status in statuses.items() if status), None)
        confirmed = thread.mark.needs_person and key in state.dismissals and not state.dismissals[key].needs_person
        regraded = name == "open" and opened[key].severity != thread.mark.finding.severity
        if name and (name != thread.mark.state or confirmed or regraded) and (status := statuses[name]):
            yield thread, status
