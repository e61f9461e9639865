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


def test_a_fix_is_marked_and_resolved_and_a_revert_reopens_the_same_thread(world):
    pull = blocked(world)
    world.push(pull, {PATH: SOUND})
    assert world.conclusion(pull) == "success" and pull.standing == "APPROVED"
    [thread] = pull.threads
    assert thread.resolved and f"Fixed in {pull.head[:7]}" in thread.shown

    world.push(pull, {PATH: BROKEN})
    assert world.conclusion(pull) == "failure" and pull.standing == "CHANGES_REQUESTED"
    assert pull.threads == [thread] and not thread.resolved and "Fixed" not in thread.shown
    assert len(pull.comments) == 1


def test_several_fixes_are_marked_in_two_requests(world):
    pull = blocked(world, {PATH: BROKEN, OTHER_PATH: OTHER_BROKEN})
    world.repository.installation.calls.clear()
    world.push(pull, {PATH: SOUND, OTHER_PATH: OTHER_SOUND})
    assert world.conclusion(pull) == "success"
    assert [(thread.resolved, "Fixed in" in thread.shown) for thread in pull.threads] == [(True, True)] * 2
    calls = world.repository.installation.calls
    assert sum("/pulls/comments/" in call.route or "mutation" in str(call.body) for call in calls) == 2


def test_a_fix_is_marked_where_threads_may_not_be_resolved(world):
    world.repository.installation.permissions["contents"] = "read"
    pull = blocked(world)
    world.push(pull, {PATH: SOUND})
    assert world.conclusion(pull) == "success"
    assert "Fixed" in pull.threads[0].shown and not pull.threads[0].resolved


def test_a_push_that_changes_no_finding_notifies_nobody_and_a_rebase_asks_nothing(world):
    pull = blocked(world)
    world.model.flaws[0] = replace(FLAW, title="The unit conversion is upside down")
    world.push(pull, {PATH: MOVED})
    assert world.conclusion(pull) == "failure"

    world.model.calls.clear()
    for update in (world.rebase, world.merge_base_branch):
        world.on_main({f"{update.__name__}.txt": "Elsewhere.\n"})
        update(pull)
        assert world.conclusion(pull) == "failure"
    assert not world.model.calls
    assert (len(pull.reviews), len(pull.threads), len(pull.comments)) == (1, 1, 1)


def test_a_comment_keeps_up_when_its_finding_turns_out_graver(world):
    world.model.flaws = [replace(FLAW, title="A vague name", severity="medium")]
    pull = world.open({PATH: BROKEN})
    assert world.conclusion(pull) == "success"
    world.model.flaws = [FLAW]
    world.push(pull, {PATH: MOVED})
    assert world.conclusion(pull) == "failure"
    [thread] = pull.threads
    assert "High" in thread.shown and FLAW.title in thread.shown


def test_the_summary_tells_new_from_fixed(world):
    pull = blocked(world)
    world.push(pull, {PATH: SOUND, OTHER_PATH: OTHER_BROKEN})
    assert world.conclusion(pull) == "failure"
    assert "1 new" in pull.summaries[0].shown and "1 fixed" in pull.summaries[0].shown
    assert [(thread.path, thread.resolved) for thread in pull.threads] == [(PATH, True), (OTHER_PATH, False)]


def test_an_approval_is_renewed_and_does_not_outlive_a_commit_that_was_not_read(world):
    pull = approved(world)
    world.push(pull, {OTHER_PATH: OTHER_SOUND})
    assert world.conclusion(pull) == "success"
    assert [(review.state, review.commit) for review in pull.reviews] == [("APPROVED", c) for c in pull.commits]

    world.model.intercept = lambda call: failure(401, "Incorrect API key", "invalid_api_key")
    world.push(pull, {PATH: BROKEN})
    assert world.conclusion(pull) == "action_required" and pull.standing is None


def test_an_approval_does_not_outlive_a_push_to_a_draft(world):
    pull = approved(world)
    world.to_draft(pull)
    world.push(pull, {PATH: BROKEN})
    world.settle()
    assert pull.standing is None and not pull.checks


def test_a_push_does_not_wait_for_the_stale_review(world):
    stuck = threading.Event()
    world.model.flaws.append(FLAW)
    world.model.intercept = lambda call: None if FLAW.quote in call.prompt else stuck.wait(60) and None
    pull = world.open({PATH: SOUND})
    world.model.wait_for_calls(2)
    world.push(pull, {PATH: BROKEN})
    world.model.intercept = lambda call: None
    assert world.conclusion(pull) == "failure"
    stuck.set()
    world.settle()
    assert [review.state for review in pull.reviews] == ["CHANGES_REQUESTED"]
    assert [check.conclusion for check in world.repository.checks] == ["cancelled", "failure"]


def test_no_verdict_is_posted_for_a_commit_that_was_overtaken_unannounced(world):
    world.model.flaws.append(FLAW)
    world.model.gate.clear()
    pull = world.open({PATH: SOUND})
    world.model.wait_for_calls()
    with world.holding_webhooks():
        world.push(pull, {PATH: BROKEN})
    world.model.gate.set()
    assert world.conclusion(pull) == "failure"
    assert [review.commit for review in pull.reviews] == [pull.head] and not unfinished(world)


def test_closing_stops_the_work_and_reopening_takes_it_up(world):
    world.model.gate.clear()
    pull = world.open({PATH: SOUND})
    world.model.wait_for_calls()
    world.close(pull)
    assert world.conclusion(pull) == "cancelled"
    world.model.gate.set()
    world.settle()
    assert not pull.said and not world.model.of("reporter")

    world.reopen(pull)
    wait_for(lambda: pull.conclusions[-1] == "success", "the review")


def test_deliveries_that_are_late_and_out_of_order_do_no_harm(world):
    world.model.flaws.append(FLAW)
    with world.holding_webhooks() as late:
        pull = world.open({PATH: SOUND})
        world.close(pull)
        world.reopen(pull)
        world.push(pull, {OTHER_PATH: OTHER_SOUND})
        world.push(pull, {PATH: BROKEN})
    for delivery in reversed(late):
        world.send(*delivery)
    world.settle()
    assert {(check.head, check.conclusion) for check in world.repository.checks} == {(pull.head, "failure")}
    assert (len(pull.reviews), len(pull.threads), len(pull.comments)) == (1, 1, 1)


def test_push_delay_lets_a_run_of_pushes_cost_one_review(world):
    world.configure("auto_review: {push_delay: 3}")
    pull = approved(world)
    world.model.calls.clear()
    world.push(pull, {PATH: BROKEN})
    wait_for(lambda: pull.checks, "the check to show that a review will come")
    world.push(pull, {PATH: SOUND, OTHER_PATH: OTHER_SOUND})
    assert world.conclusion(pull) == "success"
    assert not any(FLAW.quote in call.prompt for call in world.model.calls) and not unfinished(world)


def test_readings_are_shared_by_a_repositorys_pull_requests_and_by_no_others(world):
    blocked(world)
    world.model.calls.clear()
    blocked(world, title="The same change, higher in the stack")
    assert not reviewers_asked(world)
    blocked(world.neighbour("warehouse"), title="The same change, elsewhere")
    assert reviewers_asked(world)


def test_a_push_is_not_lost_when_its_webhook_outruns_the_api(world):
    pull = approved(world)
    with world.holding_webhooks() as early:
        world.push(pull, {PATH: BROKEN})
    pushed = pull.commits.pop()
    world.send(*early[0])
    world.settle()
    pull.commits.append(pushed)
    assert world.conclusion(pull) == "failure"
