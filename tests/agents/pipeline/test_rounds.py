"""From push to push: a finding is posted once and stays open until it is fixed, dismissed or overridden."""

from dataclasses import replace

import pytest

from agents import Review, reconsider
from agents.types.history import Approval, Dismissal
from tests.agents.pipeline.samples import PATH, RIGHT, SKIPS, WRONG, filler
from tests.fakes.branch import places, reasons
from tests.fakes.model import Flaw, failure


@pytest.fixture
def first(branch, model):
    model.flaws = [SKIPS]
    return branch.review({PATH: WRONG})


def ids(findings):
    return [finding.id for finding in findings]


def dismiss(branch, finding, **how):
    branch.history = replace(branch.history, dismissals=(Dismissal(finding=finding, by="ada", **how),))


def test_a_push_sends_only_what_changed(branch, model, first):
    review = branch.review({"steps.py": filler(1)})
    assert (review.findings, review.coverage.reused) == (first.findings, 1)
    assert not any(SKIPS.quote in call.prompt for call in model.of("quality"))


def test_a_one_file_push_to_200_files_costs_under_a_tenth_of_the_first_review(branch):
    first = branch.review({f"steps/part_{n}.py": filler(n) for n in range(200)})
    second = branch.review({"steps/part_7.py": filler(7, functions=6)})
    assert len(second.coverage.reviewed) == 200
    assert 0 < second.usage.input_tokens < first.usage.input_tokens / 10


def test_a_rebase_that_moves_the_lines_asks_nothing(branch, model):
    top = filler(1) + "\n\n"
    branch.main, model.flaws = {PATH: top + RIGHT}, [SKIPS]
    first = branch.review({PATH: top + WRONG})
    branch.main = {PATH: "import os\n" + top + RIGHT}
    second = branch.review({PATH: "import os\n" + top + WRONG})
    assert (ids(second.findings), second.findings[0].line) == (ids(first.findings), first.findings[0].line + 1)
    assert (second.facts.fingerprint, second.overview, model.calls) == (
        first.facts.fingerprint,
        first.overview,
        [],
    )


@pytest.mark.parametrize("edit", [{"config": {"instructions": "Be strict."}}, {"settings": {"model": "another"}}])
def test_other_instructions_or_another_model_cause_a_new_review(branch, model, first, edit):
    vars(branch).update(edit)
    assert ids(branch.review().findings) == ids(first.findings)
    assert model.of("quality")


def test_a_reworded_and_lowered_finding_is_the_same_finding(branch, model, first):
    model.flaws = [replace(SKIPS, title="Offset looks odd", severity="low")]
    [finding] = branch.review({PATH: "import os\n" + WRONG}).findings
    assert (finding.id, finding.line, finding.title, finding.severity) == (first.findings[0].id, 6, SKIPS.title, "high")


def test_a_finding_follows_its_file_to_a_new_name(branch, model, first):
    model.flaws = [replace(SKIPS, path="app/pages.py")]
    review = branch.review({PATH: None, "app/pages.py": WRONG})
    assert (ids(review.findings), places(review), review.fixed) == (ids(first.findings), [("app/pages.py", 5)], ())


def test_a_finding_follows_a_file_that_is_deleted_and_written_anew(branch, model):
    branch.main, model.flaws = {PATH: RIGHT}, [SKIPS]
    first = branch.review({PATH: WRONG})
    model.flaws = []
    review = branch.review({PATH: None, "app/pages.py": WRONG})
    assert (ids(review.findings), places(review), review.fixed) == (ids(first.findings), [("app/pages.py", 5)], ())


def test_taking_a_copy_out_fixes_that_copy(branch, model):
    model.flaws = [replace(SKIPS, path=path) for path in ("a.py", "b.py")]
    a, b = branch.review({"a.py": WRONG, "b.py": WRONG}).findings
    model.flaws.pop(0)
    review = branch.review({"a.py": None, "b.py": "import os\n" + WRONG})
    assert (ids(review.findings), ids(review.fixed)) == ([b.id], [a.id])


def test_the_finding_that_has_the_comment_stays_the_leader_of_its_group(branch, model, first):
    model.flaws.append(replace(SKIPS, path="a.py"))
    for edit in ({"a.py": WRONG}, {"steps.py": filler(1)}):
        assert [finding.id for finding in branch.review(edit).findings if not finding.same_as] == ids(first.findings)


def test_the_same_flaw_quoted_by_the_next_line_is_the_same_finding(branch, model, first):
    model.flaws = [Flaw(PATH, 7, "return items[start : start + size]", "The first page is always skipped")]
    assert ids(branch.review({PATH: "import os\n" + WRONG}).findings) == ids(first.findings)


def test_a_flaw_of_the_same_kind_elsewhere_is_another_finding(branch):
    bad = 'def find(db, name):\n    db.execute("SELECT 1 FROM t WHERE n = \'" + name + "\'")\n'
    first = branch.review({"users.py": bad})
    other = 'def drop(cursor, key):\n    cursor.execute(f"DELETE FROM u WHERE id = {key}")\n'
    review = branch.review({"users.py": filler(1, 10) + "\n\n" + other})
    assert ids(review.fixed) == ids(first.findings) and len(review.findings) == 1


def test_a_finding_can_be_fixed_after_its_agent_has_left_the_config(branch, model):
    branch.config = {"agents": [{"name": "paging", "instructions": "Mind the offsets."}]}
    model.flaws = [replace(SKIPS, agent="paging")]
    first = branch.review({PATH: WRONG})
    branch.config = {}
    assert ids(branch.review({PATH: RIGHT}).fixed) == ids(first.findings) != []


def test_a_finding_that_is_not_reported_again_stays_open(branch, model, first):
    model.flaws = []
    review = branch.review({PATH: "import os\n" + WRONG})
    assert (ids(review.findings), review.fixed) == (ids(first.findings), ())


def test_a_finding_is_fixed_if_its_lines_change_and_it_is_not_reported_again(branch, model, first):
    review = branch.review({PATH: RIGHT})
    assert (review.verdict.outcome, ids(review.fixed)) == ("approve", ids(first.findings))
    assert SKIPS.title in model.of("quality")[0].prompt


def test_a_fix_that_does_not_fix_keeps_the_finding(branch, model, first):
    model.flaws = [replace(SKIPS, quote="start = size * number")]
    review = branch.review({PATH: WRONG.replace("number * size", "size * number")})
    assert (ids(review.findings), review.fixed) == (ids(first.findings), ())


def test_a_fix_that_could_not_be_read_is_not_called_one(branch, model, first):
    model.intercept = lambda call: failure(401, "Bad key", "invalid_api_key")
    review = branch.review({PATH: RIGHT})
    assert (ids(review.findings), review.fixed) == (ids(first.findings), ())
    model.intercept = lambda call: None
    assert ids(branch.review().fixed) == ids(first.findings)


def test_the_verifier_can_show_a_fix_in_another_file(branch, model, first):
    case = {"finding": 1, "path": "app/views.py", "quote": "page(rows, asked - 1, 10)", "reason": "Shifted."}
    model.answers["verifier"] = {"refuted": [case]}
    review = branch.review({"app/views.py": "def show(page, rows, asked):\n    return page(rows, asked - 1, 10)\n"})
    assert (review.verdict.outcome, ids(review.fixed)) == ("approve", ids(first.findings))
    assert case["quote"] in model.of("verifier")[0].prompt


def test_taking_the_file_out_fixes_it(branch, first):
    assert ids(branch.review({PATH: None, "steps.py": filler(1)}).fixed) == ids(first.findings)


def test_an_analyzers_finding_lasts_while_it_fires_whatever_becomes_of_the_model(branch, model):
    bad = 'def find(db, name):\n    db.execute("SELECT 1 FROM t WHERE n = \'" + name + "\'")\n'
    first = branch.review({"users.py": bad})
    assert ids(branch.review({"users.py": bad.replace("SELECT 1", "SELECT 2")}).findings) == ids(first.findings)
    model.intercept = lambda call: failure(401, "Bad key", "invalid_api_key")
    good = 'def find(db, name):\n    db.execute("SELECT 1 FROM t WHERE n = ?", [name])\n'
    assert ids(branch.review({"users.py": good}).fixed) == ids(first.findings) != []


def test_a_dismissal_works_on_a_stored_review_and_lasts(branch, model, first):
    dismiss(branch, first.findings[0])
    stored = Review.model_validate_json(first.model_dump_json())
    assert reconsider(stored, branch.rules, branch.history).verdict.outcome == "approve"
    model.flaws = [replace(SKIPS, title="Page one is never shown")]
    review = branch.review({PATH: "import os\n" + WRONG})
    assert (review.verdict.outcome, review.findings, review.fixed) == ("approve", (), ())


def test_dismissing_a_nit_does_not_silence_a_more_severe_flaw_on_its_line(branch, model):
    model.flaws = [Flaw(PATH, 5, SKIPS.quote, "A vague name", severity="medium")]
    dismiss(branch, branch.review({PATH: WRONG}).findings[0])
    model.flaws = [SKIPS]
    assert branch.review({PATH: "import os\n" + WRONG}).verdict.outcome == "request_changes"


def test_a_blocker_withdrawn_on_the_authors_word_leaves_a_hold(branch, first):
    dismiss(branch, first.findings[0], needs_person=True)
    assert reconsider(first, branch.rules, branch.history).verdict.conclusion == "action_required"
    assert branch.review({"steps.py": filler(1)}).verdict.conclusion == "action_required"


def test_only_an_override_lifts_a_block_and_only_for_that_change(branch, first):
    approval = Approval(by="ada", fingerprint=first.facts.fingerprint)
    branch.history = replace(branch.history, approvals=(approval,))
    assert branch.review().verdict.outcome == "request_changes"

    branch.history = replace(branch.history, approvals=(approval.model_copy(update={"override": True}),))
    review = branch.review()
    assert (review.verdict.outcome, review.verdict.passed_by) == ("approve", "ada")
    assert SKIPS.title in reasons(review)
    assert branch.review({"steps.py": filler(1)}).verdict.outcome == "request_changes"


@pytest.mark.parametrize("name", ["F821", "f821", "ruff"])
def test_a_finding_whose_rule_was_turned_off_is_not_called_fixed(branch, name):
    assert [finding.rule for finding in branch.review({"a.py": "print(total)\n"}).findings] == ["F821"]
    branch.config = {"analyzers": {"disable": [name]}}
    review = branch.review()
    assert not review.findings and not review.fixed
