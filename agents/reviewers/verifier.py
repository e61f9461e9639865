"""The agent that tries to refute findings before they are posted. A refutation must quote code that exists."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator

from agents.findings.proof import proves
from agents.llm.model import Model, ModelError, Question
from agents.plan.plan import Plan
from agents.prompts.batching import pack
from agents.prompts.compose import joined, named, quoted, section, show_change, title_and_description
from agents.reviewers.answer import Code, Number, Prose, one_of, severity_named
from agents.reviewers.definitions import prompt
from agents.reviewers.finding_context import code_around, code_behind
from agents.reviewers.prompt_builder import REVIEW_ROUNDS, batch_tokens, tools_for
from agents.types.change import digest
from agents.types.finding import Finding
from agents.types.history import CachedRefutation, History, Refutation
from agents.types.review import MergedFindings
from agents.verdict.findings import stops
from agents.workflow.flow import concurrently
from config import RepoConfig
from config.fields import Severity

MAX_FINDINGS = 100
"""Only this many findings are verified, most severe first. The rest are kept as they are."""


def _lowered_to(value: Any) -> Severity:
    """Reads the severity that a finding is lowered to. One that is not understood lowers nothing."""
    return severity_named(value) or Severity.CRITICAL


Ground = Literal["wrong", "not_new", "intended", "harmless", "overrated"]


class ClaimedRefutation(BaseModel):
    finding: Number = 0
    reason: Prose = ""
    path: Code = ""
    quote: Code = ""
    ground: Annotated[Ground | None, one_of(Ground)] = None
    severity: Annotated[Severity, BeforeValidator(_lowered_to)] | None = None

    def against(self, finding: Finding) -> Refutation | None:
        """Returns the refutation, or None if it would not lower the finding.

        A regression falls below high only if one of its facts is disputed, and is then no regression any more.
        """
        severity = self.severity
        only_regraded = self.ground == "overrated" or (self.ground is None and severity is not None)
        if finding.is_regression and only_regraded and severity is not Severity.CRITICAL:
            severity = Severity.HIGH
        ends_regression = finding.is_regression and severity is Severity.MEDIUM
        if severity and severity.reaches(finding.severity) and not ends_regression:
            return None
        return Refutation(path=self.path or finding.path, quote=self.quote, reason=self.reason, severity=severity)


def _lists(items: Any) -> list[Any]:
    return [each for each in items if isinstance(each, list)] if isinstance(items, list) else []


class VerifierAnswer(BaseModel):
    refuted: Annotated[list[ClaimedRefutation], BeforeValidator(lambda items: [] if items is None else items)]
    duplicates: Annotated[list[list[Number]], BeforeValidator(_lists)] = []


@dataclass(frozen=True)
class Refutations:
    against: dict[str, Refutation] = field(default_factory=dict)
    """By the finding's id."""
    duplicates: tuple[tuple[str, str], ...] = ()
    """The ids of findings that describe one flaw."""
    fresh: dict[str, CachedRefutation] = field(default_factory=dict)


def verifier(merged: MergedFindings, plan: Plan, config: RepoConfig, history: History, model: Model) -> Refutations:
    if "verifier" in plan.without:
        return Refutations()
    dismissed = history.dismissed_ids
    candidates = [f for f in merged.findings if not f.rule and f.id not in dismissed and _matters(f, config)]
    keys = {finding.id: _key(finding, plan, model) for finding in candidates}
    cached = {id_: entry.refutation for id_, entry in history.cached(CachedRefutation, keys).items()}
    still_proved = {id_: refutation for id_, refutation in cached.items() if proves(refutation, plan)}

    # Earlier findings are verified again after any change, since the fix may be in any file.
    upheld = set() if plan.changed_since_last_review else {finding.id for finding in history.findings}
    due = [finding for finding in candidates if finding.id not in still_proved.keys() | upheld][:MAX_FINDINGS]
    due.sort(key=lambda finding: (finding.path, finding.line))  # Nearby findings share a call and its code.
    recent = _recent_changes(plan, history, model)
    size = max(1, batch_tokens(model.window) // 1_500)
    results = concurrently(lambda i: _verify_or_keep(due[i : i + size], plan, model, recent), range(0, len(due), size))
    fresh = {id_: refutation for result in results for id_, refutation in result.against.items()}
    entries = {
        keys[id_]: CachedRefutation(model=model.name("main"), refutation=refutation)
        for id_, refutation in fresh.items()
    }
    return Refutations(still_proved | fresh, tuple(pair for result in results for pair in result.duplicates), entries)


def no_refutations() -> Refutations:
    return Refutations()


def verify(findings: Sequence[Finding], plan: Plan, model: Model, extra_context: str = "") -> Refutations:
    """Asks the model to refute findings, and returns the refutations that quote real code. Raises `ModelError`."""
    numbered = dict(enumerate(findings, 1))
    user = joined(
        title_and_description(plan.change, 2_000),
        section("The code", code_around(findings, plan, batch_tokens(model.window))),
        section("Code that they cite, and other removals", code_behind(findings, plan, batch_tokens(model.window))),
        extra_context,
        *(section(f"Finding {number}", [_describe(finding)]) for number, finding in numbered.items()),
    )
    tools = tools_for(plan, model, "code")
    system = joined(prompt("verifier"), prompt("lookups") if tools else "")
    answer = model.ask(Question("verifier", system, user, VerifierAnswer, tools, max_rounds=REVIEW_ROUNDS))
    refutations = {
        finding.id: refutation
        for claimed in answer.value.refuted
        if (finding := numbered.get(claimed.finding)) and (refutation := claimed.against(finding))
    }
    alike = ([f.id for number, f in numbered.items() if number in numbers] for numbers in answer.value.duplicates)
    return Refutations(
        against={id_: refutation for id_, refutation in refutations.items() if proves(refutation, plan)},
        duplicates=tuple(pair for ids in alike for pair in combinations(ids, 2)),
    )


def _verify_or_keep(findings: Sequence[Finding], plan: Plan, model: Model, extra_context: str) -> Refutations:
    """Like `verify`, but a failed call refutes nothing."""
    try:
        return verify(findings, plan, model, extra_context)
    except ModelError:
        return Refutations()


def _matters(finding: Finding, config: RepoConfig) -> bool:
    return finding.severity.reaches(config.comments.min_severity) or stops(finding, config)


def _key(finding: Finding, plan: Plan, model: Model) -> str:
    change = plan.fingerprints.get(finding.path), plan.change.from_fork
    claim = finding.path, finding.quote, finding.occurrence, finding.title, finding.is_regression
    return digest(prompt("verifier"), model.name("main"), change, claim)


def _recent_changes(plan: Plan, history: History, model: Model) -> str:
    files = [file for file in plan.files if file.path in plan.changed_since_last_review] if history.findings else []
    riskiest = next(iter(pack(files, batch_tokens(model.window) // 2)), ())
    return section("Changed since the last review", map(show_change, riskiest))


def _describe(finding: Finding) -> str:
    where = (
        f"{named(finding.path)}, {'removed ' if finding.side == 'left' else ''}lines {finding.line}-{finding.end_line}"
    )
    rating = f"{finding.severity}, a regression" if finding.is_regression else finding.severity
    return quoted(f"{where}, {rating}: {finding.title}\n{finding.explanation}", 2_000)
