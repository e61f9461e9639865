"""Makes a pull request show its last review: one review, the comments' marks, one summary.

Every write follows from what GitHub showed a moment ago, so after any failure the whole can simply be done again.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from agents.types.finding import Finding
from agents.types.history import Dismissal
from agents.types.message import Message, text
from agents.verdict import inline_findings
from bot.github import Conversation, PostedReview, Repo
from bot.pulls.publish.posted import FindingThread, Posted, ReviewMark, SummaryMark, summary_mark
from bot.render.comment import finding_comment, mark_dismissed, mark_fixed
from bot.render.markdown import Links, MarkdownTranslator
from bot.render.marks import marked, read_mark, unmarked
from bot.render.summary import ReviewProgress, review_body, summary, with_warning
from bot.store.pull_state import Fix, PullChanged, PullState, StoredReview
from bot.types import GitHubError, InlineComment, NotFound, NotPermitted, Refused, ReviewEvent

State = Dismissal | Fix | Finding

PERMANENT_ERRORS = (Refused, NotPermitted, NotFound)
"""Another try would end the same way, so the author is told and the rest goes out."""
VERDICT_REFUSED = re.compile(r"approv|request changes|own pull request", re.IGNORECASE)
CROWDED = 20
REFUSALS = 3
"""Of a review, for no reason that can be told, before its verdict is given up."""


STATES = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED"}


@dataclass(frozen=True)
class ReviewAction:
    event: ReviewEvent
    outcome: str

    def __str__(self) -> str:
        return f"{self.event} {self.outcome}"


def fetch_if_unchanged(repo: Repo, number: int, reviewed: StoredReview) -> Conversation:
    """No verdict is posted for a commit that is no longer the head."""
    conversation = repo.conversation(number)
    if not (conversation.open and reviewed.is_of(conversation)):
        raise PullChanged
    return conversation


def dismiss_review(repo: Repo, number: int, review: PostedReview, why: Message, language: str) -> list[Message]:
    """Returns what the author should know if GitHub will not have it, as a protected branch may not."""
    try:
        repo.dismiss_review(number, review.id, MarkdownTranslator(language).say(why))
    except PERMANENT_ERRORS as error:
        return [text("An earlier review no longer holds, but a maintainer must dismiss it. {error}", error=str(error))]
    return []


def warn_in_summary(repo: Repo, posted: Posted, warning: Message, language: str) -> None:
    """Keeps an old verdict from passing for the head's. An edit would vouch for a mark that someone else changed."""
    earlier = posted.summary
    if earlier and not earlier.tampered and (mark := read_mark(earlier.body, SummaryMark)):
        body = marked(with_warning(unmarked(earlier.body), warning, language), mark)
        if body != earlier.body:
            with suppress(*PERMANENT_ERRORS):
                repo.edit_comment(earlier.id, body)


@dataclass
class Publisher:
    repo: Repo
    number: int
    state: PullState
    reviewed: StoredReview
    posted: Posted
    checkpoint: Callable[[], None] = lambda: None
    remarks: list[Message] = field(default_factory=list)
    retrying: bool = False
    """Several tries have failed. A server can time out on a crowded review every time, so none is sent."""
    listening: bool = True
    """Whether anything will hear a command."""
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
            listening=self.listening,
        )

    @property
    def _language(self) -> str:
        return self.reviewed.review.language

    def publish(self) -> None:
        action, findings = review_action(self.reviewed, self.state), unposted_findings(self.reviewed, self.posted)
        if would_lift_anothers_block(action, self.posted):
            action = ReviewAction("COMMENT", action.outcome)
            self.remarks.append(
                text(
                    "This verdict is only a comment, so that it does not lift this account's other request for changes."
                )
            )
        event: ReviewEvent = "COMMENT"
        if findings or needs_new_review(action, self.reviewed.head, self.posted):
            event = self._post_review(action, findings)
        if event == "COMMENT" and (earlier := outdated(action, self.posted)):
            self.checkpoint()
            why = text("The review of commit {commit} has another verdict.", commit=self.reviewed.head[:7])
            self.remarks += dismiss_review(self.repo, self.number, earlier, why, self._language)
        changed = list(changed_threads(self.state, self.posted))
        for start in range(0, len(changed), CROWDED):
            self._restate(changed[start : start + CROWDED])
        try:
            self._post_summary()
        except PERMANENT_ERRORS as error:
            self.remarks.append(text("The summary could not be posted. {error}", error=str(error)))

    def _post_review(self, action: ReviewAction, findings: Sequence[Finding]) -> ReviewEvent:
        """Returns the event that GitHub took. It does not say what it disliked, so each refusal gives up a little."""
        event, unplaced, refusals, posted = action.event, list[str](), 0, self.posted
        explained = not findings and posted.has_explained_refusal_of(str(action))
        if self.retrying and len(findings) > CROWDED:
            findings, unplaced = (), self._place_singly(findings)
        while True:
            mark = ReviewMark(action=str(action), refused=event != action.event, unplaced=tuple(unplaced))
            if mark.refused and explained:
                return event
            self._clear(posted.pending)
            try:
                self._send_review(event, mark, findings)
                return event
            except PERMANENT_ERRORS as error:
                posted = Posted.read(
                    fetch_if_unchanged(self.repo, self.number, self.reviewed)
                )  # a force-push is refused too
                refusals += 1
                if event != "COMMENT" and (refusals >= REFUSALS or VERDICT_REFUSED.search(str(error))):
                    event = "COMMENT"
                    self.remarks.append(text("GitHub took this verdict only as a comment. {error}", error=str(error)))
                elif findings:
                    findings, unplaced = (), self._place_singly(findings)
                elif refusals >= REFUSALS:
                    self.remarks.append(text("The review could not be posted. {error}", error=str(error)))
                    return "COMMENT"

    def _clear(self, pending: Sequence[PostedReview]) -> None:
        """While a draft review is left over, GitHub takes no other."""
        for review in pending:
            self.checkpoint()
            with suppress(*PERMANENT_ERRORS):
                self.repo.delete_pending_review(self.number, review.id)

    def _send_review(self, event: ReviewEvent, mark: ReviewMark, findings: Sequence[Finding]) -> None:
        body = marked(review_body(self.reviewed.review, self.reviewed.config, self.remarks), mark)
        comments = [self._comment(finding) for finding in findings]
        self.checkpoint()
        self.repo.create_review(self.number, self.reviewed.head, event, body, comments)
        self._placed |= {finding.id for finding in findings}

    def _place_singly(self, findings: Sequence[Finding]) -> list[str]:
        """One bad comment sinks a review. Returns the findings that GitHub refuses even alone."""
        for finding in findings:
            self.checkpoint()
            with suppress(*PERMANENT_ERRORS):
                self.repo.comment_inline(self.number, self.reviewed.head, self._comment(finding))
                self._placed.add(finding.id)
        if unplaced := [finding.id for finding in findings if finding.id not in self._placed]:
            self.remarks.append(text("GitHub would not put every finding on its lines. The summary has them all."))
        return unplaced

    def _comment(self, finding: Finding) -> InlineComment:
        body = finding_comment(finding, self._language, self.links)
        return InlineComment(finding.path, finding.line, finding.end_line, finding.side, body)

    def _restate(self, changed: Sequence[tuple[FindingThread, State]]) -> None:
        """The marks change last, so a thread is resolved once, and a person who reopens it is not overruled."""
        settled = [(posted.thread, not isinstance(state, Finding)) for posted, state in changed]
        self.checkpoint()
        # It takes the permission to write contents, and is not worth keeping a verdict waiting for.
        with suppress(GitHubError) if self.retrying else suppress(*PERMANENT_ERRORS):
            self.repo.set_resolved(
                {each.id: now for each, now in settled if each.resolved != now and (each.resolved or each.can_resolve)}
            )
        bodies, edited = {posted.thread.opener: self._restated(posted, state) for posted, state in changed}, set()
        if len(bodies) > 1 and not self.retrying:
            with suppress(*PERMANENT_ERRORS):
                edited = self.repo.edit_openers(bodies)
        for posted, _ in changed:
            if posted.thread.opener not in edited:
                self.checkpoint()
                with suppress(*PERMANENT_ERRORS):
                    self.repo.edit_comment(posted.comment.id, bodies[posted.thread.opener], inline=True)

    def _restated(self, posted: FindingThread, state: State) -> str:
        match state:
            case Dismissal():
                return mark_dismissed(posted.comment.body, state, self._language)
            case Fix():
                return mark_fixed(posted.comment.body, state.commit, self._language)
            case Finding():  # it is back or regraded; the comment may be on old lines, so nothing is suggested
                return finding_comment(state.model_copy(update={"suggestion": None}), self._language, self.links)

    def _post_summary(self) -> None:
        progress, earlier = self.progress, self.posted.summary
        body = summary(self.reviewed.review, self.reviewed.config, self.links, progress)
        body = marked(body, summary_mark(self.state, progress.inline))
        if earlier and earlier.body == body:
            return
        self.checkpoint()
        if earlier:
            with suppress(NotFound):  # deleted since the last look
                self.repo.edit_comment(earlier.id, body)
                return
        self.repo.comment(self.number, body)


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
