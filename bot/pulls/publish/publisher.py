"""Posts a review: its verdict and inline comments, updates to earlier comments, and the summary.

Each write is based on what GitHub showed a moment ago, so after any failure everything can safely be done again.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from agents.types.finding import Finding
from agents.types.history import Dismissal
from agents.types.message import Message, text
from agents.types.replace import replace
from agents.verdict.findings import inline_findings
from bot.github import Conversation, PostedReview, Repo
from bot.pulls.authors import has_pushed_code
from bot.pulls.publish.posted import (
    ApprovalExplainedMark,
    FindingThread,
    Posted,
    PusherExplainedMark,
    ReviewMark,
    SummaryMark,
    summary_mark,
)
from bot.render.comment import finding_comment, mark_dismissed, mark_fixed
from bot.render.markdown import Links, MarkdownTranslator
from bot.render.marks import CommentMark, marked, read_mark, unmarked
from bot.render.summary import (
    ReviewProgress,
    approval_explained,
    how_to_go_on,
    is_stopped_by_findings,
    pusher_explained,
    review_body,
    summary,
    with_warning,
)
from bot.store.pull_state import Fix, PullChanged, PullState, StoredReview
from bot.types import PERMANENT_ERRORS, GitHubError, InlineComment, NotFound, ReviewEvent

FindingState = Dismissal | Fix | Finding
"""Dismissed, fixed, or still open."""

VERDICT_REFUSED = re.compile(r"approv|request changes|own pull request", re.IGNORECASE)
MAX_COMMENTS_PER_CALL = 20
MAX_REFUSALS = 3
"""How often GitHub may refuse a review without a clear reason before its verdict is dropped."""


REVIEW_STATES = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED"}


@dataclass(frozen=True)
class ReviewAction:
    """The kind of GitHub review to post, and the outcome that it stands for. Its string is stored in marks."""

    event: ReviewEvent
    outcome: str

    def __str__(self) -> str:
        return f"{self.event} {self.outcome}"


def fetch_if_unchanged(repo: Repo, number: int, reviewed: StoredReview) -> Conversation:
    """Fetches the conversation. Raises `PullChanged` if the review is no longer of the open pull request."""
    conversation = repo.conversation(number)
    if not (conversation.open and reviewed.is_of(conversation)):
        raise PullChanged
    return conversation


def dismiss_review(repo: Repo, number: int, review: PostedReview, why: Message, language: str) -> list[Message]:
    """Dismisses an earlier review. Returns a remark for the author if GitHub refuses, as on a protected branch."""
    try:
        repo.dismiss_review(number, review.id, MarkdownTranslator(language).say(why))
    except PERMANENT_ERRORS as error:
        return [text("An earlier review no longer holds, but a maintainer must dismiss it. {error}", error=str(error))]
    return []


def warn_in_summary(repo: Repo, posted: Posted, warning: Message, language: str) -> None:
    """Adds a warning to the summary, so that its verdict is not taken for the head's.

    A summary that someone else has edited is left alone: editing it again would make its mark look trustworthy.
    """
    earlier = posted.summary
    if earlier and not earlier.tampered and (mark := read_mark(earlier.body, SummaryMark)):
        body = marked(with_warning(unmarked(earlier.body), warning, language), mark)
        if body != earlier.body:
            with suppress(*PERMANENT_ERRORS):
                repo.edit_comment(earlier.id, body)


def explain_approval(
    repo: Repo, number: int, state: PullState, reviewed: StoredReview, conversation: Conversation
) -> None:
    """Says why an approving review has left the check failing. Each reason is given once for a pull request."""
    review, approvals = reviewed.review, state.human_approvals
    mark: CommentMark
    if is_stopped_by_findings(review, reviewed.config):
        mark, explain = ApprovalExplainedMark(), approval_explained
        people = (each.by for each in approvals.values() if each and each.fingerprint == review.facts.fingerprint)
    elif review.verdict.conclusion == "action_required" and reviewed.config.verdict.can_fail:
        mark, explain = PusherExplainedMark(), pusher_explained
        refused = (each.author for each in conversation.reviews if each.id in approvals and not approvals[each.id])
        people = (login for login in refused if has_pushed_code(repo, number, login))
    else:
        return
    is_explained = any(each.mine and read_mark(each.body, type(mark)) for each in conversation.comments)
    if not is_explained and (person := next(people, None)):
        with suppress(*PERMANENT_ERRORS):
            repo.comment(number, marked(explain(review, person), mark))


@dataclass
class Publisher:
    """Posts one review, leaving out whatever `posted` shows to be there already."""

    repo: Repo
    number: int
    state: PullState
    reviewed: StoredReview
    posted: Posted
    checkpoint: Callable[[], None] = lambda: None
    remarks: list[Message] = field(default_factory=list)
    """What went wrong while publishing, for the author to read."""
    retrying: bool = False
    """The job has been put off at least twice. A large request may be what times out, so those are now avoided."""
    has_service: bool = True
    """Whether a service is running, which has a database and answers commands."""
    _placed: set[str] = field(default_factory=set)

    @property
    def links(self) -> Links:
        reviewed, threads = self.reviewed, {key: thread.comment.url for key, thread in self.posted.threads.items()}
        base = reviewed.merge_base or reviewed.base_ref
        return Links(reviewed.repository_url, reviewed.head, base, threads, reviewed.conventions)

    @property
    def progress(self) -> ReviewProgress:
        return ReviewProgress(
            new=self.reviewed.new,
            inline=frozenset({*self.posted.threads, *self._placed}),
            fixed=tuple(fix.finding for fix in self.state.fixes.values()),
            dismissed=tuple(self.state.dismissals.values()),
            retry_in=self.reviewed.retry_in,
            remarks=tuple(self.remarks),
            has_service=self.has_service,
        )

    @property
    def _language(self) -> str:
        return self.reviewed.review.language

    def publish(self) -> None:
        if self.reviewed.config.verdict.mode == "silent":
            return
        action, findings = _review_action(self.reviewed), _unposted_findings(self.reviewed, self.posted)
        if _would_lift_anothers_block(action, self.posted):
            action = ReviewAction("COMMENT", action.outcome)
            self.remarks.append(
                text(
                    "This verdict is only a comment, so that it does not lift this account's other request for changes."
                )
            )
        event: ReviewEvent = "COMMENT"
        if findings or _needs_new_review(action, self.reviewed.head, self.posted) or self._must_record_verdict():
            event = self._post_review(action, findings)
        if event == "COMMENT" and (earlier := _outdated_review(action, self.posted)):
            self.checkpoint()
            why = text("The review of commit {commit} has another verdict.", commit=self.reviewed.head[:7])
            self.remarks += dismiss_review(self.repo, self.number, earlier, why, self._language)
        changed = list(_changed_threads(self.state, self.posted))
        for start in range(0, len(changed), MAX_COMMENTS_PER_CALL):
            self._update_comments(changed[start : start + MAX_COMMENTS_PER_CALL])
        try:
            self._post_summary()
        except PERMANENT_ERRORS as error:
            self.remarks.append(text("The summary could not be posted. {error}", error=str(error)))

    def _must_record_verdict(self) -> bool:
        """Whether a run with no database must post a review, so that a later one knows what a person approved."""
        if self.has_service:
            return False
        review, now, recorded = self.reviewed.review, self.state.verdict_on(self.reviewed), self.state.published
        if review.verdict.conclusion not in ("failure", "action_required"):
            approved = any(each and each.fingerprint == now.fingerprint for each in self.state.human_approvals.values())
            return bool(review.verdict.passed_by) and approved and all(each.commit != now.commit for each in recorded)
        if not recorded or recorded[-1].scope != now.scope:
            return True
        is_about_the_whole = not now.scope or review.facts.from_fork or review.facts.held_paths is None
        return bool(is_about_the_whole or review.facts.reverts) and recorded[-1].fingerprint != now.fingerprint

    def _post_review(self, action: ReviewAction, findings: Sequence[Finding]) -> ReviewEvent:
        """Posts the review, and returns the event that GitHub accepted.

        GitHub does not say which part it refused, so each refusal drops one: the inline comments, or the verdict.
        """
        event, unplaced, refusals, posted = action.event, list[str](), 0, self.posted
        explained = not findings and posted.has_explained_refusal_of(str(action)) and not self._must_record_verdict()
        if self.retrying and len(findings) > MAX_COMMENTS_PER_CALL:
            findings, unplaced = (), self._post_one_by_one(findings)
        while True:
            mark = ReviewMark(action=str(action), refused=event != action.event, unplaced=tuple(unplaced))
            if mark.refused and explained:
                return event
            self._delete_pending(posted.pending)
            try:
                self._send_review(event, mark, findings)
                return event
            except PERMANENT_ERRORS as error:
                # A force-push also causes a refusal.
                posted = Posted.read(fetch_if_unchanged(self.repo, self.number, self.reviewed))
                refusals += 1
                if event != "COMMENT" and (refusals >= MAX_REFUSALS or VERDICT_REFUSED.search(str(error))):
                    event = "COMMENT"
                    self.remarks.append(text("GitHub took this verdict only as a comment. {error}", error=str(error)))
                elif findings:
                    findings, unplaced = (), self._post_one_by_one(findings)
                elif refusals >= MAX_REFUSALS:
                    self.remarks.append(text("The review could not be posted. {error}", error=str(error)))
                    return "COMMENT"

    def _delete_pending(self, pending: Sequence[PostedReview]) -> None:
        """Deletes leftover draft reviews. GitHub accepts no new review while one exists."""
        for review in pending:
            self.checkpoint()
            with suppress(*PERMANENT_ERRORS):
                self.repo.delete_pending_review(self.number, review.id)

    def _send_review(self, event: ReviewEvent, mark: ReviewMark, findings: Sequence[Finding]) -> None:
        if not self.has_service:
            verdict = self.state.verdict_on(self.reviewed)
            mark = replace(mark, fingerprint=verdict.fingerprint, scope=verdict.scope)
        body = marked(review_body(self.reviewed.review, self.reviewed.config, self.remarks), mark)
        comments = [self._comment(finding) for finding in findings]
        self.checkpoint()
        self.repo.create_review(self.number, self.reviewed.head, event, body, comments)
        self._placed |= {finding.id for finding in findings}

    def _post_one_by_one(self, findings: Sequence[Finding]) -> list[str]:
        """Posts comments separately, since one bad comment fails a whole review. Returns the ids still refused."""
        for finding in findings:
            self.checkpoint()
            with suppress(*PERMANENT_ERRORS):
                self.repo.comment_inline(self.number, self.reviewed.head, self._comment(finding))
                self._placed.add(finding.id)
        if unplaced := [finding.id for finding in findings if finding.id not in self._placed]:
            self.remarks.append(text("GitHub would not put every finding on its lines. The summary has them all."))
        return unplaced

    def _comment(self, finding: Finding) -> InlineComment:
        return InlineComment(finding.path, finding.line, finding.end_line, finding.side, self._body(finding))

    def _body(self, finding: Finding) -> str:
        advice = how_to_go_on(finding, self.reviewed.review, self.reviewed.config)
        return finding_comment(finding, self._language, self.links, advice)

    def _update_comments(self, changed: Sequence[tuple[FindingThread, FindingState]]) -> None:
        """Resolves or reopens threads, then edits their first comments.

        The marks change last. So each thread is resolved once, and stays open if a person reopens it.
        """
        settled = [(posted.thread, not isinstance(status, Finding)) for posted, status in changed]
        self.checkpoint()
        # Resolving needs the permission to write contents, and must not delay the verdict.
        with suppress(GitHubError) if self.retrying else suppress(*PERMANENT_ERRORS):
            self.repo.set_resolved(
                {each.id: now for each, now in settled if each.resolved != now and (each.resolved or each.can_resolve)}
            )
        bodies, edited = (
            {posted.thread.first_node_id: self._updated_body(posted, status) for posted, status in changed},
            set(),
        )
        if len(bodies) > 1 and not self.retrying:
            with suppress(*PERMANENT_ERRORS):
                edited = self.repo.edit_first_comments(bodies)
        for posted, _ in changed:
            if posted.thread.first_node_id not in edited:
                self.checkpoint()
                with suppress(*PERMANENT_ERRORS):
                    self.repo.edit_comment(posted.comment.id, bodies[posted.thread.first_node_id], inline=True)

    def _updated_body(self, posted: FindingThread, status: FindingState) -> str:
        match status:
            case Dismissal():
                return mark_dismissed(posted.comment.body, status, self._language)
            case Fix():
                return mark_fixed(posted.comment.body, status.commit, self._language)
            case Finding():  # reopened or regraded; the comment may be on old lines, so it suggests nothing
                return self._body(replace(status, suggestion=None))

    def _post_summary(self) -> None:
        progress, earlier = self.progress, self.posted.summary
        body = summary(self.reviewed.review, self.reviewed.config, self.links, progress)
        body = marked(body, summary_mark(self.state, progress.inline))
        if earlier and earlier.body == body:
            return
        self.checkpoint()
        if earlier:
            with suppress(NotFound):  # someone has just deleted it
                self.repo.edit_comment(earlier.id, body)
                return
        self.repo.comment(self.number, body)


def _review_action(reviewed: StoredReview) -> ReviewAction:
    verdict, mode = reviewed.review.verdict, reviewed.config.verdict.mode
    if verdict.passed_by and not verdict.overridden:
        return ReviewAction("COMMENT", "hold")  # The bot's approval beside theirs would count one person as two.
    if verdict.outcome == "approve":
        return ReviewAction(
            "APPROVE" if mode == "approve" else "COMMENT", "override" if verdict.passed_by else "approve"
        )
    blocks = verdict.outcome == "request_changes" and reviewed.config.verdict.can_fail
    return ReviewAction("REQUEST_CHANGES" if blocks else "COMMENT", verdict.outcome)


def _unposted_findings(reviewed: StoredReview, posted: Posted) -> list[Finding]:
    posted_ids = posted.finding_ids
    inline = inline_findings(reviewed.review.findings, reviewed.config)
    return [finding for finding in inline if finding.id not in posted_ids]


def _needs_new_review(action: ReviewAction, head: str, posted: Posted) -> bool:
    """Whether to post a review even though there are no new comments.

    An approval is renewed for each head. A request for changes is not, even if a person has dismissed it. A verdict
    that GitHub refused is tried again, because the cause may have been fixed.
    """
    if not posted.reviews or posted.reviews[-1].action != str(action) or posted.reviews[-1].refused:
        return True
    if action.event == "REQUEST_CHANGES" and posted.foreign and posted.foreign.by_bot:
        return posted.foreign.state == "APPROVED"  # another workflow's approval has lifted our request
    approved = posted.standing and (posted.standing.state, posted.standing.commit) == ("APPROVED", head)
    return action.event == "APPROVE" and not approved


def _would_lift_anothers_block(action: ReviewAction, posted: Posted) -> bool:
    """Whether this verdict would replace someone else's request for changes from the same account."""
    return action.event != "COMMENT" and posted.foreign is not None and posted.foreign.state == "CHANGES_REQUESTED"


def _outdated_review(action: ReviewAction, posted: Posted) -> PostedReview | None:
    """Returns an earlier approval or request for changes that a plain comment would wrongly leave in force."""
    return posted.standing if posted.standing and posted.standing.state != REVIEW_STATES.get(action.event) else None


def _changed_threads(state: PullState, posted: Posted) -> Iterator[tuple[FindingThread, FindingState]]:
    """Yields each thread whose comment shows an outdated status, with the present status."""
    opened = {finding.id: finding for finding in state.history.findings}
    for key, thread in posted.threads.items():
        statuses = {"dismissed": state.dismissals.get(key), "fixed": state.fixes.get(key), "open": opened.get(key)}
        name = next((name for name, status in statuses.items() if status), None)
        confirmed = thread.mark.needs_person and key in state.dismissals and not state.dismissals[key].needs_person
        regraded = name == "open" and opened[key].weight != thread.mark.finding.weight
        if name and (name != thread.mark.state or confirmed or regraded) and (status := statuses[name]):
            yield thread, status
