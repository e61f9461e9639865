"""People have the last word, on the change that they were looking at."""

from dataclasses import replace

from tests.e2e.samples import (
    BROKEN,
    FLAW,
    MOVED,
    OTHER_BROKEN,
    OTHER_PATH,
    OTHER_SOUND,
    PATH,
    answers,
    blocked,
    held,
    id_of,
)
from tests.fakes.github import BOT
from tests.fakes.product import wait_for


def test_an_approval_with_write_access_lifts_a_hold_and_its_dismissal_restores_it(scenario):
    pull = held(scenario)
    scenario.model.calls.clear()
    scenario.approve(pull, "triager")
    scenario.settle()
    assert pull.conclusions == ["action_required"]

    review = scenario.approve(pull, "maintainer")
    assert scenario.conclusion(pull, 2) == "success" and "maintainer" in pull.summaries[0].shown
    scenario.dismiss(pull, review)
    assert scenario.conclusion(pull, 3) == "action_required"
    assert [review.state for review in pull.reviews if review.author == BOT] == ["COMMENTED"]
    assert not scenario.model.calls


def test_an_approval_survives_a_clean_rebase_and_nothing_else(scenario):
    pull = held(scenario)
    scenario.approve(pull, "writer")
    assert scenario.conclusion(pull, 2) == "success"
    scenario.on_main({"NEWS.md": "Elsewhere.\n"})
    scenario.rebase(pull)
    assert scenario.conclusion(pull) == "success"
    scenario.push(pull, {OTHER_PATH: OTHER_SOUND})
    assert scenario.conclusion(pull) == "action_required"

    scenario.approve(pull, "maintainer", commit=pull.commits[0])
    scenario.settle()
    assert pull.conclusions == ["action_required"]


def test_only_an_override_lifts_a_block_and_it_names_the_person_and_the_finding(scenario):
    pull = blocked(scenario)
    scenario.approve(pull, "maintainer")
    scenario.resolve(pull, pull.threads[0], "maintainer")
    scenario.say(pull, "author", "/review approve")
    scenario.settle()
    assert pull.conclusions == ["failure"] and any("is for anyone" in answer for answer in answers(pull))

    scenario.say(pull, "maintainer", "/review approve")
    assert scenario.conclusion(pull, 2) == "success" and pull.standing == "APPROVED"
    assert "maintainer" in pull.reviews[-1].shown and FLAW.title in pull.reviews[-1].shown

    scenario.push(pull, {OTHER_PATH: OTHER_BROKEN})
    assert scenario.conclusion(pull) == "failure" and pull.standing == "CHANGES_REQUESTED"


def test_an_admin_may_override_their_own(scenario):
    pull = blocked(scenario, author="admin")
    scenario.say(pull, "admin", "/review approve")
    assert scenario.conclusion(pull, 2) == "success"


def test_an_override_does_not_cover_a_push_that_slipped_in_before_it(scenario):
    pull = held(scenario)
    scenario.model.gate.clear()
    scenario.push(pull, {OTHER_PATH: OTHER_SOUND})
    comment = scenario.say(pull, "maintainer", "/review approve")
    wait_for(lambda: comment.reactions, "the command to be heard")
    scenario.model.gate.set()
    scenario.settle()
    assert pull.conclusions == ["action_required"] and pull.standing is None
    assert "has changed since" in answers(pull)[0]


def test_the_button_overrides_the_commit_that_it_is_on(scenario):
    pull = blocked(scenario)
    [stale] = pull.checks
    scenario.push(pull, {OTHER_PATH: OTHER_BROKEN})
    assert scenario.conclusion(pull) == "failure"
    scenario.press(stale, "approve", "maintainer")
    scenario.press(pull.checks[0], "approve", "author")
    scenario.settle()
    assert pull.conclusions == ["failure"] * 2 and "unknown country" in pull.checks[-1].title
    scenario.press(pull.checks[0], "approve", "maintainer")
    assert scenario.conclusion(pull, 3) == "success" and pull.standing == "APPROVED"


def test_findings_are_dismissed_for_good_by_reply_or_by_id_with_no_model_call(scenario):
    pull = blocked(scenario, {PATH: BROKEN, OTHER_PATH: OTHER_BROKEN})
    first, second = pull.threads
    scenario.model.calls.clear()
    scenario.reply(pull, first, "author", "/review dismiss it is fine")
    scenario.reply(pull, first, "writer", "/review dismiss The scale reports kilos, @everyone")
    assert scenario.conclusion(pull, 2) == "failure"
    assert first.resolved and "Dismissed by writer: The scale reports kilos" in first.shown
    assert " @everyone" not in pull.said

    scenario.say(pull, "writer", f"/review dismiss `{id_of(second).upper()}`")
    assert scenario.conclusion(pull, 3) == "success" and pull.standing == "APPROVED"
    assert not scenario.model.calls

    scenario.push(pull, {PATH: MOVED})
    assert scenario.conclusion(pull) == "success" and pull.threads == [first, second]


def test_a_dismissal_covers_the_places_that_its_comment_listed_and_no_later_one(scenario):
    scenario.model.flaws += [replace(FLAW, path=path) for path in ("a.py", "b.py")]
    pull = scenario.open({"a.py": BROKEN, "b.py": BROKEN})
    assert scenario.conclusion(pull) == "failure"
    scenario.reply(pull, pull.threads[0], "writer", "/review dismiss")
    assert scenario.conclusion(pull, 2) == "success"
    scenario.push(pull, {"a.py": None})
    assert scenario.conclusion(pull) == "success"

    scenario.model.flaws = [replace(FLAW, path="c.py")]
    scenario.push(pull, {"c.py": BROKEN})
    assert scenario.conclusion(pull) == "failure" and [thread.path for thread in pull.threads] == ["a.py", "c.py"]


def test_a_dismissal_outlasts_a_rename_and_the_pushes_after_it(scenario):
    pull = blocked(scenario)
    scenario.reply(pull, pull.threads[0], "writer", "/review dismiss")
    assert scenario.conclusion(pull, 2) == "success"
    scenario.model.flaws = []
    scenario.push(pull, {PATH: None, "post.py": BROKEN})
    assert scenario.conclusion(pull) == "success"
    scenario.model.flaws = [replace(FLAW, path="post.py")]
    scenario.say(pull, "author", "/review full")
    assert scenario.conclusion(pull, 2) == "success" and len(pull.threads) == 1


def test_a_dismissal_reaches_a_pull_request_that_knows_the_flaw_by_another_id(scenario):
    scenario.model.flaws.append(replace(FLAW, quote="kilos = 1000 * grams"))
    lower = blocked(scenario, {PATH: BROKEN.replace("grams * 1000", "1000 * grams")}, author="admin")
    scenario.push(lower, {PATH: BROKEN})
    assert scenario.conclusion(lower) == "failure"
    upper = blocked(scenario, author="admin")
    assert id_of(upper.threads[0]) != id_of(lower.threads[0])
    scenario.reply(lower, lower.threads[0], "admin", "/review dismiss")
    assert scenario.conclusion(upper, 2) == "success" and "1 dismissed" in upper.summaries[0].shown


def test_a_dismissal_that_names_nothing_says_how(scenario):
    pull = blocked(scenario)
    scenario.say(pull, "writer", "/review dismiss all of it")
    scenario.settle()
    scenario.reply(pull, pull.threads[0], "writer", "/review dismiss 0a1b2c is fine")
    scenario.settle()
    assert "names no open finding" in answers(pull)[0] and pull.conclusions == ["failure"]


def test_a_dismissal_reaches_the_stack_but_not_the_dismissers_own_pull_request(scenario):
    lower, beside, own = blocked(scenario), blocked(scenario), blocked(scenario, author="writer")
    scenario.reply(lower, lower.threads[0], "writer", "/review dismiss")
    scenario.settle()
    assert [pull.conclusions[-1] for pull in (lower, beside, own)] == ["success", "success", "failure"]
    upper = scenario.open({PATH: BROKEN, OTHER_PATH: OTHER_SOUND})
    assert scenario.conclusion(upper) == "success" and not upper.threads


def test_a_request_for_changes_that_a_person_dismissed_is_not_made_again_for_nothing(scenario):
    pull = blocked(scenario)
    scenario.dismiss(pull, pull.reviews[0])
    scenario.push(pull, {OTHER_PATH: OTHER_SOUND})
    assert scenario.conclusion(pull) == "failure" and len(pull.reviews) == 1
