"""The agent that mends a suggestion which would not apply."""

from dataclasses import dataclass, field

from pydantic import BaseModel

from agents.findings.merge import MergedFindings
from agents.findings.suggestions import faults, tidied
from agents.llm.model import Model, ModelError, Question
from agents.plan.plan import Plan
from agents.prompts.compose import joined, prompt, quoted, section
from agents.reviewers.answer import Code
from agents.reviewers.prompt_builder import code_around
from agents.types.finding import Finding
from agents.types.history import History
from agents.verdict import inline_findings
from agents.workflow.flow import concurrently
from config import RepoConfig


class Repair(BaseModel):
    suggestion: Code | None = None


@dataclass(frozen=True)
class Repairs:
    """What is worth mending: the new findings that will be posted, while their suggestions are faulty."""

    faulty: tuple[tuple[Finding, str], ...] = ()
    """Each with what is wrong."""
    mended: dict[str, str | None] = field(default_factory=dict)
    """Suggestions, by the finding's id."""


def check_suggestions(merged: MergedFindings, plan: Plan, config: RepoConfig, history: History) -> Repairs:
    known = {finding.id for finding in history.findings} | {each.finding.id for each in history.dismissals}
    return Repairs(_faulty([each for each in inline_findings(merged.findings, config) if each.id not in known], plan))


def any_faulty(repairs: Repairs) -> bool:
    return bool(repairs.faulty)


def repair_suggestions(repairs: Repairs, plan: Plan, model: Model) -> Repairs:
    retried = concurrently(lambda each: _retry(*each, plan, model), repairs.faulty)
    mended = {finding.id: finding.suggestion for finding in retried}
    return Repairs(_faulty(retried, plan), repairs.mended | mended)


def no_repairs() -> Repairs:
    return Repairs()


def _faulty(findings: list[Finding], plan: Plan) -> tuple[tuple[Finding, str], ...]:
    found = faults(findings, plan)
    return tuple((finding, found[finding.id]) for finding in findings if finding.id in found)


def _retry(finding: Finding, fault: str, plan: Plan, model: Model) -> Finding:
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
    return tidied(finding.model_copy(update={"suggestion": suggestion}), plan)
