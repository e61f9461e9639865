"""Commands, from the commenter's side."""

from tests.e2e.samples import BROKEN, PATH, SOUND, answers, approved, blocked, reviewers_asked
from tests.e2e.talking import Table
from tests.fakes.github.webhooks import event
from tests.fakes.product import wait_for


def test_a_command_is_acknowledged_while_a_review_runs(world):
    world.model.gate.clear()
    pull = world.open({PATH: SOUND})
    world.model.wait_for_calls()
    comment = world.say(pull, "author", "/review")
    assert wait_for(lambda: comment.reactions, "a reaction") == ["eyes"]
    world.model.gate.set()
    assert world.conclusion(pull, 2) == "success" and len(pull.reviews) == 1


def test_review_and_the_rerun_button_reuse_what_was_read_and_full_does_not(world):
    pull = approved(world)
    world.model.calls.clear()
    world.say(pull, "author", "/review")
    assert world.conclusion(pull, 2) == "success"
    world.rerun(pull.checks[0], "writer")
    assert world.conclusion(pull, 3) == "success" and not world.model.calls
    world.say(pull, "author", "/review full")
    assert world.conclusion(pull, 4) == "success" and len(reviewers_asked(world)) == 2


def test_a_forks_author_may_ask_for_a_review_and_others_need_write_access(world):
    pull = world.open({PATH: SOUND}, draft=True, fork=True, author="stranger")
    refused = world.say(pull, "triager", "/review")
    world.say(pull, "helper[bot]", "/review")
    world.say(pull, "writer", "> /review")
    world.settle()
    assert not pull.checks and not refused.reactions
    assert answers(pull) == ["`/review` is for the author and anyone with write access."]
    world.say(pull, "stranger", "/review")
    assert world.conclusion(pull) == "action_required"


def test_a_pause_passes_no_commit_and_resuming_reviews_the_last(world):
    pull = approved(world)
    world.say(pull, "writer", "/review pause")
    world.settle()
    world.model.calls.clear()
    world.push(pull, {PATH: BROKEN})
    assert world.conclusion(pull) == "action_required" and pull.standing is None and not world.model.calls
    world.push(pull, {"NEWS.md": "Postage is by weight.\n"})
    assert world.conclusion(pull) == "action_required"
    [summary] = pull.summaries
    assert summary.shown.count("was not reviewed") == 1
    assert summary.shown.index(f"Commit {pull.head[:7]} was not reviewed") < summary.shown.index("Approved")
    world.say(pull, "writer", "/review resume")
    assert world.conclusion(pull, 2) == "failure" and "was not reviewed" not in summary.shown


def test_the_last_of_pause_and_resume_to_be_said_wins(world):
    pull = world.prepare({PATH: SOUND})
    with world.holding_webhooks() as late:
        world.say(pull, "writer", "/review pause")
    late[0][1]["comment"]["created_at"] = "2020-01-01T00:00:00Z"
    world.say(pull, "writer", "/review resume")
    assert world.conclusion(pull) == "success"
    world.send(*late[0])
    world.settle()
    world.push(pull, {"NEWS.md": "Postage is by weight.\n"})
    assert world.conclusion(pull) == "success"


def test_help_lists_the_commands_once_even_if_github_stumbles(world):
    pull = world.prepare({PATH: SOUND})
    world.fail("POST .*/issues/.*/comments$", after=True)
    world.say(pull, "author", "/review help")
    wait_for(lambda: sum("graphql" in call.route for call in world.calls) == 2, "the second try")
    world.settle()
    [answer] = answers(pull)
    assert all(f"`/review {name}" in answer for name in ("full", "approve", "dismiss", "pause", "resume"))


def test_a_typo_gets_one_short_answer_and_a_flood_gets_none(world):
    pull = world.prepare({PATH: SOUND})
    for _ in range(4):
        world.say(pull, "writer", "/review aprove")
    world.settle()
    assert answers(pull) == ["There is no such command. Did you mean `/review approve`?"]
    for number in range(8):
        world.say(pull, f"stranger{number}", "/review")
    world.settle()
    assert len(answers(pull)) == 2


def test_one_person_can_ask_for_only_so_many_reviews(world):
    pull = world.prepare({PATH: SOUND}, open=True)
    with world.holding_webhooks() as asked:
        comments = [world.say(pull, "author", "/review full") for _ in range(12)]
    pull.open = False  # so that those which are let through cost the test nothing
    for delivery in asked:
        world.send(*delivery)
    world.settle()
    assert sum(bool(comment.reactions) for comment in comments) == 10
    assert answers(pull) == ["That is too many requests. Try again in ten minutes."]


def test_a_closed_pull_request_takes_no_command(world):
    pull = world.prepare({PATH: SOUND}, open=False)
    world.say(pull, "writer", "/review")
    world.settle()
    assert answers(pull) == ["This pull request is closed."] and not pull.checks


def test_a_command_in_the_body_of_a_review_counts(world):
    pull = blocked(world)
    world.review(pull, "maintainer", "APPROVE", "The scale reports kilos.\n\n/review approve")
    assert world.conclusion(pull, 2) == "success" and pull.standing == "APPROVED"


def test_rerunning_all_checks_finds_a_pull_request_that_was_never_seen(world):
    pull = world.prepare({PATH: SOUND})
    suite = {"head_sha": pull.head, "pull_requests": []}
    world.send(*event(world.repository, "check_suite", "rerequested", "writer", check_suite=suite))
    assert world.conclusion(pull) == "success"


def test_a_pull_request_that_was_never_reviewed_is_spoken_to_in_the_configs_language(backstage):
    table = Table(backstage, main={".diffjury.yml": "language: zh"}, labels=["no-review"])
    [check] = table.people.repository.checks
    assert "标签" in check.title and "列出所有命令" in table.say("author", "/review help")[0]
