"""The agent that mends a suggestion which would not apply."""

from dataclasses import dataclass, field

from pydantic import BaseModel

from agents.context.listing import quoted
from agents.docket import Docket
from agents.finding import Finding
from agents.history import History
from agents.llm.model import Model, ModelError, Question
from agents.plan import Plan
from agents.reviewers.answer import Code
from agents.reviewers.prompt import joined, prompt, section
from agents.reviewers.surroundings import surroundings
from agents.suggestions import fault, tidied
from agents.verdict import unfolded
from agents.workflow.flow import concurrently
from config import RepoConfig


class Repair(BaseModel):
    suggestion: Code | None = None


@dataclass(frozen=True)
class Repairs:
    """What is worth mending: the new findings that will be posted, while their suggestions are faulty."""

    faulty: tuple[Finding, ...] = ()
    mended: dict[str, str | None] = field(default_factory=dict)
    """Suggestions, by the finding's id."""


def check_suggestions(docket: Docket, plan: Plan, config: RepoConfig, history: History) -> Repairs:
    known = {finding.id for finding in history.findings} | {each.finding.id for each in history.dismissals}
    posted = (finding for finding in unfolded(docket.findings, config) if finding.id not in known)
    return Repairs(tuple(finding for finding in posted if fault(finding, plan)))


def any_faulty(repairs: Repairs) -> bool:
    return bool(repairs.faulty)


def repair_suggestions(repairs: Repairs, plan: Plan, model: Model) -> Repairs:
    retried = concurrently(lambda finding: _retry(finding, plan, model), repairs.faulty)
    mended = {finding.id: finding.suggestion for finding in retried}
    return Repairs(tuple(finding for finding in retried if fault(finding, plan)), repairs.mended | mended)


def no_repairs() -> Repairs:
    return Repairs()


def _retry(finding: Finding, plan: Plan, model: Model) -> Finding:
    user = joined(
        section("The code", surroundings([finding], plan, 1_000)),
        section("The finding", [quoted(f"{finding.title}\n{finding.detail}", 1_200)]),
        section(f"The lines to replace, {finding.line} to {finding.end_line}", [quoted(finding.quote)]),
        section("The suggestion", [quoted(finding.suggestion or "")]),
        section("What is wrong with it", [fault(finding, plan) or ""]),
    )
    try:
        suggestion = model.ask(Question("repair", prompt("repair"), user, Repair, tier="fast")).value.suggestion
    except ModelError:
        suggestion = None
    return tidied(finding.model_copy(update={"suggestion": suggestion}), plan)
