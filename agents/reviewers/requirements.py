"""The agent that compares the change with the issues it closes. What it reports never blocks."""

from pydantic import BaseModel

from agents.llm.model import Model, Question
from agents.plan.plan import Plan
from agents.prompts.batching import pack
from agents.prompts.compose import (
    joined,
    language_instruction,
    named,
    quoted,
    section,
    show_change,
    title_and_description,
)
from agents.reviewers.answer import Number, Prose
from agents.reviewers.definitions import prompt
from agents.reviewers.prompt_builder import batch_tokens, tools_for
from agents.types.message import text
from agents.types.review import AgentReport, Requirement


class Ask(BaseModel):
    issue: Number = 0
    ask: Prose = ""
    why: Prose = ""


class Unmet(BaseModel):
    unmet: list[Ask] = []


def closes_an_issue(plan: Plan) -> bool:
    return bool(plan.change.issues and plan.files)


def requirements(plan: Plan, model: Model) -> AgentReport:
    issues, tokens = plan.change.issues, batch_tokens(model.window)
    shown, *unshown = pack(plan.files, tokens)
    user = joined(
        *(section(f"Issue {issue.number}", [quoted(issue.title), quoted(issue.body, tokens)]) for issue in issues[:3]),
        title_and_description(plan.change),
        section("The diff", map(show_change, shown)),
        section("Also changed, and not shown", [named(file.path) for batch in unshown for file in batch][:100]),
    )
    system = joined(prompt("requirements"), language_instruction(plan.language))
    answer = model.ask(Question("requirements", system, user, Unmet, tools_for(plan, model, "code")))
    numbers = {issue.number for issue in issues}
    unmet = (Requirement(**ask.model_dump()) for ask in answer.value.unmet if ask.ask and ask.issue in numbers)
    return AgentReport("requirements", unmet=tuple(unmet))


def requirements_unchecked() -> AgentReport:
    return AgentReport(
        "requirements", notes=(text("The change could not be checked against the issues that it closes."),)
    )
