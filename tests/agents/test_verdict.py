"""The arithmetic and the table, for any findings at all."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.pipeline import DECIDE_VERDICT
from agents.types.finding import Finding
from agents.types.history import History
from agents.types.message import text
from agents.types.review import Coverage, ReviewFacts, UnreviewedPart, Verdict
from agents.verdict.decision import aggregate
from agents.workflow import Workflow
from agents.workflow.trace import Trace
from config import RepoConfig
from config.fields import Severity

quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)
READ = Coverage(reviewed=("a.py",))


def finding(severity, category="correctness", path="a.py"):
    return Finding(
        path=path, line=1, end_line=1, quote="x", severity=severity, category=category, title="t", detail="", source="s"
    )


def facts(findings=(), opinions=None, coverage=READ):
    return ReviewFacts(fingerprint="f", findings=tuple(findings), opinions=opinions or {}, coverage=coverage)


def verdict(fields, **config):
    inputs = {ReviewFacts: fields, RepoConfig: RepoConfig.model_validate(config), History: History()}
    return Workflow(DECIDE_VERDICT, tuple(inputs), Verdict).run(inputs, Trace())


def scores(fields, **config):
    return aggregate(fields, RepoConfig.model_validate(config), History()).scores


findings = st.builds(finding, st.sampled_from(Severity), st.sampled_from(["correctness", "security", "performance"]))
opinions = st.dictionaries(st.sampled_from(["quality", "security"]), st.floats(0, 10))


@quick
@given(st.lists(findings), findings, opinions)
def test_adding_a_finding_never_raises_a_score(some, another, own):
    before, after = scores(facts(some, own)), scores(facts([*some, another], own))
    assert after.quality.value <= before.quality.value
    assert after.security.value <= before.security.value
    assert 0 <= after.overall <= before.overall <= 10


@quick
@given(st.lists(findings), opinions)
def test_an_opinion_costs_at_most_a_point_and_earns_none(some, own):
    score = scores(facts(some, own)).quality
    assert score.from_findings - 1.001 <= score.value <= score.from_findings


@quick
@given(st.lists(findings), opinions, st.floats(0, 10), st.sampled_from(Severity))
def test_a_failed_file_never_approves(some, own, threshold, block_on):
    coverage = Coverage(reviewed=("a.py",), unreviewed=(UnreviewedPart(cause=text("Lost."), paths=("b.py",)),))
    rules = {"threshold": round(threshold) if threshold > 2 else 0, "block_on": block_on}
    assert verdict(facts(some, own, coverage), verdict=rules).conclusion in ("failure", "action_required")


@quick
@given(opinions)
def test_with_no_open_finding_nothing_blocks(own):
    assert verdict(facts((), own), verdict={"threshold": 10}).outcome == "approve"


@pytest.mark.parametrize(
    ("severities", "expected"), [("critical", 1), ("high medium", 5.5), ("low " * 30, 9), ("critical high", 0)]
)
def test_the_penalties(severities, expected):
    assert scores(facts(map(finding, severities.split()))).quality.value == expected


def test_the_weights():
    fields = facts([finding("high", "security")])
    assert scores(fields, verdict={"weights": {"quality": 1, "security": 3}}).overall == 7


def test_enough_medium_findings_fall_under_the_threshold():
    assert verdict(facts([finding("medium")] * 12)).outcome == "approve"
    assert str(verdict(facts([finding("medium")] * 13)).reasons[0]) == "The score of 6.75 is under the threshold of 7."


def test_a_path_can_have_its_own_blocking_severity():
    paths = [{"match": ["db/**"], "block_on": "medium"}]
    assert verdict(facts([finding("medium", path="db/1.sql")]), paths=paths).outcome == "request_changes"
    assert verdict(facts([finding("medium")]), paths=paths).outcome == "approve"


def test_a_cause_that_stopped_several_agents_is_reported_once():
    unreviewed = [
        UnreviewedPart(cause=text("It is down."), source=name, paths=("a.py",)) for name in ("quality", "security")
    ]
    unreviewed.append(UnreviewedPart(cause=text("It is down."), source="security", paths=("b.py",)))
    reasons = verdict(facts(coverage=Coverage(unreviewed=tuple(unreviewed)))).reasons
    assert list(map(str, reasons)) == ["No review of a.py. It is down.", "No security review of b.py. It is down."]


def test_blockers_are_counted_by_cause_and_not_by_title():
    def reason(**second):
        changes = {"id": "a"}, {"id": "b", **second}
        return str(verdict(facts(finding("high").model_copy(update=each) for each in changes)).reasons[0])

    assert reason() == "2 findings block this change, first of all: t"
    assert reason(title="in other words", same_as="a") == "One finding blocks this change: t"
