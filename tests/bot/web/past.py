"""Stores past reviews and findings for the dashboard to show."""

import time

from agents.types.finding import Finding
from agents.types.message import Message
from agents.types.review import Coverage, Review, ReviewFacts, Score, Scores, UnreviewedPart, Verdict
from agents.workflow.trace import Span
from bot.store.pull_state import PullState, StoredReview
from bot.store.pulls import PullStore
from bot.store.repositories import note_repository
from bot.store.runs import RunRecord, Runs
from bot.store.tables import findings
from bot.tasks import ReviewPull
from config import RepoConfig
from tests.bot.queue.queues import SHOP

CONCLUSIONS = {"approve": "success", "request_changes": "failure", "hold": "action_required"}
FULL_MARKS = Score(value=10, from_findings=10, penalties={}, opinion=None)


def reviewed(database, number=1, spans=(), repository=SHOP, author="author", flaws=(), state=None, **fields):
    """Stores a run and, if it has a verdict, the pull request that shows it. Returns the run's id."""
    job = ReviewPull(trigger="opened").job(repository, number, f"delivery-{number}")
    usual = {"title": "Unannounced discount", "verdict": "approve", "reason": "", "complete": True, "seconds": 2.5}
    run = RunRecord(**usual | {"job": job, "started": time.time(), "head": "c0ffee1" * 5} | fields)
    run_id = Runs(database).add(run, spans, trace_days=14)
    note_repository(database, repository)
    if run.verdict:
        where = {"head": run.head, "base_ref": "main", "author": author}
        review = _review(run, flaws)
        last = StoredReview(review=review, config=RepoConfig(), repository_url="", key="key", run=run_id, **where)
        shown = PullState(last=last, title=run.title, settled=True, conclusion=review.verdict.conclusion, **where)
        PullStore(database, repository).save(number, shown)
        if state:
            PullStore(database, repository).save(number, shown.model_copy(update=state))
    return run_id


def _review(run, flaws):
    reason = Message(template="{reason}", values={"reason": run.reason})
    unreviewed = () if run.complete else (UnreviewedPart(cause=reason, paths=("unread.py",)),)
    coverage = Coverage(reviewed=tuple({flaw.path for flaw in flaws}), unreviewed=unreviewed)
    return Review(
        verdict=Verdict(outcome=run.verdict, conclusion=CONCLUSIONS[run.verdict], reasons=(reason,)),
        scores=Scores(quality=FULL_MARKS, security=FULL_MARKS, overall=10),
        findings=flaws,
        facts=ReviewFacts(fingerprint="change", findings=flaws, coverage=coverage),
    )


def flaw_saying(text):
    texts = dict.fromkeys(("path", "quote", "title", "detail", "source", "rule", "id"), text)
    return Finding(line=1, end_line=1, severity="high", category="security", **texts)


def trace_saying(text):
    request = {"system": text, "user": text, "tools": [text]}
    return [
        Span("step", text, 0, 2),
        Span("model", text, 0, 1, text, {"model": text, "request": request, "answer": text}),
        Span("tool", text, 1, 1, None, {"agent": text, "arguments": text, "result": text}),
    ]


def found(database, source, rule=None, **counts):
    """`counts` are by status."""
    owned = {"repository": SHOP.id, "installation": SHOP.installation, "number": 1, "source": source, "rule": rule}
    rows = [
        owned | {"id": f"{source} {rule} {status} {each}", "status": status}
        for status, count in counts.items()
        for each in range(count)
    ]
    with database.write() as connection:
        connection.execute(findings.insert(), rows)
