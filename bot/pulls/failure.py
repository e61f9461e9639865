"""A job that keeps crashing ends as a held review that says so."""

from agents import Change, History, review_change
from agents.types.message import Text, text
from bot.diffs import from_listing
from bot.pulls.context import Work
from bot.pulls.publish.checks import Check
from bot.pulls.publish.verdict import conclude
from bot.render.verdict import check_notice
from bot.store.pull_state import Record, Reviewed
from bot.types import Pull
from config.loader import parse_config
from config.repo import RepoConfig


def hold(work: Work, cause: Text) -> None:
    pull, record = work.repo.pull(work.number), work.load()
    if record.settled and record.is_of(pull):
        return
    check = Check(work, record)
    check.take_up(pull)
    if not pull.open:
        check.cancel(settled=True)
        return
    default_mode = work.services.settings.default_mode
    config = record.last.config if record.last else parse_config(default_mode=default_mode).config
    try:
        record.add_review(_unreviewed(pull, record, config, cause))
        conclude(work, record, check)
    except Exception:  # what crashed the job may crash this too, and a required check must not hang
        output = check_notice(record.language, text("Review incomplete"), cause)
        check.complete("neutral" if config.verdict.mode == "advise" else "action_required", output)
        raise


def _unreviewed(pull: Pull, record: Record, config: RepoConfig, cause: Text) -> Reviewed:
    """Nothing was read, so nothing was fixed: earlier findings stay open, though nobody knows their lines now."""
    change = Change(files=(), head=pull.head, title=pull.title, description=pull.body, incomplete=cause)
    review = review_change(change, from_listing([], 0).workspace, config, History())
    if record.last:
        earlier = record.last.review
        carried = tuple(finding.model_copy(update={"in_diff": False}) for finding in earlier.evidence.findings)
        evidence = review.evidence.model_copy(update={"findings": carried})
        review = review.model_copy(update={"evidence": evidence, "files": earlier.files})
    return Reviewed.of(pull, review, config, record.history)
