"""Reviews past changes with the evaluation's runner, and compares each with the commits that blame it."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from typing import Literal

from agents import History, reconsider
from agents.llm import ModelServer
from agents.llm.model import AnswerCache, Model
from agents.prompts.compose import show_change
from agents.retrieval import ParseCache
from agents.reviewers.definitions import QUALITY, SECURITY, custom_reviewers
from agents.secrets import mask_change
from agents.types.replace import replace
from agents.types.review import Review, Usage
from agents.types.workspace import WorkspaceError
from agents.workflow.trace import Trace
from bot.backtest.history import MergedHistory
from bot.backtest.spending import CountingCache, EstimatingModel, RunBudget
from bot.diffs.git.log import Commit
from bot.diffs.source import TooLarge
from bot.evaluation.fixes import locate
from bot.evaluation.runner import Attempt, Runner
from bot.evaluation.runs import SavedFinding, block_causes
from bot.render.escape import clip
from bot.store.budgets import ReviewBudget
from config import RepoConfig, Settings

_MAX_DIFF_LENGTH = 4_000

ReplayStatus = Literal["approved", "passed", "held", "blocked", "failed", "not reviewed"]
"""`passed` is a neutral check: no file needed reading, or the analyzers alone found nothing."""


@dataclass(frozen=True)
class Replayed:
    commit: Commit
    fixes: Sequence[Commit]
    review: Review | None = None
    """None if the review failed or was not made, since half a review says nothing of what would have happened."""
    failure: str | None = None
    findings: Sequence[SavedFinding] = ()
    usage: Usage = field(default_factory=Usage)
    """What its review costs, cached answers included. In an estimate, what it would cost."""
    spent: Usage = field(default_factory=Usage)
    """What this run paid for it."""
    seconds: float | None = None
    """None unless it was reviewed with nothing from the cache."""
    fix_diffs: Mapping[str, str] = field(default_factory=dict)
    """The start of each fix's diff, by its commit."""

    @property
    def status(self) -> ReplayStatus:
        if not self.review:
            return "failed" if self.failure else "not reviewed"
        by_conclusion: dict[str, ReplayStatus] = {"success": "approved", "neutral": "passed", "failure": "blocked"}
        return by_conclusion.get(self.review.verdict.conclusion, "held")

    @property
    def block_causes(self) -> Sequence[SavedFinding]:
        return block_causes(self.findings)


@dataclass(frozen=True)
class Replayer:
    history: MergedHistory
    config: RepoConfig
    settings: Settings
    server: ModelServer | None
    cache: AnswerCache | None
    budget: RunBudget
    parse_cache: ParseCache = field(default_factory=ParseCache)

    def estimate(self, commit: Commit) -> Replayed:
        attempt = self._review(commit, EstimatingModel(self.settings))
        failure = None if attempt.review else attempt.failure
        return Replayed(commit, self.history.fixes.get(commit.id, ()), failure=failure, usage=attempt.usage)

    def replay(self, commit: Commit) -> Replayed:
        fixes = self.history.fixes.get(commit.id, ())
        if self.budget.closed:
            return Replayed(commit, fixes)
        cache = CountingCache(self.cache, self.settings) if self.cache else None
        budget = ReviewBudget(self.settings.review_token_budget, self.budget)
        model = self.server.session(trace=Trace(), cache=cache, budget=budget) if self.server else None
        attempt = self._review(commit, model)
        if budget.refused and self.budget.closed:
            return Replayed(commit, fixes, spent=attempt.usage)
        if not attempt.review or _model_failed(attempt.review, self.config):
            return Replayed(commit, fixes, failure=attempt.failure, spent=attempt.usage)
        saved = cache.saved if cache else Usage()
        replayed = Replayed(
            commit,
            fixes,
            self._allowing_reverts(attempt.review, commit),
            findings=attempt.findings,
            usage=attempt.usage + saved,
            spent=attempt.usage,
            seconds=None if saved.model_calls else attempt.seconds,
        )
        return self._beside_fixes(replayed)

    def _review(self, commit: Commit, model: Model | None) -> Attempt:
        return Runner(self.config, parse_cache=self.parse_cache).review(
            lambda: nullcontext(self.history.open(commit)), model
        )

    def _allowing_reverts(self, review: Review, commit: Commit) -> Review:
        """Notes an exact revert, which is held instead of blocked, as on a pull request.

        This is checked for any finding, because the report tries every `block_on`.
        """
        if review.findings and (reverted := self.history.reverted_by(commit)):
            return reconsider(replace(review, facts=replace(review.facts, reverts=reverted)), self.config, History())
        return review

    def _beside_fixes(self, change: Replayed) -> Replayed:
        findings, diffs = change.findings, {}
        for commit in change.fixes:
            with suppress(WorkspaceError, TooLarge):  # a fix that cannot be read is still listed
                fix = self.history.open(commit)
                diffs[commit.id] = clip("\n".join(map(show_change, mask_change(fix.change).files)), _MAX_DIFF_LENGTH)
                if findings:
                    findings = locate(findings, self.history.open(change.commit), fix)
        return replace(change, findings=findings, fix_diffs=diffs)


def _model_failed(review: Review, config: RepoConfig) -> bool:
    """Whether an agent failed to read something. Other gaps, such as a change that is too large, are real holds."""
    agents = {reviewer.name for reviewer in (QUALITY, SECURITY, *custom_reviewers(config))}
    return any(part.source in agents for part in review.coverage.unreviewed)
