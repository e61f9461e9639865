"""Severity from the facts that a reviewer states, and what the verifier may do about it."""

import pytest

from bot.render.comment import finding_comment
from bot.render.markdown import Links
from tests.agents.pipeline.samples import PATH, RIGHT, SKIPS, WRONG, assessment

FACTS = {"kind": "regression", "trigger": "Page 1 is asked for", "before": "Rows 1 to 10", "after": "Rows 11 to 20"}


@pytest.fixture
def review(branch, model):
    def with_finding(**fields):
        branch.main = {PATH: RIGHT}
        model.answers["quality"] = assessment(SKIPS.finding() | FACTS | fields, score=9)
        return branch.review({PATH: WRONG})

    return with_finding


@pytest.mark.parametrize(
    ("fields", "severity"),
    [
        ({"severity": None, "kind": "Regression", "intended": "false"}, "high"),
        ({"severity": "medium", "kind": "purpose", "before": None}, "high"),
        ({"severity": "critical"}, "critical"),
        ({"severity": "high", "intended": True}, "low"),
        ({"severity": "high", "intended": True, "category": "security"}, "high"),
        ({"severity": "critical", "intended": True}, "critical"),
        ({"severity": "medium", "kind": "new"}, "medium"),
        ({"severity": "high", "kind": "upkeep", "category": "maintainability"}, "low"),
        ({"severity": "high", "kind": "upkeep"}, "high"),
        ({"severity": "medium", "trigger": "N/A"}, "medium"),
        ({"severity": "medium", "before": None}, "medium"),
        ({"severity": "medium", "kind": "bug"}, "medium"),
        ({"severity": "high"} | dict.fromkeys(FACTS), "high"),
    ],
)
def test_the_facts_set_the_severity_and_without_them_the_grade_stands(review, fields, severity):
    result = review(**fields)
    assert [finding.severity for finding in result.findings] == [severity]
    assert (result.verdict.outcome == "approve") == (severity in ("low", "medium"))


@pytest.mark.parametrize(
    ("kind", "ground", "severity", "outcome"),
    [
        ("regression", "overrated", "medium", "request_changes"),
        ("regression", "overrated", None, "request_changes"),
        ("regression", None, "low", "request_changes"),
        ("regression", "wrong", None, "approve"),
        ("regression", None, None, "approve"),
        ("regression", "not_new", "medium", "approve"),
        ("regression", "intended", "low", "approve"),
        ("regression", "harmless", "low", "approve"),
        ("new", "overrated", "medium", "approve"),
    ],
)
def test_a_regression_is_lowered_only_by_disputing_a_fact(review, model, kind, ground, severity, outcome):
    refutation = {"finding": 1, "reason": "So.", "quote": "if number < 1:", "ground": ground, "severity": severity}
    model.answers["verifier"] = {"refuted": [refutation]}
    assert review(kind=kind).verdict.outcome == outcome
    assert "| When: Page 1 is asked for" in model.of("verifier")[0].prompt


@pytest.mark.parametrize(
    ("grade", "block_on", "outcome"),
    [
        ("low", "high", "hold"),
        ("medium", "high", "hold"),
        ("medium", "medium", "request_changes"),
        ("medium", "critical", "approve"),
    ],
)
def test_a_rare_regression_waits_for_a_person_where_a_common_one_blocks(review, branch, grade, block_on, outcome):
    branch.config = {"verdict": {"block_on": block_on}}
    result = review(severity=grade)
    assert (result.verdict.outcome, [finding.severity for finding in result.findings]) == (outcome, ["medium"])
    assert (result.verdict.conclusion == "success") == (outcome == "approve")


@pytest.mark.parametrize(
    ("ground", "severity", "outcome"),
    [("overrated", "low", "hold"), ("not_new", "medium", "approve"), ("harmless", "low", "approve")],
)
def test_a_rare_regression_holds_until_a_fact_is_disputed(review, model, ground, severity, outcome):
    refutation = {"finding": 1, "reason": "So.", "quote": "if number < 1:", "ground": ground, "severity": severity}
    model.answers["verifier"] = {"refuted": [refutation]}
    assert review(severity="medium").verdict.outcome == outcome


def test_the_comment_shows_before_and_after_as_text(review):
    [finding] = review(after="Rows 11\nto <b>20</b>").findings
    comment = finding_comment(finding, "en", Links())
    assert "- When: Page 1 is asked for\n- Before: Rows 1 to 10\n- Now: Rows 11 to " in comment
    assert "<b>20" not in comment
