"""A finding lands on the code that it quotes, once."""

from dataclasses import replace

import pytest

from agents import History
from agents.verdict.findings import inline_findings
from tests.agents.pipeline.samples import PATH, RIGHT, SKIPS, WRONG, assessment, filler
from tests.fakes.branch import places, reasons
from tests.fakes.model import Flaw

LOOKUP = """\
def find(db, name):
    query = "SELECT * FROM users WHERE name = '" + name + "'"
    return db.execute(query)
"""


@pytest.mark.parametrize(
    "mistake",
    [
        {"line": 99},
        {"line": "L5-6"},
        {"line": None, "severity": "Major", "category": "bug"},
        {"path": f"b/{PATH}"},
        {"path": "pagination.py"},
        {"quote": "5+     start = number * size"},
        {"quote": "start = number*size\n"},
        {"quote": "number * size"},
        {"quote": "start = number * size\n...\nreturn x"},
    ],
)
def test_a_models_copying_mistakes_are_corrected(branch, model, mistake):
    model.answers["quality"] = assessment(SKIPS.finding() | mistake, None)
    [finding] = branch.review({PATH: WRONG}).findings
    assert (finding.path, finding.line, finding.quote, finding.severity) == (
        PATH,
        5,
        "    start = number * size",
        "high",
    )


def test_an_answer_of_only_malformed_findings_is_no_clean_review(branch, model):
    model.answers["quality"] = '{"score": 9, "findings": ["it is off by one"]}'
    assert branch.review({PATH: WRONG}).verdict.conclusion == "action_required"


def test_of_two_equal_lines_the_changed_one_is_meant(branch, model):
    branch.main = {PATH: WRONG}
    model.flaws = [replace(SKIPS, line=1)]
    assert places(branch.review({PATH: WRONG + "\n\n" + WRONG.replace("page(", "leaf(")})) == [(PATH, 13)]


def test_a_removed_check_is_a_finding_on_the_left(branch, model):
    branch.main = {PATH: RIGHT}
    model.flaws = [Flaw(PATH, 3, "if number < 1:", suggestion="    if number < 2:")]
    [finding] = branch.review(
        {PATH: RIGHT.replace('    if number < 1:\n        raise ValueError("no such page")\n', "")}
    ).findings
    assert (finding.side, finding.line, finding.in_diff, finding.suggestion) == ("left", 3, True, None)


def test_a_finding_on_the_old_side_of_an_edit_blocks_unless_the_verifier_quotes_the_fix(branch, model):
    branch.main, model.flaws = {PATH: WRONG}, [SKIPS]
    assert branch.review({PATH: RIGHT}).verdict.outcome == "request_changes"
    refutation = {"finding": 1, "ground": "wrong", "quote": RIGHT.split("\n")[4], "reason": "The change fixes it."}
    branch.history, model.answers["verifier"] = History(), {"refuted": [refutation]}
    review = branch.review()
    assert (review.verdict.outcome, review.findings) == ("approve", ())


def test_a_true_finding_outside_the_diff_counts_but_gets_no_comment(branch, model):
    branch.main = {"app/views.py": "first = page(rows, 0, 10)\n"}
    model.answers["quality"] = assessment(Flaw("app/views.py", 1, "page(rows, 0, 10)").finding())
    review = branch.review({PATH: RIGHT})
    assert (review.verdict.outcome, places(review)) == ("request_changes", [("app/views.py", 1)])
    assert not inline_findings(review.findings, branch.rules)


def test_an_invented_nit_is_dropped(branch, model):
    model.answers["quality"] = assessment(replace(SKIPS, severity="medium").finding(), score=9)
    review = branch.review({PATH: RIGHT})
    assert (review.verdict.outcome, review.findings, len(model.of("quality"))) == ("approve", (), 1)
    assert "dropped" in str(review.notes[0])


def test_an_invented_blocker_is_asked_about_and_then_holds(branch, model):
    model.answers["quality"] = assessment(SKIPS.finding())
    review = branch.review({PATH: RIGHT})
    assert (review.verdict.conclusion, review.findings, len(model.of("quality"))) == ("action_required", (), 2)
    assert "Asked twice" in reasons(review)


def test_a_blocker_that_is_quoted_right_the_second_time_stands(branch, model):
    model.flaws = [SKIPS]
    model.script(assessment(SKIPS.finding() | {"quote": "begin = n * size"}), agent="quality")
    review = branch.review({PATH: WRONG})
    assert (places(review), review.coverage.unreviewed) == ([(PATH, 5)], ())


def test_two_agents_with_one_flaw_make_one_finding(branch, model):
    model.flaws = [replace(SKIPS, severity="medium"), replace(SKIPS, agent="security", title="Off by one")]
    assert [finding.title for finding in branch.review({PATH: WRONG}).findings] == ["Off by one"]


def test_two_flaws_on_one_line_stay_two(branch, model):
    model.flaws = [SKIPS, replace(SKIPS, title="A negative size is accepted")]
    assert len({finding.id for finding in branch.review({PATH: WRONG}).findings}) == 2


@pytest.mark.parametrize("quote", ["query = ", "return db.execute(query)"])
def test_an_agent_and_an_analyzer_make_one_finding_that_no_model_can_remove(branch, model, quote):
    model.flaws = [Flaw("users.py", 2, quote, "SQL injection through the name", "security", "critical", "security")]
    [finding] = branch.review({"users.py": LOOKUP}).findings
    assert (finding.source, finding.cwe, finding.severity) == ("analyzer", 89, "critical")
    assert not model.of("verifier")


def test_one_mistake_in_many_files_is_one_comment_and_one_penalty(branch, model):
    paths = [f"app/paging_{index}.py" for index in range(40)]
    model.flaws = [replace(SKIPS, path=path, severity="medium") for path in paths]
    review = branch.review(dict.fromkeys(paths, WRONG))
    [comment] = inline_findings(review.findings, branch.rules)
    assert (len(review.findings), len(comment.also), review.scores.quality.from_findings) == (40, 39, 9.5)


def test_folding_keeps_the_most_severe_and_the_verdict(branch, model):
    branch.config = {"comments": {"max": 1, "min_severity": "critical"}}
    model.flaws = [SKIPS, Flaw("steps.py", 1, "def step_1_0", "A clumsy name", severity="low")]
    review = branch.review({PATH: WRONG, "steps.py": filler(1)})
    assert (review.verdict.outcome, len(review.findings)) == ("request_changes", 2)
    assert not inline_findings(review.findings, branch.rules)
