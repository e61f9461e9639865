"""Every block has a way out, which covers what the person saw and nothing that comes later."""

from dataclasses import replace

import pytest

from bot.store.pulls import PullStore
from bot.types import Repository
from tests.e2e.discussion import Discussion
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
    answers,
)
from tests.fakes.github.records import timestamp
from tests.fakes.model import failure

WORKFLOW = ".github/workflows/ci.yml"
CI = "on: push\npermissions: {}\njobs: {}\n"
TYPO = {"README.md": "# The shop\n"}
SELF_OVERRIDE = {".diffjury.yml": "verdict: {self_override: true}\n"}


def approve(discussion, login="writer"):
    review = discussion.people.approve(discussion.pull, login)
    discussion.in_process.drain()
    return review


def test_a_block_says_who_can_dispute_it_and_a_mere_comment_does_not(in_process):
    discussion = Discussion(in_process)
    discussion.model.flaws[1] = replace(discussion.model.flaws[1], severity="medium")
    discussion.push({OTHER_PATH: OTHER_BROKEN})
    blocking, minor = discussion.pull.threads
    for post in (blocking, discussion.pull.summaries[0]):
        assert "write access, other than the author, can reply `/review dismiss`" in post.shown
    assert "/review" not in minor.shown


def test_an_approving_review_of_a_blocked_change_is_explained_once(discussion):
    approve(discussion, "stranger")
    assert not answers(discussion.pull)
    approve(discussion)
    discussion.push(TYPO)
    approve(discussion, "maintainer")
    [explanation] = answers(discussion.pull)
    assert "writer approved this, but the check still fails" in explanation and discussion.conclusion == "failure"


def test_an_override_lasts_until_its_finding_changes_or_another_comes(discussion):
    discussion.say("writer", "/review approve")
    for files in (TYPO, {PATH: MOVED}):
        discussion.push(files)
        assert (discussion.conclusion, discussion.pull.standing) == ("success", "APPROVED")

    discussion.push({OTHER_PATH: OTHER_BROKEN})
    assert discussion.conclusion == "failure" and "unknown country" in discussion.pull.checks[-1].title
    discussion.push({OTHER_PATH: OTHER_SOUND})
    assert discussion.conclusion == "success"

    discussion.model.flaws.append(replace(FLAW, quote="kilos = grams * 9000"))
    discussion.push({PATH: BROKEN.replace("1000", "9000")})
    assert discussion.conclusion == "failure"


def test_an_override_ends_when_its_line_moves_to_another_function_or_file(in_process):
    source, line = (
        "def preview(grams):\n%s    return 0\n\n\ndef charge(grams):\n%s    return 1\n",
        f"    {FLAW.quote}\n",
    )
    discussion = Discussion(in_process, {PATH: source % (line, "")})
    discussion.say("writer", "/review approve It is only the preview")
    discussion.push({PATH: source % ("", line)})
    assert discussion.conclusion == "failure"
    discussion.push({PATH: None, OTHER_PATH: source % (line, "")})
    assert discussion.conclusion == "failure"


@pytest.mark.parametrize("command", ["approve", "dismiss"])
def test_letting_one_secret_through_does_not_pass_the_next_in_its_place(in_process, command):
    first, second = ("ghp_" + "Zq8Lm3Xv7Rt1Bn5Kc9Wd2Hf6Jp4Sy0Ga8UeT"[::step] for step in (1, -1))
    discussion = Discussion(in_process, {"conf.py": f'TOKEN = "{first}"\n'})
    discussion.reply("writer", f"/review {command} It is made up")
    discussion.push({"conf.py": f'DEBUG = False\nTOKEN = "{first}"\n'})
    assert discussion.conclusion == "success"
    discussion.push({"conf.py": f'DEBUG = False\nTOKEN = "{second}"\n'})
    assert discussion.conclusion == "failure"


def test_an_override_does_not_cover_what_a_later_reading_of_the_same_change_finds(in_process):
    discussion = Discussion(in_process, {PATH: BROKEN, OTHER_PATH: OTHER_SOUND})
    discussion.say("writer", "/review approve")
    discussion.model.flaws.append(replace(OTHER_FLAW, quote="found = zones.get(country, 0)"))
    discussion.say("author", "/review full")
    assert discussion.conclusion == "failure"
    discussion.say("writer", "/review approve")
    assert discussion.conclusion == "success"


def test_an_override_of_findings_lifts_no_later_hold(discussion):
    discussion.say("writer", "/review approve")
    discussion.model.intercept = lambda call: failure(400, "No")
    discussion.push(TYPO)
    assert discussion.conclusion == "action_required"


@pytest.mark.parametrize("new_reason", [{WORKFLOW: CI + "name: Tests\n"}, {"CODEOWNERS": "* @me\n"}])
def test_a_lifted_hold_lasts_until_its_files_change_or_another_is_held(in_process, new_reason):
    discussion = Discussion(in_process, {WORKFLOW: CI})
    approve(discussion)
    discussion.push(TYPO)
    assert (discussion.conclusion, discussion.pull.standing) == ("success", None)
    discussion.push(new_reason)
    assert discussion.conclusion == "action_required"


@pytest.mark.parametrize("approve_forks", [False, True])
def test_a_forks_override_ends_with_any_new_code(in_process, approve_forks):
    rules = {".diffjury.yml": f"verdict: {{approve_forks: {approve_forks}}}\n"}
    discussion = Discussion(in_process, main=rules, fork=True, author="stranger")
    discussion.say("writer", "/review approve")
    assert discussion.conclusion == "success"
    discussion.push(TYPO)
    assert discussion.conclusion == "failure"


def test_an_author_overrides_with_a_reason_once_the_default_branch_allows_it(in_process):
    discussion = Discussion(in_process, {PATH: BROKEN} | SELF_OVERRIDE)
    assert "other than the author" in discussion.say("author", "/review approve It is urgent")[0]
    discussion.people.on_main(SELF_OVERRIDE)
    assert "give a reason" in discussion.say("author", "/review approve")[0]
    discussion.reply("author", "/review dismiss It is fine")
    assert discussion.conclusion == "failure"

    discussion.say("author", "/review approve Checkout is down, @everyone")
    assert discussion.conclusion == "success"
    assert "author gave this reason: Checkout is down" in discussion.pull.summaries[0].shown
    assert " @everyone" not in discussion.pull.summaries[0].shown
    home = discussion.people.repository
    repository = Repository(installation=home.installation.id, id=home.id, owner=home.owner, name=home.name)
    [override] = PullStore(in_process.services.database, repository).load(1).overrides.values()
    assert (override.by, override.reason) == ("author", "Checkout is down, @everyone") and override.at


@pytest.mark.parametrize(("author", "main", "passes"), [("stranger", SELF_OVERRIDE, False), ("maintainer", {}, True)])
def test_an_author_needs_write_access_and_a_maintainer_no_setting(in_process, author, main, passes):
    discussion = Discussion(in_process, main=main, author=author)
    discussion.say(author, "/review approve Trust me")
    assert (discussion.conclusion == "success") == passes


def test_an_approval_passes_a_labelled_change_until_it_is_dismissed_or_pushed_to(in_process):
    discussion = Discussion(in_process, labels=["no-review"])
    approve(discussion, "triager")
    discussion.say("author", "/review approve")
    assert discussion.pull.conclusions == ["action_required"]

    review = approve(discussion)
    assert discussion.conclusion == "success" and "approved by writer" in discussion.pull.checks[-1].title
    discussion.people.dismiss(discussion.pull, review)
    in_process.drain()
    assert discussion.conclusion == "action_required"

    approve(discussion)
    discussion.push(TYPO)
    assert discussion.conclusion == "action_required" and not discussion.model.calls


def test_an_override_passes_a_paused_change_and_none_of_the_flaws_found_later(in_process):
    discussion = Discussion(in_process, {PATH: SOUND})
    discussion.say("writer", "/review pause")
    discussion.push({PATH: BROKEN})
    discussion.people.press(discussion.pull.checks[-1], "approve", "writer")
    in_process.drain()
    assert discussion.pull.conclusions == ["action_required", "success"]
    discussion.say("writer", "/review resume")
    assert discussion.conclusion == "failure"


def test_a_label_does_not_turn_a_block_into_a_hold(discussion):
    discussion.people.label(discussion.pull, "no-review", "author")
    discussion.push(TYPO)
    approve(discussion)
    assert discussion.conclusion == "action_required"
    discussion.say("writer", "/review approve")
    assert (discussion.conclusion, discussion.pull.standing) == ("success", None)


def test_the_approval_of_a_skipped_change_does_not_cover_what_a_new_base_brings_in(in_process):
    people = in_process.people()
    people.git.point("refs/heads/old", people.git.tip("main"))
    people.on_main({OTHER_PATH: OTHER_BROKEN})
    people.git.point("refs/heads/staging", people.git.tip("main"))
    people.git.point("refs/heads/main", people.git.tip("old"))
    pull = people.open(TYPO, base="staging", labels=["no-review"])
    in_process.drain()
    people.approve(pull, "writer")
    people.retarget(pull, "main")
    in_process.drain()
    assert set(pull.conclusions) == {"action_required"}


@pytest.mark.parametrize("queue_is_behind", [False, True])
def test_the_approval_of_a_draft_does_not_cover_what_a_new_base_brings_in(in_process, queue_is_behind):
    people = in_process.people()
    people.git.commit(["refs/heads/staging"], [people.git.tip("main")], {WORKFLOW: CI})
    pull = people.open(TYPO, base="staging", draft=True)
    people.approve(pull, "writer").at = timestamp(1_000)
    people.retarget(pull, "main")
    if not queue_is_behind:
        in_process.drain()
    people.ready(pull)
    in_process.drain()
    assert pull.conclusions[-1] == "action_required" and (queue_is_behind or "success" not in pull.conclusions)
    people.approve(pull, "writer")
    in_process.drain()
    assert pull.conclusions[-1] == "success"
