"""Sets a finding's severity from the facts that its reviewer states. Models are better at facts than at grades."""

from agents.types.finding import Behaviour, Category
from config.fields import Severity


def severity_from(behaviour: Behaviour | None, category: Category, graded: Severity | None) -> Severity | None:
    """Returns the severity that the facts call for, or the reviewer's own grade where they do not decide.

    A rare regression is medium. It still stops the change, as `agents.verdict.findings.holds` says.
    The author writes the description, so "intended" never lowers a security flaw or a loss of data.
    """
    if behaviour is None or graded is Severity.CRITICAL:
        return graded
    if not behaviour.intended and behaviour.kind in ("regression", "purpose"):
        is_rare = behaviour.kind == "regression" and graded in (Severity.LOW, Severity.MEDIUM)
        return Severity.MEDIUM if is_rare else Severity.HIGH
    if category != "security" and (behaviour.intended or behaviour.kind == "upkeep"):
        return Severity.LOW
    return graded
