"""GitHub and the model on a bad day: nothing is lost, repeated or paid for twice."""

import math
import threading

from tests.e2e.samples import (
    BROKEN,
    FLAW,
    OTHER_BROKEN,
    OTHER_FLAW,
    OTHER_PATH,
    OTHER_SOUND,
    PATH,
    SOUND,
    approved,
    blocked,
    reviewers_asked,
    unfinished,
)
from tests.fakes.github import BOT
from tests.fakes.model import Flaw, failure
from tests.fakes.product import wait_for

REVIEWS, SUMMARY, CHECKS, GIT = "POST .*/reviews$", "POST .*/issues/.*/comments$", "POST .*/check-runs$", r"\.git/"


def test_every_write_may_fail_before_or_after_it_is_made(world):
    world.fail(CHECKS, after=True)
    world.fail(REVIEWS, 403, headers={"Retry-After": "1"})
    world.fail(SUMMARY, 0, after=True)
    world.fail(REVIEWS, after=True, times=2)
    pull = blocked(world)
    assert (len(pull.reviews), len(pull.threads), len(pull.comments), len(pull.checks)) == (1, 1, 1, 1)
    assert len(reviewers_asked(world)) == 2


def test_a_rate_limit_is_waited_out_with_no_worker_held(world):
    world.fail(REVIEWS, 429, headers={"Retry-After": "3000"})
    pull = world.open({PATH: SOUND})
    world.settle()
    assert not pull.reviews
    world.push(pull, {OTHER_PATH: OTHER_SOUND})
    assert world.conclusion(pull) == "success" and not unfinished(world)


def test_a_comment_that_github_refuses_sinks_neither_its_neighbour_nor_the_verdict(world):
    world.fail(REVIEWS, 422, message="Line could not be resolved")
    world.fail("POST .*/pulls/.*/comments$", 422)
    pull = blocked(world, {PATH: BROKEN, OTHER_PATH: OTHER_BROKEN})
    assert pull.standing == "CHANGES_REQUESTED" and len(pull.threads) == 1
    assert all(text in pull.summaries[0].shown for text in (FLAW.title, OTHER_FLAW.title, FLAW.detail))

    posted = len(pull.reviews)
    world.push(pull, {"NEWS.md": "Postage is by weight.\n"})
    assert world.conclusion(pull) == "failure" and len(pull.reviews) == posted


def test_a_review_so_crowded_that_it_always_times_out_goes_in_parts(world):
    world.configure("comments: {max: 100}")
    lines = [f"RATE_{letter * 3} = -{number}" for number, letter in enumerate("ABCDEFGHIJKLMNOPQRSTU", 1)]
    world.model.flaws += [Flaw(f"rates/{n}.py", 1, line, f"{line[:8]}{n}") for n, line in enumerate(lines)]
    world.fail(REVIEWS, times=2)
    pull = world.open({flaw.path: flaw.quote + "\n" for flaw in world.model.flaws})
    assert world.conclusion(pull) == "failure" and len(pull.threads) == len(lines)
    assert not [call for call in world.calls if call.route.endswith("/reviews")][-1].body["comments"]


def test_a_leftover_pending_review_is_cleared(world):
    pull = world.prepare({PATH: SOUND})
    pull.add_review(BOT)
    world.announce(pull)
    assert world.conclusion(pull) == "success" and [review.state for review in pull.reviews] == ["APPROVED"]


def test_an_approval_that_github_refuses_becomes_one_comment_that_says_why(world):
    pull = approved(world, author=BOT)
    world.push(pull, {OTHER_PATH: OTHER_SOUND})
    assert world.conclusion(pull) == "success"
    [review] = pull.reviews
    assert review.state == "COMMENTED" and "your own pull request" in review.shown


def test_a_verdict_that_github_refused_for_a_while_gets_through(world):
    world.fail(REVIEWS, 422, times=2)
    assert blocked(world).standing == "CHANGES_REQUESTED"

    world.fail(REVIEWS, 422, message="Not permitted to approve pull requests")
    pull = approved(world)
    assert pull.standing is None
    world.say(pull, "author", "/review")
    assert world.conclusion(pull, 2) == "success" and pull.standing == "APPROVED"


def test_a_locked_conversation_leaves_the_check_to_tell(world):
    pull = blocked(world, locked=True)
    assert FLAW.title in pull.checks[0].summary and "could not be posted" in pull.checks[0].summary


def test_without_the_permission_for_checks_the_summary_says_so(world):
    del world.repository.installation.permissions["checks"]
    pull = world.open({PATH: SOUND})
    world.settle()
    assert pull.standing == "APPROVED" and "permission to write checks" in pull.summaries[0].shown


def test_a_review_that_the_bot_may_not_dismiss_is_pointed_out(world):
    world.configure("verdict: {mode: gate}")
    pull = blocked(world)
    world.fail("PUT .*/dismissals", 403, message="Must be allowed to dismiss reviews")
    world.push(pull, {PATH: SOUND})
    assert world.conclusion(pull) == "success" and "a maintainer must dismiss it" in pull.summaries[0].shown


def test_tokens_that_expire_are_renewed_for_the_api_and_for_git(world):
    pull = approved(world)
    world.github.expire_tokens(world.repository.installation)
    world.push(pull, {PATH: BROKEN})
    assert world.conclusion(pull) == "failure" and "Git could not be reached" not in pull.said


def test_the_file_list_serves_without_git_and_the_config_still_counts(world):
    world.configure("verdict: {mode: advise}")
    world.fail(GIT, 503, times=math.inf)
    world.model.flaws.append(FLAW)
    pull = world.open({PATH: BROKEN})
    assert world.conclusion(pull) == "neutral"
    assert [(thread.path, thread.line) for thread in pull.threads] == [(PATH, 2)]
    assert "Git could not be reached" in pull.summaries[0].shown


def test_a_finding_that_only_git_can_see_is_not_called_fixed_without_git(world):
    world.on_main({OTHER_PATH: OTHER_BROKEN})
    world.model.answers["quality"] = {"score": 4, "summary": "", "findings": [OTHER_FLAW.finding()]}
    pull = blocked(world, {PATH: SOUND})
    del world.model.answers["quality"]
    world.fail(GIT, 503, times=math.inf)
    world.push(pull, {"NEWS.md": "Postage is by weight.\n"})
    assert world.conclusion(pull) == "failure" and "1 still open" in pull.summaries[0].shown


def test_a_file_list_that_raced_with_a_push_is_not_reviewed_as_the_old_commit(world):
    world.fail(GIT, 503, times=math.inf)
    listing = world.fail("GET .*/files$", None, gate=threading.Event())
    world.model.flaws.append(FLAW)
    pull = world.open({PATH: BROKEN})
    wait_for(lambda: not listing.times, "the list to be asked for")
    with world.holding_webhooks():
        world.push(pull, {PATH: SOUND})
    listing.gate.set()
    assert world.conclusion(pull) == "success"
    assert [review.commit for review in pull.reviews] == [pull.head] and not unfinished(world)


def test_a_passing_fault_says_that_it_will_be_retried_and_pays_only_for_what_is_missing(world):
    limited = failure(429, "Rate limit reached", "rate_limit_exceeded", retry_after=2)
    world.model.intercept = lambda call: limited if call.agent == "security" else None
    pull = world.open({PATH: SOUND})
    assert world.conclusion(pull) == "action_required"
    assert "try again by itself" in pull.summaries[0].shown
    world.model.intercept = lambda call: None
    assert world.conclusion(pull, 2) == "success"
    assert len(world.model.of("quality")) == 1 and "try again" not in pull.summaries[0].shown


def test_an_organisations_config_that_cannot_be_read_is_not_taken_for_none(world):
    world.configure_organisation("verdict: {block_on: low}")
    pull = world.prepare({PATH: SOUND}, draft=True)
    world.say(pull, "author", "/review help")  # from here on, the repository's own token is at hand
    world.settle()
    world.fail("access_tokens", 403, message="This installation has been suspended", times=math.inf)
    world.ready(pull)
    assert world.conclusion(pull) == "action_required"
    assert pull.standing is None and "The config could not be read" in pull.summaries[0].shown
