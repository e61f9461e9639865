"""Someone who pushed code to another's pull request counts as its author."""

import pytest

from tests.e2e.discussion import CONCEDES, DISPROOF, Discussion
from tests.e2e.samples import BROKEN, PATH
from tests.e2e.test_overrides import CI, SELF_OVERRIDE, TYPO, WORKFLOW, approve

EDITED = {WORKFLOW: CI.replace("push", "release")}


def push_as_writer(discussion, files):
    discussion.people.push(discussion.pull, files, by="writer")
    discussion.in_process.drain()


def test_their_approval_lifts_no_hold_even_after_a_rebase_and_they_are_told_once(in_process):
    discussion = Discussion(in_process, TYPO)
    with discussion.people.holding_webhooks():
        discussion.people.push(discussion.pull, {WORKFLOW: CI}, by="writer")
    discussion.people.rebase(discussion.pull)
    in_process.drain()
    for _ in range(2):
        approve(discussion)
    assert discussion.conclusion == "action_required" and discussion.pull.said.count("counts as an author") == 1
    discussion.people.repository.roles["third"] = "write"
    approve(discussion, "third")
    assert discussion.conclusion == "success"


@pytest.mark.parametrize("command", ["/review approve Mine", "/review dismiss"])
def test_they_cannot_overrule_a_block(in_process, command):
    discussion = Discussion(in_process, TYPO)
    push_as_writer(discussion, {PATH: BROKEN})
    assert "counts as an author" in discussion.reply("writer", command)[0] and discussion.conclusion == "failure"


def test_a_finding_withdrawn_on_their_word_leaves_a_hold(in_process):
    discussion = Discussion(in_process, TYPO)
    push_as_writer(discussion, {PATH: BROKEN})
    discussion.script(CONCEDES)
    discussion.script(DISPROOF, agent="verifier")
    discussion.reply("writer", "The scale gives tonnes.")
    assert discussion.conclusion == "action_required"


def test_they_may_override_where_an_author_may(in_process):
    discussion = Discussion(in_process, TYPO, SELF_OVERRIDE)
    push_as_writer(discussion, {PATH: BROKEN})
    assert "give a reason" in discussion.say("writer", "/review approve")[0]
    discussion.say("writer", "/review approve Checkout is down")
    assert discussion.conclusion == "success"


def update_branch(people, pull):
    people.on_main({"NEWS.md": "More.\n"})
    people.merge_base_branch(pull, by="writer", edits={"NEWS.md": "More.\n"})


def update_with_rebase(people, pull):
    people.on_main({"NEWS.md": "More.\n"})
    people.rebase(pull, by="writer")


def edit_in_a_merge(people, pull):
    people.on_main({"NEWS.md": "More.\n"})
    people.merge_base_branch(pull, by="writer", edits={"NEWS.md": "More.\n"} | EDITED)


def commit_a_suggestion(people, pull, files=EDITED):
    draft = {"commit_id": pull.head, "path": WORKFLOW, "line": 1, "body": "```suggestion\r\non: release\r\n```"}
    pull.add_thread("triager", draft)
    people.push(pull, files, by="writer")


def commit_more_than_a_suggestion(people, pull):
    commit_a_suggestion(people, pull, {WORKFLOW: EDITED[WORKFLOW] + "name: Mine\n"})


def merge_a_pull_request(people, pull):
    people.push(pull, EDITED, by="writer")
    pull.pushes[-1]["activity_type"] = "pr_merge"


def merge_into_a_protected_branch(people, pull):
    pull.protected = True
    merge_a_pull_request(people, pull)


@pytest.mark.parametrize(
    ("act", "conclusion"),
    [
        (update_branch, "success"),
        (update_with_rebase, "success"),
        (commit_a_suggestion, "success"),
        (merge_into_a_protected_branch, "success"),
        (edit_in_a_merge, "action_required"),
        (commit_more_than_a_suggestion, "action_required"),
        (merge_a_pull_request, "action_required"),
    ],
)
def test_what_a_push_did_to_the_diff_decides(in_process, act, conclusion):
    discussion = Discussion(in_process, {WORKFLOW: CI})
    act(discussion.people, discussion.pull)
    in_process.drain()
    approve(discussion)
    assert discussion.conclusion == conclusion


def test_in_a_private_fork_a_commits_author_counts(in_process):
    discussion = Discussion(in_process, TYPO, fork=True, author="stranger")
    push_as_writer(discussion, {"NEWS.md": "More.\n"})
    discussion.pull.authors[discussion.pull.head] = "writer"
    approve(discussion)
    assert discussion.conclusion == "action_required"
    approve(discussion, "author")
    assert discussion.conclusion == "success"
