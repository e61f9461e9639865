"""Opening a pull request: what is reviewed, by which rules, and what its author sees."""

from dataclasses import replace

import pytest

from tests.e2e.samples import BROKEN, FLAW, OTHER_PATH, OTHER_SOUND, PATH, SOUND, approved, blocked, unfinished
from tests.fakes.model import failure


def test_a_flaw_gets_one_review_one_summary_and_a_check_that_is_first_and_last(world):
    world.model.flaws.append(replace(FLAW, suggestion="    kilos = grams / 1000"))
    pull = world.open({PATH: BROKEN})
    assert world.conclusion(pull) == "failure"
    world.settle()

    assert [(review.state, review.commit) for review in pull.reviews] == [("CHANGES_REQUESTED", pull.head)]
    [thread], [summary], [check] = pull.threads, pull.comments, pull.checks
    assert (thread.path, thread.line) == (PATH, 2)
    assert "```suggestion\n    kilos = grams / 1000\n```" in thread.shown
    assert FLAW.title in summary.shown and FLAW.title in check.title
    writes = [call.route for call in world.calls if "/repos/" in call.route and not call.route.startswith("GET")]
    assert "check-runs" in writes[0] and "check-runs" in writes[-1]
    assert len(world.calls) <= 12


@pytest.mark.parametrize(
    ("mode", "flawed", "sound"),
    [
        ("approve", ("CHANGES_REQUESTED", "failure"), ("APPROVED", "success")),
        ("gate", ("CHANGES_REQUESTED", "failure"), (None, "success")),
        ("advise", (None, "neutral"), (None, "neutral")),
    ],
)
def test_the_mode_says_how_far_the_bot_goes(world, mode, flawed, sound):
    world.configure(f"verdict: {{mode: {mode}}}")
    world.model.flaws.append(FLAW)
    pull = world.open({PATH: BROKEN})
    assert (world.conclusion(pull), pull.standing)[::-1] == flawed
    world.push(pull, {PATH: SOUND})
    assert (world.conclusion(pull), pull.standing)[::-1] == sound


def test_the_default_branch_overrides_the_organisation_and_the_pull_request_overrides_nothing(world):
    world.configure_organisation("instructions: Weights are in grams.\nverdict: {mode: advise}")
    world.configure("verdict: {mode: approve, treshold: 5}")
    pull = blocked(world, {PATH: BROKEN, ".diffjury.yml": "ignore: [shipping/]"})
    assert "Weights are in grams." in world.model.of("quality")[0].prompt
    assert "treshold" in pull.said and "threshold" in pull.said


def test_a_broken_config_holds_and_names_its_line(world):
    world.configure("language: en\nverdict: {threshold: high}")
    pull = world.open({PATH: SOUND})
    assert world.conclusion(pull) == "action_required"
    assert pull.standing is None and "`.diffjury.yml`, line 2" in pull.summaries[0].shown


def test_a_failure_that_will_not_pass_says_its_cause_and_what_to_do(world):
    world.model.intercept = lambda call: failure(401, "Incorrect API key", "invalid_api_key")
    pull = world.open({PATH: SOUND})
    assert world.conclusion(pull) == "action_required"
    assert "key" in pull.summaries[0].shown and "Comment `/review` to retry" in pull.summaries[0].shown


@pytest.mark.parametrize(
    ("config", "fields", "conclusion"),
    [
        ("auto_review: {skip_authors: [Renovate]}", {"author": "renovate[bot]"}, "neutral"),
        ("auto_review: {branches: ['release/**']}", {}, "neutral"),
        ("auto_review: {enabled: false}", {}, "neutral"),
        ("", {"labels": ["No-Review"]}, "action_required"),
    ],
)
def test_a_pull_request_that_is_passed_over_gets_only_a_check(world, config, fields, conclusion):
    world.configure(config)
    pull = world.open({PATH: SOUND}, **fields)
    assert world.conclusion(pull) == conclusion
    assert not pull.said and not world.model.calls and "`/review`" in pull.checks[0].summary


def test_a_push_does_not_slip_past_a_block_where_reviews_are_on_request(world):
    pull = blocked(world)
    world.configure("auto_review: {enabled: false}")
    world.push(pull, {OTHER_PATH: OTHER_SOUND})
    assert world.conclusion(pull) == "action_required" and pull.standing == "CHANGES_REQUESTED"


def test_a_draft_gets_nothing_until_it_is_ready(world):
    pull = world.open({PATH: SOUND}, draft=True)
    world.settle()
    assert not pull.said and not pull.checks
    world.ready(pull)
    assert world.conclusion(pull) == "success"


def test_only_a_skip_label_starts_a_review_when_it_is_removed(world):
    pull = world.prepare({PATH: SOUND}, labels=["bug"])
    world.unlabel(pull, "bug")
    world.label(pull, "no-review")
    world.settle()
    assert not pull.checks
    world.unlabel(pull, "no-review")
    assert world.conclusion(pull) == "success"


def test_a_new_base_is_a_new_change_and_a_new_title_is_not(world):
    world.model.flaws.append(FLAW)
    lower = world.prepare({PATH: BROKEN})
    upper = world.open({OTHER_PATH: OTHER_SOUND}, base=lower.branch)
    assert world.conclusion(upper) == "success"
    world.announce(upper, "edited", changes={"title": {"from": "Zones"}})
    world.retarget(upper, "main")
    assert world.conclusion(upper, 2) == "failure" and upper.standing == "CHANGES_REQUESTED"


def test_a_merge_queue_gets_its_check(world):
    commit = world.enqueue(approved(world))
    world.settle()
    assert (commit, "success") in world.repository.conclusions


def test_pull_requests_that_share_a_commit_show_the_worst_verdict_until_it_leaves(world):
    first = blocked(world)
    world.configure("auto_review: {skip_authors: [writer]}")
    second = world.open({}, at=first.head, author="writer")
    world.settle()
    assert set(second.conclusions) == {"failure"} and f"#{first.number}" in second.checks[-1].title

    world.close(first)
    world.settle()
    assert second.checks[-1].conclusion == "neutral" and not unfinished(world)
