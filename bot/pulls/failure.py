"""A job that keeps crashing ends as a held review that says so."""

from agents import Change, History, review_change
from agents.types.message import Message, text
from bot.diffs import from_listing
from bot.pulls.context import JobContext
from bot.pulls.publish.checks import Check
from bot.pulls.publish.verdict import publish_verdict
from bot.render.verdict import check_notice
from bot.store.pull_state import PullState, StoredReview
from bot.types import Pull
from config.loader import parse_config
from config.repo import RepoConfig


def hold(context: JobContext, cause: Message) -> None:
    pull, state = context.repo.pull(context.number), context.load()
    if state.settled and state.is_of(pull):
        return
    check = Check(context, state)
    check.take_up(pull)
    if not pull.open:
        check.cancel(settled=True)
        return
    default_mode = context.services.settings.default_mode
    config = state.last.config if state.last else parse_config(default_mode=default_mode).config
    try:
        state.add_review(_unreviewed(pull, state, config, cause))
        publish_verdict(context, state, check)
    except Exception:  # what crashed the job may crash this too, and a required check must not hang
        output = check_notice(state.language, text("Review incomplete"), cause)
        check.complete("neutral" if config.verdict.mode == "advise" else "action_required", output)
        raise


def _unreviewed(pull: Pull, state: PullState, config: RepoConfig, cause: Message) -> StoredReview:
    """Nothing was read, so nothing was fixed: earlier findings stay open, though nobody knows their lines now."""
    change = Change(files=(), head=pull.head, title=pull.title, description=pull.body, incomplete=cause)
    review = review_change(change, from_listing([], 0).workspace, config, History())
    if state.last:
        earlier = state.last.review
        carried = tuple(finding.model_copy(update={"in_diff": False}) for finding in earlier.facts.findings)
        facts = review.facts.model_copy(update={"findings": carried})
        review = review.model_copy(update={"facts": facts, "files": earlier.files})
    return StoredReview.of(pull, review, config, state.history)
