"""The whole review. Each step reads the types of its parameters and writes the type that it returns."""

from collections.abc import Collection, Sequence

from agents.dependencies.advisories import AdvisoryDatabase
from agents.findings.proof import reopen
from agents.findings.suggestions import any_faulty, check_suggestions, no_repairs
from agents.findings.tracking import merge_findings
from agents.llm.model import Model
from agents.plan.plan import ReviewOptions, plan
from agents.result import build_review, collect_facts
from agents.retrieval import ParseCache
from agents.reviewers.analyzers import analyzers, analyzers_crashed
from agents.reviewers.definitions import QUALITY, SECURITY, custom_reviewers
from agents.reviewers.dependencies import dependencies, dependencies_crashed, pins_dependencies
from agents.reviewers.prompt_builder import prepare_prompts
from agents.reviewers.repair import repair_suggestions
from agents.reviewers.reporter import no_overview, reporter
from agents.reviewers.requirements import closes_an_issue, requirements, requirements_unchecked
from agents.reviewers.reviewer import reviewer_step
from agents.reviewers.supervisor import deep_findings, is_deep, supervisor, supervisor_crashed
from agents.reviewers.verifier import no_refutations, verifier
from agents.types.change import Change
from agents.types.history import History
from agents.types.message import Message
from agents.types.replace import replace
from agents.types.review import Review, ReviewFacts, UnreviewedPart, Verdict
from agents.types.workspace import Workspace, WorkspaceError
from agents.verdict.decision import VerdictInputs, aggregate, approve, hold, is_blocked, needs_a_person, request_changes
from agents.workflow import Step, Workflow, conditional, fall_back, loop, optional, parallel, retry, sequence, step
from agents.workflow.step import Key
from agents.workflow.trace import Trace
from config import RepoConfig

DECIDE_VERDICT = sequence(
    step(aggregate),
    conditional((is_blocked, step(request_changes)), (needs_a_person, step(hold)), otherwise=step(approve)),
)


def pipeline(config: RepoConfig) -> Step:
    reviewers = [QUALITY, SECURITY, *custom_reviewers(config)]
    agents = parallel(
        *map(reviewer_step, reviewers),
        optional(fall_back(step(requirements), to=requirements_unchecked), when=closes_an_issue),
    )
    deep = sequence(fall_back(step(supervisor), to=supervisor_crashed), step(deep_findings))
    suggestions = sequence(step(check_suggestions), loop(step(repair_suggestions), while_=any_faulty, at_most=2))
    follow_up = parallel(
        fall_back(step(verifier), to=no_refutations),
        fall_back(suggestions, to=no_repairs),
        fall_back(step(reporter), to=no_overview),
    )
    return sequence(
        retry(step(plan), on=WorkspaceError),
        step(reopen),
        parallel(
            optional(sequence(step(prepare_prompts), agents, optional(deep, when=is_deep)), when=has_model),
            fall_back(step(analyzers), to=analyzers_crashed),
            optional(fall_back(step(dependencies), to=dependencies_crashed), when=pins_dependencies),
        ),
        step(merge_findings),
        optional(follow_up, when=has_model),
        step(collect_facts),
        DECIDE_VERDICT,
        step(build_review),
    )


def has_model(model: Model | None) -> bool:
    return model is not None


def review_change(
    change: Change,
    workspace: Workspace,
    config: RepoConfig,
    history: History | None = None,
    *,
    model: Model | None = None,
    advisories: AdvisoryDatabase | None = None,
    trace: Trace | None = None,
    unreviewed: Sequence[UnreviewedPart] = (),
    notes: Sequence[Message] = (),
    hold_reasons: Sequence[Message] = (),
    parse_cache: ParseCache | None = None,
    without: Collection[str] = (),
    focus: str | None = None,
) -> Review:
    """Reviews a change. With no model, only the analyzers run. With no `advisories`, none are looked up.

    `unreviewed`, `notes` and `hold_reasons` are what the caller already knows, such as that the config is broken.
    `without` leaves out any of "context", "tools" and "verifier", to measure what they are worth.
    A `focus`, even an empty one, adds a deep review.
    """
    given: dict[Key, object] = {
        Change: change,
        Workspace: workspace,
        RepoConfig: config,
        History: history or History(),
        Model: model,
        AdvisoryDatabase: advisories,
        ReviewOptions: ReviewOptions(
            tuple(unreviewed), tuple(notes), tuple(hold_reasons), without, parse_cache or ParseCache(), focus
        ),
    }
    return Workflow(pipeline(config), given=tuple(given), result=Review).run(given, trace or Trace())


def reconsider(review: Review, config: RepoConfig, history: History) -> Review:
    """Decides the verdict again from the same facts, after a person's dismissal or approval. No model is asked."""

    def amend(verdict: Verdict, inputs: VerdictInputs) -> Review:
        return replace(review, verdict=verdict, scores=inputs.scores, findings=inputs.findings)

    given: dict[Key, object] = {ReviewFacts: review.facts, RepoConfig: config, History: history}
    return Workflow(sequence(DECIDE_VERDICT, step(amend)), given=tuple(given), result=Review).run(given, Trace())
