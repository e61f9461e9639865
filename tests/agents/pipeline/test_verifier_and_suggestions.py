"""The verifier, and suggestions that apply."""

from dataclasses import replace

import pytest

from tests.agents.pipeline.samples import PATH, SKIPS, WRONG, filler

CALLER = '''\
# Callers subtract one, so this is safe.
NOTE = "numbers are shifted before the call"


def first(rows, asked):
    """Pages are counted from zero here."""
    return page(rows, asked - 1, 10)  # 从零开始
'''
FIX = "    start = (number - 1) * size"


def refuting(quote, path="app/views.py", severity=None):
    return {
        "refuted": [{"finding": 1, "reason": "Callers shift it.", "path": path, "quote": quote, "severity": severity}]
    }


@pytest.fixture
def flawed(branch, model):
    branch.main = {"app/views.py": CALLER, "notes.md": "page is fine\n", "q.sql": "-- page is fine\nSELECT 1;\n"}
    branch.edits, model.flaws = {PATH: WRONG}, [SKIPS]
    return branch


def test_code_refutes_a_finding_and_the_refutation_is_cached(flawed, model):
    model.script(refuting("return page(rows, asked - 1, 10)"), agent="verifier")
    review = flawed.review()
    assert (review.verdict.outcome, [finding.title for finding in review.refuted]) == ("approve", [SKIPS.title])
    assert flawed.review({"steps.py": filler(1)}).verdict.outcome == "approve"
    assert not model.of("verifier")


def test_a_refutation_ends_with_the_code_that_it_quoted(flawed, model):
    model.script(refuting("return page(rows, asked - 1, 10)"), agent="verifier")
    flawed.review()
    assert flawed.review({"app/views.py": CALLER.replace(" - 1", "")}).verdict.outcome == "request_changes"


@pytest.mark.parametrize(
    "answer",
    [
        refuting("# Callers subtract one, so this is safe."),
        refuting("numbers are shifted before the call"),
        refuting('"""Pages are counted from zero here."""'),
        refuting("# 从零开始"),
        refuting("page is fine", "notes.md"),
        refuting("page is fine", "q.sql"),
        refuting("return page(rows, asked - 2, 10)"),
        refuting(""),
        refuting("return page(rows, asked - 1, 10)", severity="critical"),
    ],
)
def test_without_real_code_the_finding_stands(flawed, model, answer):
    model.answers["verifier"] = answer
    assert [finding.severity for finding in flawed.review().findings] == ["high"]


def test_a_lowered_finding_stays_lowered(flawed, model):
    model.script(refuting("asked - 1", severity="medium"), agent="verifier")
    [first] = flawed.review().findings
    [second] = flawed.review({"steps.py": filler(1)}).findings
    assert (first.severity, second.severity, second.id) == ("medium", "medium", first.id)


HIDES = replace(SKIPS, title="Anyone can hide rows", agent="security", category="security", severity="medium")


def test_one_flaw_in_two_agents_words_is_one_comment_from_then_on(flawed, model):
    model.flaws = [SKIPS, HIDES]
    model.script({"refuted": [], "duplicates": [[2, 1]]}, agent="verifier")
    for review in (flawed.review(), flawed.review(), flawed.review({"steps.py": filler(1)})):
        leader, twin = review.findings
        assert (leader.title, leader.same_as, leader.also, twin.same_as) == (SKIPS.title, None, (), leader.id)
        assert review.verdict.outcome == "request_changes"


@pytest.mark.parametrize("duplicates", [[[1, 2]], [[1, 1], [2, 9]], [1, 2], "none", None])
def test_findings_that_lie_apart_are_never_made_one(flawed, model, duplicates):
    model.flaws = [SKIPS, replace(HIDES, line=1, quote="def page(items, number, size):")]
    model.answers["verifier"] = {"refuted": [], "duplicates": duplicates}
    assert [finding.same_as for finding in flawed.review().findings] == [None, None]
    assert len(model.of("verifier")) == 1


@pytest.mark.parametrize(
    ("quote", "suggestion"),
    [
        (SKIPS.quote, FIX),
        (SKIPS.quote, FIX.strip()),
        (SKIPS.quote, f"```python\n{FIX}\n```"),
        ("number * size", "(number - 1) * size"),
    ],
)
def test_code_tidies_a_suggestion_with_no_model(flawed, model, quote, suggestion):
    model.flaws = [replace(SKIPS, quote=quote, suggestion=suggestion)]
    assert flawed.review().findings[0].suggestion == FIX
    assert not model.of("repair")


def test_a_suggestion_keeps_the_files_line_ends(flawed, model):
    model.flaws = [replace(SKIPS, suggestion="    number -= 1\n    start = number * size")]
    review = flawed.review({PATH: WRONG.replace("\n", "\r\n")})
    assert review.findings[0].suggestion == "    number -= 1\r\n    start = number * size"


@pytest.mark.parametrize(
    ("suggestion", "complaint"),
    [
        ("    start = (number - 1 * size", "syntax error"),
        ("    start = number * size", "changes nothing"),
        ("number -= 1\nstart = number * size", "indented"),
        (f"{FIX}\n    return items[start : start + size]", "neighbouring line"),
    ],
)
def test_a_faulty_suggestion_goes_back_with_its_fault(flawed, model, suggestion, complaint):
    model.flaws, model.answers["repair"] = [replace(SKIPS, suggestion=suggestion)], {"suggestion": FIX}
    assert flawed.review().findings[0].suggestion == FIX
    [call] = model.of("repair")
    assert complaint in call.prompt


def test_after_two_repairs_the_suggestion_goes_and_the_finding_stays(flawed, model):
    model.flaws = [replace(SKIPS, suggestion="    start = (")]
    model.script({"suggestion": "    start = [("}, {"suggestion": "    start = {"}, agent="repair")
    assert [(finding.title, finding.suggestion) for finding in flawed.review().findings] == [(SKIPS.title, None)]
    assert len(model.of("repair")) == 2
