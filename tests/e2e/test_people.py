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


def test_a_writers_approval_lifts_a_hold_and_its_dismissal_restores_it(world):
    pull = held(world)
    world.model.calls.clear()
    world.approve(pull, "triager")
    world.settle()
    assert pull.conclusions == ["action_required"]

    review = world.approve(pull, "maintainer")
    assert world.conclusion(pull, 2) == "success" and "maintainer" in pull.summaries[0].shown
    world.dismiss(pull, review)
    assert world.conclusion(pull, 3) == "action_required"
    assert [review.state for review in pull.reviews if review.author == BOT] == ["COMMENTED"]
    assert not world.model.calls


def test_an_approval_survives_a_clean_rebase_and_nothing_else(world):
    pull = held(world)
    world.approve(pull, "writer")
    assert world.conclusion(pull, 2) == "success"
    world.on_main({"NEWS.md": "Elsewhere.\n"})
    world.rebase(pull)
    assert world.conclusion(pull) == "success"
    world.push(pull, {OTHER_PATH: OTHER_SOUND})
    assert world.conclusion(pull) == "action_required"

    world.approve(pull, "maintainer", commit=pull.commits[0])
    world.settle()
    assert pull.conclusions == ["action_required"]


def test_only_an_override_lifts_a_block_and_it_names_the_person_and_the_finding(world):
    pull = blocked(world)
    world.approve(pull, "maintainer")
    world.resolve(pull, pull.threads[0], "maintainer")
    world.say(pull, "author", "/review approve")
    world.settle()
    assert pull.conclusions == ["failure"] and "other than the author" in answers(pull)[0]

    world.say(pull, "maintainer", "/review approve")
    assert world.conclusion(pull, 2) == "success" and pull.standing == "APPROVED"
    assert "maintainer" in pull.reviews[-1].shown and FLAW.title in pull.reviews[-1].shown

    world.push(pull, {OTHER_PATH: OTHER_SOUND})
    assert world.conclusion(pull) == "failure" and pull.standing == "CHANGES_REQUESTED"


def test_an_admin_may_override_their_own(world):
    pull = blocked(world, author="admin")
    world.say(pull, "admin", "/review approve")
    assert world.conclusion(pull, 2) == "success"


def test_an_override_does_not_cover_a_push_that_slipped_in_before_it(world):
    pull = held(world)
    world.model.gate.clear()
    world.push(pull, {OTHER_PATH: OTHER_SOUND})
    comment = world.say(pull, "maintainer", "/review approve")
    wait_for(lambda: comment.reactions, "the command to be heard")
    world.model.gate.set()
    world.settle()
    assert pull.conclusions == ["action_required"] and pull.standing is None
    assert "has changed since" in answers(pull)[0]


def test_the_button_overrides_the_commit_that_it_is_on(world):
    pull = blocked(world)
    [stale] = pull.checks
    world.push(pull, {OTHER_PATH: OTHER_SOUND})
    assert world.conclusion(pull) == "failure"
    world.press(stale, "approve", "maintainer")
    world.press(pull.checks[0], "approve", "author")
    world.settle()
    assert pull.conclusions == ["failure"]
    world.press(pull.checks[0], "approve", "maintainer")
    assert world.conclusion(pull, 2) == "success" and pull.standing == "APPROVED"


def test_findings_are_dismissed_for_good_by_reply_or_by_id_with_no_model_call(world):
    pull = blocked(world, {PATH: BROKEN, OTHER_PATH: OTHER_BROKEN})
    first, second = pull.threads
    world.model.calls.clear()
    world.reply(pull, first, "author", "/review dismiss it is fine")
    world.reply(pull, first, "writer", "/review dismiss The scale reports kilos, @everyone")
    assert world.conclusion(pull, 2) == "failure"
    assert first.resolved and "Dismissed by writer: The scale reports kilos" in first.shown
    assert " @everyone" not in pull.said

    world.say(pull, "writer", f"/review dismiss `{id_of(second).upper()}`")
    assert world.conclusion(pull, 3) == "success" and pull.standing == "APPROVED"
    assert not world.model.calls

    world.push(pull, {PATH: MOVED})
    assert world.conclusion(pull) == "success" and pull.threads == [first, second]


def test_a_dismissal_covers_the_places_that_its_comment_listed_and_no_later_one(world):
    world.model.flaws += [replace(FLAW, path=path) for path in ("a.py", "b.py")]
    pull = world.open({"a.py": BROKEN, "b.py": BROKEN})
    assert world.conclusion(pull) == "failure"
    world.reply(pull, pull.threads[0], "writer", "/review dismiss")
    assert world.conclusion(pull, 2) == "success"
    world.push(pull, {"a.py": None})
    assert world.conclusion(pull) == "success"

    world.model.flaws = [replace(FLAW, path="c.py")]
    world.push(pull, {"c.py": BROKEN})
    assert world.conclusion(pull) == "failure" and [thread.path for thread in pull.threads] == ["a.py", "c.py"]


def test_a_dismissal_outlasts_a_rename_and_the_pushes_after_it(world):
    pull = blocked(world)
    world.reply(pull, pull.threads[0], "writer", "/review dismiss")
    assert world.conclusion(pull, 2) == "success"
    world.model.flaws = []
    world.push(pull, {PATH: None, "post.py": BROKEN})
    assert world.conclusion(pull) == "success"
    world.model.flaws = [replace(FLAW, path="post.py")]
    world.say(pull, "author", "/review full")
    assert world.conclusion(pull, 2) == "success" and len(pull.threads) == 1


def test_a_dismissal_reaches_a_pull_request_that_knows_the_flaw_by_another_id(world):
    world.model.flaws.append(replace(FLAW, quote="kilos = 1000 * grams"))
    lower = blocked(world, {PATH: BROKEN.replace("grams * 1000", "1000 * grams")}, author="admin")
    world.push(lower, {PATH: BROKEN})
    assert world.conclusion(lower) == "failure"
    upper = blocked(world, author="admin")
    assert id_of(upper.threads[0]) != id_of(lower.threads[0])
    world.reply(lower, lower.threads[0], "admin", "/review dismiss")
    assert world.conclusion(upper, 2) == "success" and "1 dismissed" in upper.summaries[0].shown


def test_a_dismissal_that_names_nothing_says_how(world):
    pull = blocked(world)
    world.say(pull, "writer", "/review dismiss all of it")
    world.settle()
    world.reply(pull, pull.threads[0], "writer", "/review dismiss 0a1b2c is fine")
    world.settle()
    assert "names no open finding" in answers(pull)[0] and pull.conclusions == ["failure"]


def test_a_dismissal_reaches_the_stack_but_not_the_dismissers_own_pull_request(world):
    lower, beside, own = blocked(world), blocked(world), blocked(world, author="writer")
    world.reply(lower, lower.threads[0], "writer", "/review dismiss")
    world.settle()
    assert [pull.conclusions[-1] for pull in (lower, beside, own)] == ["success", "success", "failure"]
    upper = world.open({PATH: BROKEN, OTHER_PATH: OTHER_SOUND})
    assert world.conclusion(upper) == "success" and not upper.threads


def test_a_request_for_changes_that_a_person_dismissed_is_not_made_again_for_nothing(world):
    pull = blocked(world)
    world.dismiss(pull, pull.reviews[0])
    world.push(pull, {OTHER_PATH: OTHER_SOUND})
    assert world.conclusion(pull) == "failure" and len(pull.reviews) == 1
