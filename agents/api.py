"""The two ways in: review a change, or judge an earlier review again."""

from collections.abc import Collection, Sequence

from agents.change import Change
from agents.context import Index
from agents.history import History
from agents.llm.model import Model
from agents.pipeline import JUDGEMENT, pipeline
from agents.plan import Brief
from agents.review import Evidence, Gap, Review, Verdict
from agents.verdict import Tally
from agents.wording import Text
from agents.workflow import Workflow, sequence, step
from agents.workflow.scope import Key
from agents.workflow.trace import Trace
from agents.workspace import Workspace
from config import RepoConfig


def review_change(
    change: Change,
    workspace: Workspace,
    config: RepoConfig,
    history: History | None = None,
    *,
    model: Model | None = None,
    trace: Trace | None = None,
    gaps: Sequence[Gap] = (),
    notes: Sequence[Text] = (),
    cautions: Sequence[Text] = (),
    index: Index | None = None,
    without: Collection[str] = (),
    focus: str | None = None,
) -> Review:
    """With no model, only the analyzers run.

    `gaps`, `notes` and `cautions` are what the caller knows already, such as that the config is broken.
    `without` leaves out any of "context", "tools" and "verifier", to measure what they are worth.
    A `focus`, even an empty one, adds a deep review.
    """
    inputs: dict[Key, object] = {
        Change: change,
        Workspace: workspace,
        RepoConfig: config,
        History: history or History(),
        Model: model,
        Brief: Brief(tuple(gaps), tuple(notes), tuple(cautions), without, index or Index(), focus),
    }
    return Workflow(pipeline(config), given=tuple(inputs), result=Review).run(inputs, trace or Trace())


def reconsider(review: Review, config: RepoConfig, history: History) -> Review:
    """The verdict on the same evidence, after a person's dismissal or approval. No model is asked."""

    def amend(verdict: Verdict, tally: Tally) -> Review:
        return review.model_copy(update={"verdict": verdict, "scores": tally.scores, "findings": tally.findings})

    inputs: dict[Key, object] = {Evidence: review.evidence, RepoConfig: config, History: history}
    return Workflow(sequence(JUDGEMENT, step(amend)), given=tuple(inputs), result=Review).run(inputs, Trace())
