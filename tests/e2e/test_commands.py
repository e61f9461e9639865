"""Commands, from the commenter's side."""

from tests.e2e.discussion import Discussion
from tests.e2e.samples import BROKEN, PATH, SOUND, answers, approved, blocked, reviewers_asked
from tests.fakes.github.webhooks import event
from tests.fakes.product import wait_for


def test_a_command_is_acknowledged_while_a_review_runs(scenario):
    scenario.model.gate.clear()
    pull = scenario.open({PATH: SOUND})
    scenario.model.wait_for_calls()
    comment = scenario.say(pull, "author", "/review")
    assert wait_for(lambda: comment.reactions, "a reaction") == ["eyes"]
    scenario.model.gate.set()
    assert scenario.conclusion(pull, 2) == "success" and len(pull.reviews) == 1


def test_review_and_the_rerun_button_reuse_what_was_read_and_full_does_not(scenario):
    pull = approved(scenario)
    scenario.model.calls.clear()
    scenario.say(pull, "author", "/review")
    assert scenario.conclusion(pull, 2) == "success"
    scenario.rerun(pull.checks[0], "writer")
    assert scenario.conclusion(pull, 3) == "success" and not scenario.model.calls
    scenario.say(pull, "author", "/review full")
    assert scenario.conclusion(pull, 4) == "success" and len(reviewers_asked(scenario)) == 2


def test_a_forks_author_may_ask_for_a_review_and_others_need_write_access(scenario):
    pull = scenario.open({PATH: SOUND}, draft=True, fork=True, author="stranger")
    refused = scenario.say(pull, "triager", "/review")
    scenario.say(pull, "helper[bot]", "/review")
    scenario.say(pull, "writer", "> /review")
    scenario.settle()
    assert not pull.checks and not refused.reactions
    assert answers(pull) == ["`/review` is for the author and anyone with write access."]
    scenario.say(pull, "stranger", "/review")
    assert scenario.conclusion(pull) == "action_required"


def test_a_pause_passes_no_commit_and_resuming_reviews_the_last(scenario):
    pull = approved(scenario)
    scenario.say(pull, "writer", "/review pause")
    scenario.settle()
    scenario.model.calls.clear()
    scenario.push(pull, {PATH: BROKEN})
    assert scenario.conclusion(pull) == "action_required" and pull.standing is None and not scenario.model.calls
    scenario.push(pull, {"NEWS.md": "Postage is by weight.\n"})
    assert scenario.conclusion(pull) == "action_required"
    [summary] = pull.summaries
    assert summary.shown.count("was not reviewed") == 1
    assert summary.shown.index(f"Commit {pull.head[:7]} was not reviewed") < summary.shown.index("Approved")
    scenario.say(pull, "writer", "/review resume")
    assert scenario.conclusion(pull, 2) == "failure" and "was not reviewed" not in summary.shown


def test_the_last_of_pause_and_resume_to_be_said_wins(scenario):
    pull = scenario.prepare({PATH: SOUND})
    with scenario.holding_webhooks() as late:
        scenario.say(pull, "writer", "/review pause")
    late[0][1]["comment"]["created_at"] = "2020-01-01T00:00:00Z"
    scenario.say(pull, "writer", "/review resume")
    assert scenario.conclusion(pull) == "success"
    scenario.send(*late[0])
    scenario.settle()
    scenario.push(pull, {"NEWS.md": "Postage is by weight.\n"})
    assert scenario.conclusion(pull) == "success"


def test_help_lists_the_commands_once_even_if_a_github_call_fails(scenario):
    pull = scenario.prepare({PATH: SOUND})
    scenario.fail("POST .*/issues/.*/comments$", after=True)
    scenario.say(pull, "author", "/review help")
    wait_for(lambda: sum("graphql" in call.route for call in scenario.calls) == 2, "the second try")
    scenario.settle()
    [answer] = answers(pull)
    assert all(f"`/review {name}" in answer for name in ("full", "approve", "dismiss", "pause", "resume"))


def test_a_typo_gets_one_short_answer_and_a_flood_gets_none(scenario):
    pull = scenario.prepare({PATH: SOUND})
    for _ in range(4):
        scenario.say(pull, "writer", "/review aprove")
    scenario.settle()
    assert answers(pull) == ["There is no such command. Did you mean `/review approve [reason]`?"]
    for number in range(8):
        scenario.say(pull, f"stranger{number}", "/review")
    scenario.settle()
    assert len(answers(pull)) == 2


def test_one_person_can_ask_for_only_so_many_reviews(scenario):
    pull = scenario.prepare({PATH: SOUND}, open=True)
    with scenario.holding_webhooks() as asked:
        comments = [scenario.say(pull, "author", "/review full") for _ in range(12)]
    pull.open = False  # so that those which are let through cost the test nothing
    for delivery in asked:
        scenario.send(*delivery)
    scenario.settle()
    assert sum(bool(comment.reactions) for comment in comments) == 10
    assert answers(pull) == ["That is too many requests. Try again in ten minutes."]


def test_a_closed_pull_request_takes_no_command(scenario):
    pull = scenario.prepare({PATH: SOUND}, open=False)
    scenario.say(pull, "writer", "/review")
    scenario.settle()
    assert answers(pull) == ["This pull request is closed."] and not pull.checks


def test_a_command_in_the_body_of_a_review_counts(scenario):
    pull = blocked(scenario)
    scenario.review(pull, "maintainer", "APPROVE", "The scale reports kilos.\n\n/review approve")
    assert scenario.conclusion(pull, 2) == "success" and pull.standing == "APPROVED"


def test_rerunning_all_checks_finds_a_pull_request_that_was_never_seen(scenario):
    pull = scenario.prepare({PATH: SOUND})
    suite = {"head_sha": pull.head, "pull_requests": []}
    scenario.send(*event(scenario.repository, "check_suite", "rerequested", "writer", check_suite=suite))
    assert scenario.conclusion(pull) == "success"


def test_a_pull_request_that_was_never_reviewed_is_spoken_to_in_the_configs_language(in_process):
    discussion = Discussion(in_process, main={".diffjury.yml": "language: zh"}, labels=["no-review"])
    [check] = discussion.people.repository.checks
    assert "标签" in check.title and "列出所有命令" in discussion.say("author", "/review help")[0]
