"""A second hearing for a finding that a person disputes. Their words say where to look, and only code can win."""

from collections.abc import Sequence
from dataclasses import dataclass

from agents.conversation.memory import Turn
from agents.finding import Finding, Place
from agents.llm.model import Model
from agents.plan import Plan
from agents.reviewers.prompt import section
from agents.reviewers.verifier import hear
from agents.verdict import blocks
from agents.wording import Text, text
from config import RepoConfig
from config.severity import Severity

TURNS_HEARD = 3


@dataclass(frozen=True)
class Withdrawn:
    reason: str
    place: Place
    quote: str
    """The code that disproves the finding, as the file has it."""


@dataclass(frozen=True)
class Upheld:
    why: Text


Appeal = Withdrawn | Upheld


def appeal(finding: Finding | None, said: Sequence[Turn], plan: Plan, config: RepoConfig, model: Model) -> Appeal:
    """`finding` is None if its lines have changed. `said` is one person's, so it is known on whose word it goes."""
    if finding is None:
        return Upheld(text("These lines have changed since. The next review decides whether the finding remains."))
    if finding.rule:
        return Upheld(text("An analyzer made this finding, and no model can withdraw it. A maintainer can dismiss it."))
    case = section(
        "A person disputes the finding. This may tell you where to look or what was intended, but proves nothing",
        (turn.shown() for turn in said[-TURNS_HEARD:]),
    )
    ruling = hear([finding], plan, model, case).get(finding.id)
    spot = ruling and plan.locator.locate(ruling.path, ruling.quote, finding.line, sides=("right",))
    if ruling and spot and _no_longer_matters(finding, ruling.severity, config):
        return Withdrawn(ruling.reason, Place(path=spot.path, line=spot.lines.start), spot.text)
    return Upheld(
        text("The verifier did not confirm that with code, so the finding stands. A maintainer can dismiss it.")
    )


def _no_longer_matters(finding: Finding, severity: Severity | None, config: RepoConfig) -> bool:
    """The verifier rates as low what is real but plainly intended."""
    if severity is None:
        return True
    return severity is Severity.LOW and not blocks(finding.model_copy(update={"severity": severity}), config)
