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


def test_every_write_may_fail_before_or_after_it_is_made(scenario):
    scenario.fail(CHECKS, after=True)
    scenario.fail(REVIEWS, 403, headers={"Retry-After": "1"})
    scenario.fail(SUMMARY, 0, after=True)
    scenario.fail(REVIEWS, after=True, times=2)
    pull = blocked(scenario)
    assert (len(pull.reviews), len(pull.threads), len(pull.comments), len(pull.checks)) == (1, 1, 1, 1)
    assert len(reviewers_asked(scenario)) == 2


def test_a_rate_limit_is_waited_out_with_no_worker_held(scenario):
    scenario.fail(REVIEWS, 429, headers={"Retry-After": "3000"})
    pull = scenario.open({PATH: SOUND})
    scenario.settle()
    assert not pull.reviews
    scenario.push(pull, {OTHER_PATH: OTHER_SOUND})
    assert scenario.conclusion(pull) == "success" and not unfinished(scenario)


def test_a_comment_that_github_refuses_stops_neither_the_other_comments_nor_the_verdict(scenario):
    scenario.fail(REVIEWS, 422, message="Line could not be resolved")
    scenario.fail("POST .*/pulls/.*/comments$", 422)
    pull = blocked(scenario, {PATH: BROKEN, OTHER_PATH: OTHER_BROKEN})
    assert pull.standing == "CHANGES_REQUESTED" and len(pull.threads) == 1
    assert all(text in pull.summaries[0].shown for text in (FLAW.title, OTHER_FLAW.title, FLAW.detail))

    posted = len(pull.reviews)
    scenario.push(pull, {"NEWS.md": "Postage is by weight.\n"})
    assert scenario.conclusion(pull) == "failure" and len(pull.reviews) == posted


def test_a_review_so_large_that_it_always_times_out_goes_in_parts(scenario):
    scenario.configure("comments: {max: 100}")
    lines = [f"RATE_{letter * 3} = -{number}" for number, letter in enumerate("ABCDEFGHIJKLMNOPQRSTU", 1)]
    scenario.model.flaws += [Flaw(f"rates/{n}.py", 1, line, f"{line[:8]}{n}") for n, line in enumerate(lines)]
    scenario.fail(REVIEWS, times=2)
    pull = scenario.open({flaw.path: flaw.quote + "\n" for flaw in scenario.model.flaws})
    assert scenario.conclusion(pull) == "failure" and len(pull.threads) == len(lines)
    assert not [call for call in scenario.calls if call.route.endswith("/reviews")][-1].body["comments"]


def test_a_leftover_pending_review_is_cleared(scenario):
    pull = scenario.prepare({PATH: SOUND})
    pull.add_review(BOT)
    scenario.announce(pull)
    assert scenario.conclusion(pull) == "success" and [review.state for review in pull.reviews] == ["APPROVED"]


def test_an_approval_that_github_refuses_becomes_one_comment_that_says_why(scenario):
    pull = approved(scenario, author=BOT)
    scenario.push(pull, {OTHER_PATH: OTHER_SOUND})
    assert scenario.conclusion(pull) == "success"
    [review] = pull.reviews
    assert review.state == "COMMENTED" and "your own pull request" in review.shown


def test_a_verdict_that_github_refused_for_a_while_gets_through(scenario):
    scenario.fail(REVIEWS, 422, times=2)
    assert blocked(scenario).standing == "CHANGES_REQUESTED"

    scenario.fail(REVIEWS, 422, message="Not permitted to approve pull requests")
    pull = approved(scenario)
    assert pull.standing is None
    scenario.say(pull, "author", "/review")
    assert scenario.conclusion(pull, 2) == "success" and pull.standing == "APPROVED"


def test_a_locked_conversation_leaves_the_check_to_tell(scenario):
    pull = blocked(scenario, locked=True)
    assert FLAW.title in pull.checks[0].summary and "could not be posted" in pull.checks[0].summary


def test_without_the_permission_for_checks_the_summary_says_so(scenario):
    del scenario.repository.installation.permissions["checks"]
    pull = scenario.open({PATH: SOUND})
    scenario.settle()
    assert pull.standing == "APPROVED" and "permission to write checks" in pull.summaries[0].shown


def test_a_review_that_the_bot_may_not_dismiss_is_pointed_out(scenario):
    scenario.configure("verdict: {mode: gate}")
    pull = blocked(scenario)
    scenario.fail("PUT .*/dismissals", 403, message="Must be allowed to dismiss reviews")
    scenario.push(pull, {PATH: SOUND})
    assert scenario.conclusion(pull) == "success" and "a maintainer must dismiss it" in pull.summaries[0].shown


def test_tokens_that_expire_are_renewed_for_the_api_and_for_git(scenario):
    pull = approved(scenario)
    scenario.github.expire_tokens(scenario.repository.installation)
    scenario.push(pull, {PATH: BROKEN})
    assert scenario.conclusion(pull) == "failure" and "Git could not be reached" not in pull.said


def test_the_file_list_serves_without_git_and_the_config_still_counts(scenario):
    scenario.configure("verdict: {mode: advise}")
    scenario.fail(GIT, 503, times=math.inf)
    scenario.model.flaws.append(FLAW)
    pull = scenario.open({PATH: BROKEN})
    assert scenario.conclusion(pull) == "neutral"
    assert [(thread.path, thread.line) for thread in pull.threads] == [(PATH, 2)]
    assert "Git could not be reached" in pull.summaries[0].shown


def test_a_brief_fault_of_git_does_not_weaken_the_review(scenario):
    scenario.fail(GIT, 502, times=2)
    pull = scenario.open({PATH: SOUND})
    assert scenario.conclusion(pull) == "success" and "Git could not be reached" not in pull.said


def test_earlier_commits_that_only_git_can_scan_hold_the_change(scenario):
    scenario.fail(GIT, 403, times=math.inf)
    with scenario.holding_webhooks():
        pull = scenario.prepare({PATH: BROKEN})
        scenario.push(pull, {PATH: SOUND})
    scenario.announce(pull)
    assert scenario.conclusion(pull) == "action_required"
    assert "The earlier commits could not be scanned for secrets" in pull.summaries[0].shown


def test_a_finding_that_only_git_can_see_is_not_called_fixed_without_git(scenario):
    scenario.on_main({OTHER_PATH: OTHER_BROKEN})
    scenario.model.answers["quality"] = {"score": 4, "summary": "", "findings": [OTHER_FLAW.finding()]}
    pull = blocked(scenario, {PATH: SOUND})
    del scenario.model.answers["quality"]
    scenario.fail(GIT, 403, times=math.inf)
    scenario.push(pull, {"NEWS.md": "Postage is by weight.\n"})
    assert scenario.conclusion(pull) == "failure" and "1 still open" in pull.summaries[0].shown


def test_a_file_list_that_raced_with_a_push_is_not_reviewed_as_the_old_commit(scenario):
    scenario.fail(GIT, 403, times=math.inf)
    listing = scenario.fail("GET .*/files$", None, gate=threading.Event())
    scenario.model.flaws.append(FLAW)
    pull = scenario.open({PATH: BROKEN})
    wait_for(lambda: not listing.times, "the list to be asked for")
    with scenario.holding_webhooks():
        scenario.rebase(pull, {PATH: SOUND})
    listing.gate.set()
    assert scenario.conclusion(pull) == "success"
    assert [review.commit for review in pull.reviews] == [pull.head] and not unfinished(scenario)


def test_a_temporary_fault_says_that_it_will_be_retried_and_pays_only_for_what_is_missing(scenario):
    limited = failure(429, "Rate limit reached", "rate_limit_exceeded", retry_after=0.05)
    summary_read = threading.Event()

    def limit_the_first_review(call):
        if scenario.repository.conclusions:
            summary_read.wait(60)
            return None
        return limited if call.agent == "security" else None

    scenario.model.intercept = limit_the_first_review
    pull = scenario.open({PATH: SOUND})
    assert scenario.conclusion(pull) == "action_required"
    assert "try again by itself" in pull.summaries[0].shown
    summary_read.set()
    assert scenario.conclusion(pull, 2) == "success"
    assert len(scenario.model.of("quality")) == 1 and "try again" not in pull.summaries[0].shown


def test_an_organisations_config_that_cannot_be_read_is_not_taken_for_none(scenario):
    scenario.configure_organisation("verdict: {block_on: low}")
    pull = scenario.prepare({PATH: SOUND}, draft=True)
    scenario.close(scenario.prepare({"other.py": SOUND}))  # from here on, the repository's own token is at hand
    scenario.settle()
    scenario.fail("access_tokens", 403, times=math.inf, message="Resource not accessible by integration")
    scenario.ready(pull)
    assert scenario.conclusion(pull) == "action_required"
    assert pull.standing is None and "The config could not be read" in pull.summaries[0].shown
