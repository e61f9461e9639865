"""A secret is leaked once any commit has had it."""

import pytest

from tests.agents.secrets.samples import github_token
from tests.e2e.discussion import Discussion
from tests.e2e.samples import PATH, SOUND

TOKEN, CLIENT = github_token(), "shipping/client.py"
LEAK, CLEAN = f'TOKEN = "{TOKEN}"\n', 'import os\n\nTOKEN = os.environ["TOKEN"]\n'


def pushed_together(in_process, *commits, main=None):
    discussion = Discussion(in_process, {PATH: SOUND}, main)
    for files in commits:
        discussion.people.push(discussion.pull, files)
    in_process.drain()
    return discussion


def summary(discussion):
    return discussion.pull.summaries[0].shown


@pytest.mark.parametrize("later", [CLEAN, None])
def test_a_secret_that_a_later_commit_removes_waits_for_a_person(in_process, later):
    discussion = pushed_together(in_process, {CLIENT: LEAK}, {CLIENT: later})
    assert discussion.conclusion == "action_required"
    assert "Rotate" in summary(discussion) and CLIENT in summary(discussion) and TOKEN not in summary(discussion)
    discussion.say("writer", "/review approve rotated")
    assert discussion.conclusion == "success"
    discussion.push({"shipping/units.py": "KILO = 1000\n"})
    assert discussion.conclusion == "success"


@pytest.mark.parametrize("remove", ["push", "rebase"])
def test_removing_a_reported_secret_does_not_fix_it(in_process, remove):
    discussion = Discussion(in_process, {CLIENT: LEAK})
    assert discussion.conclusion == "failure"
    getattr(discussion.people, remove)(discussion.pull, {CLIENT: CLEAN})
    in_process.drain()
    discussion.push({PATH: SOUND})
    assert discussion.conclusion == "action_required"
    [thread] = discussion.pull.threads
    assert "fixed" not in (thread.shown + summary(discussion)).lower()
    discussion.reply("writer", "/review dismiss rotated")
    assert discussion.conclusion == "success"


def test_an_approval_from_before_the_leak_does_not_confirm_its_rotation(in_process):
    discussion = Discussion(in_process, {PATH: SOUND})
    discussion.people.approve(discussion.pull, "writer")
    in_process.drain()
    discussion.people.push(discussion.pull, {CLIENT: LEAK})
    discussion.push({CLIENT: None})
    assert discussion.conclusion == "action_required"


def test_it_is_found_beyond_the_first_fetch_of_a_branch_that_merged_its_base(in_process):
    discussion = Discussion(in_process, {PATH: SOUND})
    people, pull = discussion.people, discussion.pull
    for files in ({CLIENT: LEAK}, *({CLIENT: f"RETRIES = {n}\n"} for n in range(17))):
        people.push(pull, files)
    people.on_main({"shipping/units.py": "KILO = 1000\n"})
    people.merge_base_branch(pull)
    in_process.drain()
    assert discussion.conclusion == "action_required" and "Rotate" in summary(discussion)


def test_a_secret_that_the_base_already_had_is_not_blamed_on_the_commits(in_process):
    commits = {CLIENT: LEAK.replace("TOKEN", "KEY", 1)}, {CLIENT: CLEAN}
    assert pushed_together(in_process, *commits, main={CLIENT: LEAK}).conclusion == "success"
