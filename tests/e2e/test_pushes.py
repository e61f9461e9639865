"""Pushes converge, fixes lift the block, and stale work stops."""

import threading
from dataclasses import replace

from tests.e2e.samples import (
    BROKEN,
    FLAW,
    MOVED,
    OTHER_BROKEN,
    OTHER_PATH,
    OTHER_SOUND,
    PATH,
    SOUND,
    approved,
    blocked,
    reviewers_asked,
    unfinished,
)
from tests.fakes.model import failure
from tests.fakes.product import wait_for


def test_a_fix_is_marked_and_resolved_and_a_revert_reopens_the_same_thread(scenario):
    pull = blocked(scenario)
    scenario.push(pull, {PATH: SOUND})
    assert scenario.conclusion(pull) == "success" and pull.standing == "APPROVED"
    [thread] = pull.threads
    assert thread.resolved and f"Fixed in {pull.head[:7]}" in thread.shown

    scenario.push(pull, {PATH: BROKEN})
    assert scenario.conclusion(pull) == "failure" and pull.standing == "CHANGES_REQUESTED"
    assert pull.threads == [thread] and not thread.resolved and "Fixed" not in thread.shown
    assert len(pull.comments) == 1


def test_several_fixes_are_marked_in_two_requests(scenario):
    pull = blocked(scenario, {PATH: BROKEN, OTHER_PATH: OTHER_BROKEN})
    scenario.repository.installation.calls.clear()
    scenario.push(pull, {PATH: SOUND, OTHER_PATH: OTHER_SOUND})
    assert scenario.conclusion(pull) == "success"
    assert [(thread.resolved, "Fixed in" in thread.shown) for thread in pull.threads] == [(True, True)] * 2
    calls = scenario.repository.installation.calls
    assert sum("/pulls/comments/" in call.route or "mutation" in str(call.body) for call in calls) == 2


def test_a_fix_is_marked_where_threads_may_not_be_resolved(scenario):
    scenario.repository.installation.permissions["contents"] = "read"
    pull = blocked(scenario)
    scenario.push(pull, {PATH: SOUND})
    assert scenario.conclusion(pull) == "success"
    assert "Fixed" in pull.threads[0].shown and not pull.threads[0].resolved


def test_a_push_that_changes_no_finding_notifies_nobody_and_a_rebase_asks_nothing(scenario):
    pull = blocked(scenario)
    scenario.model.flaws[0] = replace(FLAW, title="The unit conversion is upside down")
    scenario.push(pull, {PATH: MOVED})
    assert scenario.conclusion(pull) == "failure"

    scenario.model.calls.clear()
    for update in (scenario.rebase, scenario.merge_base_branch):
        scenario.on_main({f"{update.__name__}.txt": "Elsewhere.\n"})
        update(pull)
        assert scenario.conclusion(pull) == "failure"
    assert not scenario.model.calls
    assert (len(pull.reviews), len(pull.threads), len(pull.comments)) == (1, 1, 1)


def test_a_comment_keeps_up_when_its_finding_turns_out_more_severe(scenario):
    scenario.model.flaws = [replace(FLAW, title="A vague name", severity="medium")]
    pull = scenario.open({PATH: BROKEN})
    assert scenario.conclusion(pull) == "success"
    scenario.model.flaws = [FLAW]
    scenario.push(pull, {PATH: MOVED})
    assert scenario.conclusion(pull) == "failure"
    [thread] = pull.threads
    assert "High" in thread.shown and FLAW.title in thread.shown


def test_the_summary_tells_new_from_fixed(scenario):
    pull = blocked(scenario)
    scenario.push(pull, {PATH: SOUND, OTHER_PATH: OTHER_BROKEN})
    assert scenario.conclusion(pull) == "failure"
    assert "1 new" in pull.summaries[0].shown and "1 fixed" in pull.summaries[0].shown
    assert [(thread.path, thread.resolved) for thread in pull.threads] == [(PATH, True), (OTHER_PATH, False)]


def test_an_approval_is_renewed_and_does_not_outlive_a_commit_that_was_not_read(scenario):
    pull = approved(scenario)
    scenario.push(pull, {OTHER_PATH: OTHER_SOUND})
    assert scenario.conclusion(pull) == "success"
    assert [(review.state, review.commit) for review in pull.reviews] == [("APPROVED", c) for c in pull.commits]

    scenario.model.intercept = lambda call: failure(401, "Incorrect API key", "invalid_api_key")
    scenario.push(pull, {PATH: BROKEN})
    assert scenario.conclusion(pull) == "action_required" and pull.standing is None


def test_an_approval_does_not_outlive_a_push_to_a_draft(scenario):
    pull = approved(scenario)
    scenario.to_draft(pull)
    scenario.push(pull, {PATH: BROKEN})
    scenario.settle()
    assert pull.standing is None and not pull.checks


def test_a_push_does_not_wait_for_the_stale_review(scenario):
    stuck = threading.Event()
    scenario.model.flaws.append(FLAW)
    scenario.model.intercept = lambda call: None if FLAW.quote in call.prompt else stuck.wait(60) and None
    pull = scenario.open({PATH: SOUND})
    scenario.model.wait_for_calls(2)
    scenario.push(pull, {PATH: BROKEN})
    scenario.model.intercept = lambda call: None
    assert scenario.conclusion(pull) == "failure"
    stuck.set()
    scenario.settle()
    assert [review.state for review in pull.reviews] == ["CHANGES_REQUESTED"]
    assert [check.conclusion for check in scenario.repository.checks] == ["cancelled", "failure"]


def test_no_verdict_is_posted_for_a_commit_that_was_replaced_without_a_webhook(scenario):
    scenario.model.flaws.append(FLAW)
    scenario.model.gate.clear()
    pull = scenario.open({PATH: SOUND})
    scenario.model.wait_for_calls()
    with scenario.holding_webhooks():
        scenario.push(pull, {PATH: BROKEN})
    scenario.model.gate.set()
    assert scenario.conclusion(pull) == "failure"
    assert [review.commit for review in pull.reviews] == [pull.head] and not unfinished(scenario)


def test_closing_stops_the_work_and_reopening_takes_it_up(scenario):
    scenario.model.gate.clear()
    pull = scenario.open({PATH: SOUND})
    scenario.model.wait_for_calls()
    scenario.close(pull)
    assert scenario.conclusion(pull) == "cancelled"
    scenario.model.gate.set()
    scenario.settle()
    assert not pull.said and not scenario.model.of("reporter")

    scenario.reopen(pull)
    wait_for(lambda: pull.conclusions[-1] == "success", "the review")


def test_deliveries_that_are_late_and_out_of_order_do_no_harm(scenario):
    scenario.model.flaws.append(FLAW)
    with scenario.holding_webhooks() as late:
        pull = scenario.open({PATH: SOUND})
        scenario.close(pull)
        scenario.reopen(pull)
        scenario.push(pull, {OTHER_PATH: OTHER_SOUND})
        scenario.push(pull, {PATH: BROKEN})
    for delivery in reversed(late):
        scenario.send(*delivery)
    scenario.settle()
    assert {(check.head, check.conclusion) for check in scenario.repository.checks} == {(pull.head, "failure")}
    assert (len(pull.reviews), len(pull.threads), len(pull.comments)) == (1, 1, 1)


def test_push_delay_lets_a_run_of_pushes_cost_one_review(scenario):
    scenario.configure("auto_review: {push_delay: 3}")
    pull = approved(scenario)
    scenario.model.calls.clear()
    scenario.push(pull, {PATH: BROKEN})
    wait_for(lambda: pull.checks, "the check to show that a review will come")
    scenario.push(pull, {PATH: SOUND, OTHER_PATH: OTHER_SOUND})
    assert scenario.conclusion(pull) == "success"
    assert not any(FLAW.quote in call.prompt for call in scenario.model.calls) and not unfinished(scenario)


def test_cached_reviews_are_shared_by_a_repositorys_pull_requests_and_by_no_others(scenario):
    blocked(scenario)
    scenario.model.calls.clear()
    blocked(scenario, title="The same change, higher in the stack")
    assert not reviewers_asked(scenario)
    blocked(scenario.neighbour("warehouse"), title="The same change, elsewhere")
    assert reviewers_asked(scenario)


def test_a_push_is_not_lost_when_its_webhook_outruns_the_api(scenario):
    pull = approved(scenario)
    with scenario.holding_webhooks() as early:
        scenario.push(pull, {PATH: BROKEN})
    pushed = pull.commits.pop()
    scenario.send(*early[0])
    scenario.settle()
    pull.commits.append(pushed)
    assert scenario.conclusion(pull) == "failure"
