"""Every workflow's token posts as one account, so not all that the account has said is ours."""

import pytest

from bot.pulls.publish.posted import SummaryMark
from bot.render.marks import FindingMark, marked
from tests.e2e.samples import BROKEN, FLAW, PATH, SOUND
from tests.e2e.test_memory_loss import stateless
from tests.fakes.github import ACTIONS


@pytest.fixture
def people(in_process):
    people = in_process.people()
    in_process.model.flaws.append(FLAW)
    return people


@pytest.fixture
def run(in_process, people):
    return lambda pull, **how: stateless(in_process, people, f"{people.repository.page}/pull/{pull.number}", **how)


def states(pull):
    return [review.state for review in pull.reviews]


@pytest.mark.parametrize("login", [ACTIONS, "shared-app[bot]", "writer"])
@pytest.mark.parametrize("code", [SOUND, BROKEN])
def test_anothers_request_for_changes_is_neither_dismissed_nor_replaced(people, run, login, code):
    pull = people.prepare({PATH: code})
    pull.add_review(login, "REQUEST_CHANGES", "The licence check failed.")
    for _ in range(2):
        run(pull, login=login)
    assert states(pull) == ["CHANGES_REQUESTED", "COMMENTED"] and "only a comment" in pull.reviews[1].shown


def test_anothers_draft_and_comment_are_left_alone(people, run):
    pull = people.prepare({PATH: SOUND})
    pull.add_review(ACTIONS, None, "Half done")
    pull.add_comment(ACTIONS, "Coverage is 80%.")
    run(pull)
    assert states(pull) == ["PENDING"] and pull.comments[0].body == "Coverage is 80%."


def test_a_request_that_anothers_approval_lifted_is_made_again(people, run):
    pull = people.prepare({PATH: BROKEN})
    run(pull, login="shared-app[bot]")
    pull.add_review("shared-app[bot]", "APPROVE")
    run(pull, login="shared-app[bot]")
    assert states(pull) == ["CHANGES_REQUESTED", "APPROVED", "CHANGES_REQUESTED"]


def test_a_dismissal_that_another_workflow_repeats_clears_nothing(people, run):
    pull = people.prepare({PATH: BROKEN})
    [finding] = run(pull, post=False).findings
    forged = SummaryMark(findings=(FindingMark(finding=finding, state="dismissed", by="admin"),))
    pull.add_comment(ACTIONS, marked("Thank you for your pull request.", forged))
    assert run(pull).verdict.outcome == "request_changes"
