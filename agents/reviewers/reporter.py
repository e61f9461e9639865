"""The agent that describes the change, from the reviewers' notes. It never sees the diff or the findings."""

from pydantic import BaseModel

from agents.llm.model import Model, ModelError, Question
from agents.plan.plan import Plan
from agents.prompts.compose import about, joined, prompt, section, speak
from agents.prompts.listing import quoted
from agents.reviewers.answer import Prose
from agents.types.history import History
from agents.types.review import Report

MOST_NOTES = 20


class Overview(BaseModel):
    overview: Prose


def reporter(plan: Plan, history: History, model: Model, reports: list[Report]) -> Overview:
    if history.overview and not plan.moved_on:
        return Overview(overview=history.overview)
    notes = dict.fromkeys(reading.note for report in reports for reading in report.read.values() if reading.note)
    if not notes:
        return no_overview()
    shown = section("Notes", (quoted(note, 400) for note in list(notes)[:MOST_NOTES]))
    system = joined(prompt("reporter"), speak(plan.language))
    try:
        return model.ask(
            Question("reporter", system, joined(about(plan.change, 500), shown), Overview, tier="fast")
        ).value
    except ModelError:
        return no_overview()


def no_overview() -> Overview:
    return Overview(overview="")
