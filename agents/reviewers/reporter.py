"""The agent that describes the change, from the reviewers' notes. It never sees the diff or the findings."""

from pydantic import BaseModel

from agents.llm.model import Model, ModelError, Question
from agents.plan.plan import Plan
from agents.prompts.compose import joined, language_instruction, quoted, section, title_and_description
from agents.reviewers.answer import Prose
from agents.reviewers.definitions import prompt
from agents.types.history import History
from agents.types.review import AgentReport

MAX_NOTES = 20


class Overview(BaseModel):
    overview: Prose


def reporter(plan: Plan, history: History, model: Model, reports: list[AgentReport]) -> Overview:
    if history.overview and not plan.changed_since_last_review:
        return Overview(overview=history.overview)
    notes = dict.fromkeys(
        file_review.note for report in reports for file_review in report.file_reviews.values() if file_review.note
    )
    if not notes:
        return no_overview()
    shown = section("Notes", (quoted(note, 400) for note in list(notes)[:MAX_NOTES]))
    system = joined(prompt("reporter"), language_instruction(plan.language))
    try:
        return model.ask(
            Question("reporter", system, joined(title_and_description(plan.change, 500), shown), Overview, tier="fast")
        ).value
    except ModelError:
        return no_overview()


def no_overview() -> Overview:
    return Overview(overview="")
