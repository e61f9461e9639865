"""A verdict, an approval and an exclusion each belong to one change, and to no other that resembles it."""

import pytest

from agents.types.change import FileChange, digest
from tests.e2e.samples import BROKEN, FLAW, OTHER_PATH, OTHER_SOUND, PATH, SOUND, unfinished
from tests.e2e.test_memory_loss import stateless
from tests.fakes.github.records import timestamp

GUARD = "        require_admin(user)\n"
BOT_AUTHOR = "renovate[bot]"


def views(**guards):
    """Methods that differ only in their names, which no hunk shows."""
    before = "        log(request)\n        user = request.user\n        item = load(request)\n        check(item)\n"
    after = "        save(item)\n        audit(item)\n        notify(item)\n        return item\n\n"
    methods = (f"    def {name}(self, request):\n{before}{guard}{after}" for name, guard in guards.items())
    return {"views.py": "from lib import *\n\n\nclass Views:\n" + "".join(methods)}


@pytest.fixture
def people(in_process):
    people = in_process.people()
    in_process.model.flaws.append(FLAW)
    return people


@pytest.fixture
def check(in_process):
    def newest(pull):
        in_process.let_time_pass()
        return pull.checks[-1].conclusion

    return newest


def approved_fork(people, check, how):
    people.on_main(views(delete=GUARD, preview=GUARD))
    pull = people.open(views(delete=GUARD, preview=""), fork=True, author="stranger")
    assert check(pull) == "action_required"
    if how == "button":
        people.approve(pull, "maintainer")
    else:
        people.say(
            pull,
            "maintainer",
            "/review approve",
        )
    assert check(pull) == "success"
    return pull


@pytest.mark.parametrize("how", ["button", "command"])
def test_an_approval_survives_a_rebase_and_not_a_move_to_a_look_alike(in_process, people, check, how):
    pull = approved_fork(people, check, how)
    in_process.model.calls.clear()
    people.on_main(views(create=GUARD, delete=GUARD, preview=GUARD))
    people.rebase(pull, views(create=GUARD, delete=GUARD, preview=""))
    assert check(pull) == "success" and not in_process.model.calls

    people.push(pull, views(create=GUARD, delete="", preview=GUARD))
    assert check(pull) == "action_required" and in_process.model.of("security")


@pytest.mark.parametrize("how", ["button", "command"])
def test_an_approval_stored_without_places_holds_for_its_own_change_only(people, check, monkeypatch, how):
    def released(file):
        hunks = [(hunk.heading, [line.sign + line.text for line in hunk.lines]) for hunk in file.hunks]
        return digest(file.path, file.old_path, file.status, file.old_mode, file.new_mode, hunks, False)

    with monkeypatch.context() as earlier:
        earlier.setattr(FileChange, "fingerprint", property(released))
        pull = approved_fork(people, check, how)
    people.say(pull, "maintainer", "/review")
    assert check(pull) == "success" and len(pull.checks) == 3

    people.push(pull, views(delete="", preview=GUARD))
    assert check(pull) == "action_required"


def on_top_of_a_flaw(people, **fields):
    """Returns the pull request, and the commit of main from before the flaw."""
    before = people.git.tip("main")
    people.on_main({PATH: BROKEN})
    return people.open({OTHER_PATH: OTHER_SOUND}, **fields), before


@pytest.mark.parametrize("event", ["push", "synchronize"])
def test_a_rewound_base_branch_brings_its_commit_into_the_review(people, check, event):
    pull, before = on_top_of_a_flaw(people)
    assert check(pull) == "success"
    if event == "push":
        people.rewind("main", before)
    else:
        people.git.point("refs/heads/main", before)
        people.announce(pull, "synchronize", before=pull.head, after=pull.head)
    assert check(pull) == "failure" and pull.standing == "CHANGES_REQUESTED" and not unfinished(people)


def test_a_forced_push_elsewhere_costs_no_call(people, check):
    pull, before = on_top_of_a_flaw(people)
    other = people.prepare({PATH: SOUND})
    assert check(pull) == "success"
    calls = len(people.calls)
    people.rewind(other.branch, before)
    assert check(pull) == "success" and len(people.calls) == calls


def test_a_label_does_not_keep_a_verdict_through_a_rewind(people, check):
    pull, before = on_top_of_a_flaw(people)
    assert check(pull) == "success"
    people.label(pull, "no-review")
    people.rewind("main", before)
    assert check(pull) == "action_required" and pull.standing is None and not unfinished(people)


@pytest.mark.parametrize("then", ["nothing", "close", "draft", "push"])
def test_a_retargeted_pull_request_is_not_green_while_its_review_waits(in_process, people, check, then):
    lower = people.prepare({PATH: BROKEN})
    pull = people.open({OTHER_PATH: OTHER_SOUND}, base=lower.branch)
    assert check(pull) == "success"
    people.retarget(pull, "main")
    in_process.step(lambda ordering_key: ordering_key == "urgent")
    assert pull.checks[-1].status == "in_progress"

    if then == "close":
        people.close(pull)
    elif then == "draft":
        people.to_draft(pull)
    elif then == "push":
        people.push(pull, {"NEWS.md": "Zones.\n"})
    assert check(pull) == ("cancelled" if then in ("close", "draft") else "failure") and not unfinished(people)


def test_an_approval_given_just_before_a_retarget_does_not_cover_the_larger_diff(people, check):
    lower = people.prepare({PATH: SOUND})
    pull = people.open({OTHER_PATH: OTHER_SOUND}, base=lower.branch, fork=True, author="stranger")
    assert check(pull) == "action_required"
    people.approve(pull, "maintainer")
    people.retarget(pull, "main")
    assert check(pull) == "action_required"
    people.approve(pull, "maintainer")
    assert check(pull) == "success"


@pytest.mark.parametrize("how", ["retarget", "rewind"])
def test_a_queue_that_lags_through_an_approval_and_a_change_of_base_is_never_green(people, check, how):
    start = people.git.tip("main")
    people.git.commit(["refs/heads/staging"], [start], {PATH: SOUND})
    pull = people.open({OTHER_PATH: OTHER_SOUND}, base="staging", fork=True, author="stranger")
    people.approve(pull, "maintainer").at = timestamp(1000)
    people.retarget(pull, "main") if how == "retarget" else people.rewind("staging", start)
    assert check(pull) == "action_required" and "success" not in pull.conclusions


def test_a_skipped_author_is_not_skipped_when_the_queue_lags_through_a_retarget(people, check):
    people.configure("auto_review: {skip_authors: [renovate]}")
    lower = people.prepare({PATH: BROKEN})
    pull = people.open({OTHER_PATH: OTHER_SOUND}, base=lower.branch, author=BOT_AUTHOR)
    people.retarget(pull, "main")
    assert check(pull) == "failure" and "neutral" not in pull.conclusions


def test_a_merged_pull_request_is_reviewed_as_it_was(in_process, people):
    pull = people.prepare({PATH: BROKEN})
    people.merge(pull)
    url = f"{people.repository.page}/pull/{pull.number}"
    assert stateless(in_process, people, url, post=False).verdict.outcome == "request_changes"


@pytest.mark.parametrize("rule", ["enabled: false", "branches: [release]", "skip_authors: [stranger]"])
def test_no_exclusion_passes_a_fork(people, check, rule):
    people.configure(f"auto_review: {{{rule}}}")
    assert check(people.open({PATH: SOUND}, fork=True, author="stranger")) == "action_required"


@pytest.mark.parametrize("webhook", ["prompt", "late", "lost"])
def test_a_skipped_author_does_not_cover_what_someone_else_pushed(people, check, webhook):
    people.configure("auto_review: {skip_authors: [renovate]}")
    pull = people.open({OTHER_PATH: OTHER_SOUND}, author=BOT_AUTHOR)
    assert check(pull) == "neutral"
    people.push(pull, {"NEWS.md": "One.\n"})
    people.push(pull, {"NEWS.md": "Two.\n"})
    assert check(pull) == "neutral"

    with people.holding_webhooks() as held:
        people.push(pull, {PATH: BROKEN}, by="writer")
    if webhook == "prompt":
        people.send(*held[0])
    people.push(pull, {"NEWS.md": "Three.\n"})
    if webhook == "late":
        people.send(*held[0])
    assert check(pull) == "failure"
    people.rebase(pull)
    assert check(pull) == "failure"


def test_a_skipped_author_does_not_cover_what_a_rewind_brings_in(people, check):
    people.configure("auto_review: {skip_authors: [renovate]}")
    pull, before = on_top_of_a_flaw(people, author=BOT_AUTHOR)
    assert check(pull) == "neutral"
    people.rewind("main", before)
    assert check(pull) == "failure"
