"""Makes a pull request show its last review: one review, the comments' marks, one summary.

Every write follows from what GitHub showed a moment ago, so after any failure the whole can simply be done again.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from agents.types.finding import Finding
from agents.types.history import Dismissal
from agents.types.message import Text, text
from bot.github import Conversation, PostedReview, Repo
from bot.pulls.publish.posted import FindingThread, Posted, ReviewMark, SummaryMark, summary_mark
from bot.pulls.publish.review_action import (
    Stance,
    changed_threads,
    is_news,
    outdated,
    stance_of,
    untold,
    would_lift_anothers_block,
)
from bot.render.comment import finding_comment, mark_dismissed, mark_fixed
from bot.render.findings import Round
from bot.render.links import Links
from bot.render.marks import marked, read_mark, unmarked
from bot.render.summary import summary, with_warning
from bot.render.translator import Voice
from bot.render.verdict import review_body
from bot.store.pull_state import Fix, Overtaken, Record, Reviewed
from bot.types import GitHubError, InlineComment, NotFound, NotPermitted, Refused, ReviewEvent

State = Dismissal | Fix | Finding

FOR_GOOD = (Refused, NotPermitted, NotFound)
"""Another try would end the same way, so the author is told and the rest goes out."""
VERDICT_REFUSED = re.compile(r"approv|request changes|own pull request", re.IGNORECASE)
CROWDED = 20
REFUSALS = 3
"""Of a review, for no reason that can be told, before its verdict is given up."""


def last_look(repo: Repo, number: int, reviewed: Reviewed) -> Conversation:
    """No verdict is posted for a commit that is no longer the head."""
    conversation = repo.conversation(number)
    if not (conversation.open and reviewed.is_of(conversation)):
        raise Overtaken
    return conversation


def withdraw(repo: Repo, number: int, review: PostedReview, why: Text, language: str) -> list[Text]:
    """Returns what the author should know if GitHub will not have it, as a protected branch may not."""
    try:
        repo.dismiss_review(number, review.id, Voice(language).say(why))
    except FOR_GOOD as error:
        return [text("An earlier review no longer holds, but a maintainer must dismiss it. {error}", error=str(error))]
    return []


def warn_in_summary(repo: Repo, posted: Posted, warning: Text, language: str) -> None:
    """Keeps an old verdict from passing for the head's. An edit would vouch for a mark that someone else changed."""
    earlier = posted.summary
    if earlier and not earlier.tampered and (mark := read_mark(earlier.body, SummaryMark)):
        body = marked(with_warning(unmarked(earlier.body), warning, language), mark)
        if body != earlier.body:
            with suppress(*FOR_GOOD):
                repo.edit_comment(earlier.id, body)


@dataclass
class Publisher:
    repo: Repo
    number: int
    record: Record
    reviewed: Reviewed
    posted: Posted
    checkpoint: Callable[[], None] = lambda: None
    remarks: list[Text] = field(default_factory=list)
    retrying: bool = False
    """Several tries have failed. A server can time out on a crowded review every time, so none is sent."""
    listening: bool = True
    """Whether anything will hear a command."""
    _placed: set[str] = field(default_factory=set)

    @property
    def links(self) -> Links:
        reviewed, threads = self.reviewed, {key: thread.comment.url for key, thread in self.posted.threads.items()}
        base = reviewed.merge_base or reviewed.base_ref
        return Links(reviewed.repository_url, reviewed.head, base, threads, reviewed.learnings)

    @property
    def round(self) -> Round:
        return Round(
            new=self.reviewed.new,
            inline=frozenset({*self.posted.threads, *self._placed}),
            fixed=tuple(fix.finding for fix in self.record.fixes.values()),
            dismissed=tuple(self.record.dismissals.values()),
            retry_in=self.reviewed.retry_in,
            remarks=tuple(self.remarks),
            listening=self.listening,
        )

    @property
    def _language(self) -> str:
        return self.reviewed.review.language

    def publish(self) -> None:
        stance, findings = stance_of(self.reviewed, self.record), untold(self.reviewed, self.posted)
        if would_lift_anothers_block(stance, self.posted):
            stance = Stance("COMMENT", stance.outcome)
            self.remarks.append(
                text(
                    "This verdict is only a comment, so that it does not lift this account's other request for changes."
                )
            )
        event: ReviewEvent = "COMMENT"
        if findings or is_news(stance, self.reviewed.head, self.posted):
            event = self._post_review(stance, findings)
        if event == "COMMENT" and (earlier := outdated(stance, self.posted)):
            self.checkpoint()
            why = text("The review of commit {commit} has another verdict.", commit=self.reviewed.head[:7])
            self.remarks += withdraw(self.repo, self.number, earlier, why, self._language)
        changed = list(changed_threads(self.record, self.posted))
        for start in range(0, len(changed), CROWDED):
            self._restate(changed[start : start + CROWDED])
        try:
            self._post_summary()
        except FOR_GOOD as error:
            self.remarks.append(text("The summary could not be posted. {error}", error=str(error)))

    def _post_review(self, stance: Stance, findings: Sequence[Finding]) -> ReviewEvent:
        """Returns the event that GitHub took. It does not say what it disliked, so each refusal gives up a little."""
        event, unplaced, refusals, posted = stance.event, list[str](), 0, self.posted
        explained = not findings and posted.has_explained_refusal_of(str(stance))
        if self.retrying and len(findings) > CROWDED:
            findings, unplaced = (), self._place_singly(findings)
        while True:
            mark = ReviewMark(stance=str(stance), refused=event != stance.event, unplaced=tuple(unplaced))
            if mark.refused and explained:
                return event
            self._clear(posted.pending)
            try:
                self._send_review(event, mark, findings)
                return event
            except FOR_GOOD as error:
                posted = Posted.read(last_look(self.repo, self.number, self.reviewed))  # a force-push is refused too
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
            with suppress(*FOR_GOOD):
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
            with suppress(*FOR_GOOD):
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
        with suppress(GitHubError) if self.retrying else suppress(*FOR_GOOD):
            self.repo.set_resolved(
                {each.id: now for each, now in settled if each.resolved != now and (each.resolved or each.can_resolve)}
            )
        bodies, edited = {posted.thread.opener: self._restated(posted, state) for posted, state in changed}, set()
        if len(bodies) > 1 and not self.retrying:
            with suppress(*FOR_GOOD):
                edited = self.repo.edit_openers(bodies)
        for posted, _ in changed:
            if posted.thread.opener not in edited:
                self.checkpoint()
                with suppress(*FOR_GOOD):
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
        round, earlier = self.round, self.posted.summary
        body = summary(self.reviewed.review, self.reviewed.config, self.links, round)
        body = marked(body, summary_mark(self.record, round.inline))
        if earlier and earlier.body == body:
            return
        self.checkpoint()
        if earlier:
            with suppress(NotFound):  # deleted since the last look
                self.repo.edit_comment(earlier.id, body)
                return
        self.repo.comment(self.number, body)
