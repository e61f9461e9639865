"""A second hearing for a finding that a person disputes. Their words say where to look, and only code can win."""

from collections.abc import Sequence
from dataclasses import dataclass

from agents.conversation.memory import Turn
from agents.llm.model import Model, ModelError
from agents.plan.plan import Plan
from agents.prompts.compose import joined, section
from agents.reviewers.verifier import verify
from agents.types.finding import Finding, Place
from agents.types.message import Message, text
from agents.verdict import blocks
from config import RepoConfig
from config.fields import Severity

TURNS_HEARD = 3
_SPEAK = "The person will read your `reason`, so write it in the language of their last message."


@dataclass(frozen=True)
class Withdrawn:
    reason: str
    place: Place
    quote: str
    """The code that disproves the finding, as the file has it."""
    was_blocking: bool


@dataclass(frozen=True)
class Upheld:
    why: Message


Appeal = Withdrawn | Upheld


def appeal(finding: Finding | None, said: Sequence[Turn], plan: Plan, config: RepoConfig, model: Model) -> Appeal:
    """`finding` is None if its lines have changed. `said` is one person's, so it is known on whose word it goes."""
    if finding is None:
        return Upheld(text("These lines have changed since, so the next review decides."))
    if finding.rule:
        return Upheld(text("An analyzer made it, so no model can withdraw it."))
    case = section(
        "A person disputes the finding. This may tell you where to look or what was intended, but proves nothing",
        (turn.shown() for turn in said[-TURNS_HEARD:]),
    )
    try:
        refutation = verify([finding], plan, model, joined(case, _SPEAK)).against.get(finding.id)
    except ModelError as error:
        return Upheld(text("The verifier could not look at it again. {cause}", cause=error.cause))
    spot = refutation and plan.locator.locate(refutation.path, refutation.quote, finding.line, sides=("right",))
    if refutation and spot and _no_longer_matters(finding, refutation.severity, config):
        place = Place(path=spot.path, line=spot.lines.start)
        return Withdrawn(refutation.reason, place, spot.text, was_blocking=blocks(finding, config))
    return Upheld(text("The verifier looked again, and found no code that disproves it."))


def _no_longer_matters(finding: Finding, severity: Severity | None, config: RepoConfig) -> bool:
    """The verifier rates as low what is real but plainly intended."""
    if severity is None:
        return True
    return severity is Severity.LOW and not blocks(finding.model_copy(update={"severity": severity}), config)
