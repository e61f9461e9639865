"""A death in mid-job, a job that keeps crashing, a lost database, and no database at all."""

from dataclasses import replace
from itertools import count

import pytest

from agents.llm import ModelServer
from agents.types.message import text
from agents.workflow.trace import Trace
from bot.pulls.review import review_url
from tests.e2e.in_process import Killed
from tests.e2e.samples import (
    BROKEN,
    FLAW,
    MOVED,
    OTHER_BROKEN,
    OTHER_FLAW,
    OTHER_PATH,
    OTHER_SOUND,
    PATH,
    SOUND,
    unfinished,
)
from tests.fakes.github import ACTIONS, graph


@pytest.fixture
def people(in_process):
    people = in_process.people()
    in_process.model.flaws += [FLAW, OTHER_FLAW]
    return people


def test_a_crash_before_each_write_in_turn_repeats_nothing(in_process, people):
    checkpoints = count()
    deaths = {n * (n + 1) // 2 for n in range(1, 12)}  # each start gets one checkpoint further than the last

    def die():
        if next(checkpoints) in deaths:
            raise Killed

    in_process.at_checkpoint = die
    pull = people.open({PATH: BROKEN})
    in_process.let_time_pass()
    assert (len(pull.reviews), len(pull.threads), len(pull.comments)) == (1, 1, 1)
    assert pull.checks[-1].conclusion == "failure" and not unfinished(people)


def test_a_job_that_keeps_crashing_ends_as_a_hold_that_a_person_can_lift(in_process, people):
    pull = people.open({PATH: SOUND})
    in_process.drain()
    people.push(pull, {OTHER_PATH: OTHER_SOUND})
    in_process.step()
    in_process.give_up(text("The review was interrupted {count} times in a row.", count=5))
    assert pull.conclusions == ["action_required"] and pull.standing is None
    assert "interrupted 5 times" in pull.summaries[0].shown and "`/review`" in pull.summaries[0].shown

    people.approve(pull, "maintainer")
    in_process.drain()
    assert pull.conclusions[-1] == "success"


def test_giving_up_lifts_no_block_and_forgets_no_finding(in_process, people):
    pull = people.open({PATH: BROKEN})
    in_process.drain()
    people.push(pull, {PATH: MOVED})
    in_process.step()
    in_process.give_up(text("The review was interrupted {count} times in a row.", count=5))
    assert pull.conclusions == ["failure"] and pull.standing == "CHANGES_REQUESTED"

    people.push(pull, {PATH: SOUND})
    in_process.drain()
    assert pull.standing == "APPROVED" and [thread.resolved for thread in pull.threads] == [True]


def test_a_lost_database_repeats_no_comment_and_keeps_dismissals(in_process, people):
    pull = people.open({PATH: BROKEN, OTHER_PATH: OTHER_BROKEN})
    in_process.drain()
    people.reply(pull, pull.threads[1], "writer", "/review dismiss")
    in_process.drain()
    in_process.lose_database()
    in_process.model.flaws[0] = replace(FLAW, title="The unit conversion is upside down")
    posted = len(pull.reviews)

    people.push(pull, {PATH: MOVED})
    in_process.drain()
    assert (pull.conclusions, len(pull.reviews), len(pull.threads), len(pull.comments)) == (["failure"], posted, 2, 1)
    people.push(pull, {PATH: SOUND})
    in_process.drain()
    assert pull.standing == "APPROVED"


def test_a_mark_that_someone_else_wrote_or_edited_dismisses_nothing(in_process, people):
    dismissed = people.open({PATH: BROKEN})
    in_process.drain()
    people.reply(dismissed, dismissed.threads[0], "writer", "/review dismiss")
    pull = people.open({PATH: BROKEN + "\n\nFREE_UNDER = 20\n"})
    people.say(pull, "author", dismissed.summaries[0].body)
    in_process.drain()
    pull.threads[0].edit("author", dismissed.threads[0].body)

    people.say(pull, "author", "/review")
    in_process.drain()
    assert pull.conclusions == ["failure", "failure"] and len(pull.summaries) == 1
    assert "Dismissed" not in pull.threads[0].shown


def stateless(in_process, people, url, login=ACTIONS, post=True):
    token = login and in_process.github.grant(people.repository.installation, login)
    settings = in_process.github.settings(github_token=token)
    model = ModelServer(in_process.settings).session(trace=Trace())
    return review_url(url, settings, post=post, config_file=None, model=model, trace=Trace(), advisories=True)[0]


def test_a_stateless_run_repeats_no_comment_and_lifts_its_own_block(in_process, people):
    pull = people.prepare({PATH: BROKEN})
    url = f"{people.repository.page}/pull/{pull.number}/files?w=1"
    assert stateless(in_process, people, url, post=False).verdict.outcome == "request_changes"
    assert not pull.reviews and not pull.comments
    for _ in range(2):
        stateless(in_process, people, url)
    assert (len(pull.reviews), len(pull.threads), len(pull.comments)) == (1, 1, 1)
    assert "/review help" not in pull.comments[0].shown

    people.push(pull, {PATH: SOUND})
    assert stateless(in_process, people, url).verdict.outcome == "approve"
    assert [review.state for review in pull.reviews] == ["DISMISSED", "COMMENTED"]
    assert "not permitted to approve" in pull.reviews[1].shown and "Fixed" in pull.threads[0].shown


@pytest.mark.parametrize("as_app", [True, False], ids=["the App", "a workflow"])
def test_nothing_is_repeated_if_github_flags_no_comment_as_ours(in_process, people, monkeypatch, as_app):
    said = graph.said
    monkeypatch.setattr(graph, "said", lambda *post: said(*post) | {"viewerDidAuthor": False})
    pull = people.prepare({PATH: BROKEN})

    def review(files):
        with people.holding_webhooks() as held:
            people.push(pull, files)
        if as_app:
            in_process.lose_database()
            people.send(*held[-1])
            in_process.drain()
        else:
            stateless(in_process, people, f"{people.repository.page}/pull/{pull.number}")

    review({OTHER_PATH: OTHER_SOUND})
    summary = pull.comments[0]
    pull.comments[:0] = [replace(summary, author=login, id=n) for n, login in enumerate(("diffjury", "other[bot]"), 1)]
    review({PATH: MOVED})
    assert (len(pull.reviews), len(pull.threads), len(pull.comments)) == (1, 1, 3)
    assert [bool(comment.editor) for comment in pull.comments] == [False, False, True]


def test_a_stateless_run_follows_a_long_finding_through_a_rename(in_process, people):
    code = "".join(f"RATE_{number} = {'1 + ' * 20}{number}\n" for number in range(30))
    in_process.model.flaws[:] = [replace(FLAW, line=1, quote=code.strip())]
    pull = people.prepare({PATH: code})
    url = f"{people.repository.page}/pull/{pull.number}"
    [first] = stateless(in_process, people, url).findings
    in_process.model.flaws.clear()
    with people.holding_webhooks():
        people.push(pull, {PATH: None, "post.py": code})
    assert [(f.id, f.path) for f in stateless(in_process, people, url).findings] == [(first.id, "post.py")]


def test_a_persons_token_costs_them_neither_their_approval_nor_their_draft(in_process, people):
    people.configure("verdict: {mode: gate}")
    pull = people.prepare({PATH: SOUND})
    pull.add_review("writer", "APPROVE")
    pull.add_review("writer", None, "Half a thought")
    review = stateless(in_process, people, f"{people.repository.page}/pull/{pull.number}", "writer")
    assert [review.state for review in pull.reviews] == ["APPROVED", "PENDING"]
    assert "one pending review" in str(review.notes[-1]) and len(pull.comments) == 1


@pytest.mark.parametrize(
    ("url", "login", "told"),
    [
        ("{page}/issues/1", ACTIONS, "not a pull request's address"),
        ("https://elsewhere.invalid/acme/shop/pull/1", ACTIONS, "GITHUB_API_URL"),
        ("{page}/pull/1", None, "Set GITHUB_TOKEN"),
        ("{page}/pull/1", ACTIONS, "does not exist"),
    ],
)
def test_an_address_that_cannot_be_reviewed_is_refused_with_its_cause(in_process, people, url, login, told):
    with pytest.raises(ValueError, match=told):
        stateless(in_process, people, url.format(page=people.repository.page), login)
