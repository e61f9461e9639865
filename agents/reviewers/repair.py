"""The agent that repairs a faulty suggestion. `agents.findings.suggestions` decides what is faulty."""

from pydantic import BaseModel

from agents.findings.suggestions import Repairs, record_repairs
from agents.llm.model import Model, ModelError, Question
from agents.plan.plan import Plan
from agents.prompts.compose import joined, quoted, section
from agents.reviewers.answer import Code
from agents.reviewers.definitions import prompt
from agents.reviewers.finding_context import code_around
from agents.types.finding import Finding
from agents.types.replace import replace
from agents.workflow.flow import concurrently


class Repair(BaseModel):
    suggestion: Code | None = None


def repair_suggestions(repairs: Repairs, plan: Plan, model: Model) -> Repairs:
    return record_repairs(repairs, concurrently(lambda each: _ask(*each, plan, model), repairs.faulty), plan)


def _ask(finding: Finding, fault: str, plan: Plan, model: Model) -> Finding:
    """Returns the finding with the model's new suggestion, or with none if the call fails."""
    user = joined(
        section("The code", code_around([finding], plan, 1_000)),
        section("The finding", [quoted(f"{finding.title}\n{finding.detail}", 1_200)]),
        section(f"The lines to replace, {finding.line} to {finding.end_line}", [quoted(finding.quote)]),
        section("The suggestion", [quoted(finding.suggestion or "")]),
        section("What is wrong with it", [fault]),
    )
    try:
        suggestion = model.ask(Question("repair", prompt("repair"), user, Repair, tier="fast")).value.suggestion
    except ModelError:
        suggestion = None
    return replace(finding, suggestion=suggestion)
