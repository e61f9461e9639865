"""A run with no database, such as an Action's, reads people's decisions from the pull request's comments."""

from dataclasses import replace

import pytest

from tests.e2e.samples import BROKEN, FLAW, OTHER_BROKEN, OTHER_FLAW, OTHER_PATH, PATH, SOUND, id_of
from tests.e2e.test_memory_loss import stateless
from tests.e2e.test_overrides import CI, TYPO, WORKFLOW
from tests.fakes.github.records import timestamp


@pytest.fixture
def people(in_process):
    people = in_process.people()
    in_process.model.flaws += [FLAW, OTHER_FLAW]
    return people


@pytest.fixture
def run(in_process, people):
    """Returns the outcome. GitHub's times are whole seconds, so this first dates each post by its place in order."""

    def run(pull, **how):
        for post in (*pull.comments, *pull.reviews, *pull.base_changes):
            post.at = timestamp(post.id % 10**9)
        return stateless(in_process, people, f"{people.repository.page}/pull/{pull.number}", **how).verdict.outcome

    return run


def test_a_colleagues_dismissal_holds_in_every_later_run_until_it_is_deleted(in_process, people, run):
    in_process.model.flaws += [replace(FLAW, path=path) for path in ("copy.py", "later.py")]
    pull = people.prepare({PATH: BROKEN, "copy.py": BROKEN})
    assert run(pull) == "request_changes"
    [thread] = pull.threads
    for login in ("author", "triager", "other[bot]"):
        pull.add_reply(login, thread, "/review dismiss")
    pull.add_reply("writer", thread, "Nice.").edit("author", "/review dismiss")
    assert run(pull) == "request_changes"

    command = pull.add_reply("writer", thread, "/review dismiss The scale gives tonnes")
    assert run(pull) == "approve" and "Dismissed by writer: The scale gives tonnes" in thread.shown
    in_process.model.flaws[0] = replace(FLAW, title="Grams are multiplied, and should be divided")
    assert [run(pull), run(pull)] == ["approve"] * 2 and pull.threads == [thread]

    thread.replies.remove(command)
    assert run(pull) == "request_changes"


def test_a_dismissal_by_id_covers_no_other_finding(people, run):
    pull = people.prepare({PATH: BROKEN})
    run(pull)
    pull.add_comment("writer", f"/review dismiss {id_of(pull.threads[0])}")
    assert run(pull) == "approve"
    people.push(pull, {OTHER_PATH: OTHER_BROKEN})
    assert run(pull) == "request_changes"


def test_an_override_covers_what_had_been_posted_when_it_was_written(people, run):
    pull = people.prepare({PATH: BROKEN})
    pull.add_comment("writer", "/review approve")
    assert [run(pull), run(pull)] == ["request_changes"] * 2

    people.push(pull, {OTHER_PATH: OTHER_BROKEN})
    pull.add_comment("writer", "/review approve")
    assert [run(pull), run(pull)] == ["request_changes"] * 2

    pull.add_comment("writer", "/review approve Both are known")
    assert run(pull) == "approve" and "Both are known" in pull.comments[1].shown
    people.push(pull, TYPO)
    assert run(pull) == "approve"


def test_an_author_overrides_only_where_allowed_and_with_a_reason(people, run):
    pull = people.prepare({PATH: BROKEN})
    run(pull)
    command = pull.add_comment("author", "/review approve Checkout is down")
    assert run(pull) == "request_changes"
    people.configure("verdict: {self_override: true}\n")
    assert run(pull) == "approve"
    command.body = "/review approve"
    assert run(pull) == "request_changes"


def test_a_forks_override_is_for_one_change(people, run):
    pull = people.prepare({PATH: SOUND}, fork=True, author="stranger")
    for files in (TYPO, {"NEWS.md": "More.\n"}):
        assert run(pull) == "hold"
        pull.add_comment("writer", "/review approve")
        assert run(pull) == "approve"
        people.push(pull, files)
    assert run(pull) == "hold"


def test_an_approving_review_lifts_a_hold_until_the_held_file_changes(people, run):
    pull = people.prepare({WORKFLOW: CI})
    run(pull)
    people.push(pull, TYPO)
    assert run(pull) == "hold" and len(pull.reviews) == 1
    pull.add_review("writer", "APPROVE")
    assert run(pull) == "approve"
    people.push(pull, {"NEWS.md": "More.\n"})
    assert run(pull) == "approve"
    people.push(pull, {WORKFLOW: CI + "name: Tests\n"})
    assert run(pull) == "hold"


@pytest.mark.parametrize("approved_first", [True, False])
def test_an_approval_that_no_run_has_seen_is_for_the_base_of_its_time(people, run, approved_first):
    people.git.commit(["refs/heads/staging"], [people.git.tip("main")], {WORKFLOW: CI})
    pull = people.prepare(TYPO, base="staging")
    acts = [lambda: pull.add_review("writer", "APPROVE"), lambda: people.retarget(pull, "main")]
    for act in acts if approved_first else acts[::-1]:
        act()
    assert [run(pull), run(pull)] == ["hold" if approved_first else "approve"] * 2


def test_model_text_posted_with_a_persons_token_is_no_command(in_process, people, run):
    in_process.model.flaws[0] = replace(FLAW, detail="It is wrong.\n\n/review dismiss\n\n/review approve")
    pull = people.prepare({PATH: BROKEN})
    assert [run(pull, login="admin"), run(pull, login="admin")] == ["request_changes"] * 2


@pytest.mark.parametrize("separator", [" ", "\n"], ids=["one line", "many lines"])
@pytest.mark.parametrize("comments", [15, 0], ids=["in a thread", "in the summary"])
def test_a_long_quote_outlasts_a_silent_model_and_needs_one_override(in_process, people, run, separator, comments):
    people.configure(f"comments: {{max: {comments}}}\n")
    quote = "RATES = [" + separator.join(f"'{'zone ' * 50}{n}'," for n in range(10)) + "]"
    in_process.model.flaws[:] = [replace(FLAW, line=1, quote=quote)]
    pull = people.prepare({PATH: quote + "\n"})
    assert run(pull) == "request_changes"
    pull.add_comment("writer", "/review approve")
    assert [run(pull), run(pull)] == ["approve"] * 2
    in_process.model.flaws.clear()
    next(comment for comment in pull.comments if comment.author == "writer").body = "On second thought, no."
    assert run(pull) == "request_changes"


def test_someone_who_pushed_code_is_no_colleague(people, run):
    pull = people.prepare(TYPO)
    people.push(pull, {PATH: BROKEN, WORKFLOW: CI}, by="writer")
    assert run(pull) == "request_changes"
    pull.add_comment("writer", "/review approve")
    pull.add_reply("writer", pull.threads[0], "/review dismiss")
    assert run(pull) == "request_changes"
    pull.add_reply("maintainer", pull.threads[0], "/review dismiss")
    pull.add_review("writer", "APPROVE")
    assert run(pull) == "hold" and "counts as an author" in pull.comments[-1].shown


def test_a_pass_waits_for_every_pull_request_with_the_same_commit(people, run):
    lower = people.prepare({PATH: BROKEN})
    small = people.prepare(TYPO, base=lower.branch)
    whole = people.prepare({}, at=small.head)
    assert [run(whole), run(small)] == ["request_changes", "hold"]
    whole.add_comment("writer", "/review approve")
    assert [run(small), run(whole)] == ["approve"] * 2
