"""Opening a pull request: what is reviewed, by which rules, and what its author sees."""

from dataclasses import replace

import pytest

from tests.e2e.samples import BROKEN, FLAW, OTHER_PATH, OTHER_SOUND, PATH, SOUND, approved, blocked, unfinished
from tests.fakes.model import failure


def test_a_flaw_gets_one_review_one_summary_and_a_check_that_is_first_and_last(scenario):
    scenario.model.flaws.append(replace(FLAW, suggestion="    kilos = grams / 1000"))
    pull = scenario.open({PATH: BROKEN})
    assert scenario.conclusion(pull) == "failure"
    scenario.settle()

    assert [(review.state, review.commit) for review in pull.reviews] == [("CHANGES_REQUESTED", pull.head)]
    [thread], [summary], [check] = pull.threads, pull.comments, pull.checks
    assert (thread.path, thread.line) == (PATH, 2)
    assert "```suggestion\n    kilos = grams / 1000\n```" in thread.shown
    assert FLAW.title in summary.shown and FLAW.title in check.title
    writes = [call.route for call in scenario.calls if "/repos/" in call.route and not call.route.startswith("GET")]
    assert "check-runs" in writes[0] and "check-runs" in writes[-1]
    assert len(scenario.calls) <= 12


@pytest.mark.parametrize(
    ("mode", "flawed", "sound"),
    [
        ("approve", ("CHANGES_REQUESTED", "failure"), ("APPROVED", "success")),
        ("gate", ("CHANGES_REQUESTED", "failure"), (None, "success")),
        ("advise", (None, "neutral"), (None, "neutral")),
    ],
)
def test_the_mode_says_how_far_the_bot_goes(scenario, mode, flawed, sound):
    scenario.configure(f"verdict: {{mode: {mode}}}")
    scenario.model.flaws.append(FLAW)
    pull = scenario.open({PATH: BROKEN})
    assert (scenario.conclusion(pull), pull.standing)[::-1] == flawed
    scenario.push(pull, {PATH: SOUND})
    assert (scenario.conclusion(pull), pull.standing)[::-1] == sound


def test_silent_mode_reviews_and_posts_only_a_neutral_check(scenario):
    scenario.configure("verdict: {mode: silent}")
    scenario.model.flaws.append(FLAW)
    pull = scenario.open({PATH: BROKEN})
    assert scenario.conclusion(pull) == "neutral" and scenario.model.of("quality")
    asked = [scenario.say(pull, "writer", words) for words in ("/review ask Why?", "/review help", "/review full")]
    assert scenario.conclusion(pull, 2) == "neutral"
    scenario.settle()
    assert not pull.reviews and pull.comments == asked and not any(comment.reactions for comment in asked)

    scenario.configure("verdict: {mode: gate}")
    scenario.say(pull, "writer", "/review")
    assert (scenario.conclusion(pull, 3), pull.standing) == ("failure", "CHANGES_REQUESTED")


def test_the_default_branch_overrides_the_organisation_and_the_pull_request_overrides_nothing(scenario):
    scenario.configure_organisation("instructions: Weights are in grams.\nverdict: {mode: advise}")
    scenario.configure("verdict: {mode: approve, treshold: 5}")
    pull = blocked(scenario, {PATH: BROKEN, ".diffjury.yml": "ignore: [shipping/]"})
    assert "Weights are in grams." in scenario.model.of("quality")[0].prompt
    assert "treshold" in pull.said and "threshold" in pull.said


def test_a_broken_config_holds_and_names_its_line(scenario):
    scenario.configure("language: en\nverdict: {threshold: high}")
    pull = scenario.open({PATH: SOUND})
    assert scenario.conclusion(pull) == "action_required"
    assert pull.standing is None and "`.diffjury.yml`, line 2" in pull.summaries[0].shown


def test_a_permanent_failure_says_its_cause_and_what_to_do(scenario):
    scenario.model.intercept = lambda call: failure(401, "Incorrect API key", "invalid_api_key")
    pull = scenario.open({PATH: SOUND})
    assert scenario.conclusion(pull) == "action_required"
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
def test_a_pull_request_that_is_skipped_gets_only_a_check(scenario, config, fields, conclusion):
    scenario.configure(config)
    pull = scenario.open({PATH: SOUND}, **fields)
    assert scenario.conclusion(pull) == conclusion
    assert not pull.said and not scenario.model.calls and "`/review`" in pull.checks[0].summary


def test_a_push_does_not_slip_past_a_block_where_reviews_are_on_request(scenario):
    pull = blocked(scenario)
    scenario.configure("auto_review: {enabled: false}")
    scenario.push(pull, {OTHER_PATH: OTHER_SOUND})
    assert scenario.conclusion(pull) == "action_required" and pull.standing == "CHANGES_REQUESTED"


def test_a_draft_gets_nothing_until_it_is_ready(scenario):
    pull = scenario.open({PATH: SOUND}, draft=True)
    scenario.settle()
    assert not pull.said and not pull.checks
    scenario.ready(pull)
    assert scenario.conclusion(pull) == "success"


def test_only_a_skip_label_starts_a_review_when_it_is_removed(scenario):
    pull = scenario.prepare({PATH: SOUND}, labels=["bug"])
    scenario.unlabel(pull, "bug")
    scenario.label(pull, "no-review")
    scenario.settle()
    assert not pull.checks
    scenario.unlabel(pull, "no-review")
    assert scenario.conclusion(pull) == "success"


def test_a_new_base_is_a_new_change_and_a_new_title_is_not(scenario):
    scenario.model.flaws.append(FLAW)
    lower = scenario.prepare({PATH: BROKEN})
    upper = scenario.open({OTHER_PATH: OTHER_SOUND}, base=lower.branch)
    assert scenario.conclusion(upper) == "success"
    scenario.announce(upper, "edited", changes={"title": {"from": "Zones"}})
    scenario.retarget(upper, "main")
    assert scenario.conclusion(upper, 2) == "failure" and upper.standing == "CHANGES_REQUESTED"


def test_a_merge_queue_gets_its_check(scenario):
    commit = scenario.enqueue(approved(scenario))
    scenario.settle()
    assert (commit, "success") in scenario.repository.conclusions


def test_pull_requests_that_share_a_commit_show_the_worst_verdict_until_it_leaves(scenario):
    first = blocked(scenario)
    scenario.configure("auto_review: {skip_authors: [writer]}")
    second = scenario.open({}, at=first.head, author="writer")
    scenario.settle()
    assert set(second.conclusions) == {"failure"} and f"#{first.number}" in second.checks[-1].title

    scenario.close(first)
    scenario.settle()
    assert second.checks[-1].conclusion == "neutral" and not unfinished(scenario)
