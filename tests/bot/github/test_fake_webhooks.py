"""The fake's own webhooks. Each is checked against GitHub's published schema as it is made."""

import pytest

from tests.fakes.github import APP_ID, BOT, Check
from tests.fakes.github.published import check_request, conforming


def test_every_act_sends_the_webhook_that_github_would(github, people):
    pull = people.open({"a.py": "A = 1\n"}, draft=True)
    people.ready(pull)
    people.on_main({"b.py": "B = 1\n"})
    people.push(pull, {"c.py": "C = 1\n"})
    people.merge_base_branch(pull)
    people.on_main({"d.py": "D = 1\n"})
    people.rebase(pull)
    assert [file.path for file in pull.changes()] == ["a.py", "c.py"]
    people.label(pull, "wip")
    people.unlabel(pull, "wip")
    people.retarget(pull, people.prepare({"e.py": ""}).branch)
    people.say(pull, "writer", "Hello")
    pull.add_review(BOT, "COMMENT", "Hm", comments=[{"path": "a.py", "line": 1, "body": "Why?"}])
    people.reply(pull, pull.threads[0], "author", "Because")
    people.resolve(pull, pull.threads[0], "author")
    people.dismiss(pull, people.approve(pull, "writer"))
    check = Check(
        "diffjury", pull.head, APP_ID, status="completed", conclusion="failure", actions=[{"identifier": "go"}]
    )
    people.rerun(check, "writer")
    people.press(check, "go", "writer")
    people.enqueue(pull)
    people.to_draft(pull)
    people.close(pull)
    people.reopen(pull)
    people.uninstall()
    assert " ".join(delivery.payload["action"] for delivery in github.deliveries) == (
        "opened ready_for_review synchronize synchronize synchronize labeled unlabeled edited created created resolved "
        "submitted dismissed rerequested requested_action checks_requested converted_to_draft closed reopened deleted"
    )


@pytest.mark.parametrize("stray", [{"bdoy": "Hi"}, {"body": 7}, {"user": {"logn": "a"}}])
def test_a_reply_or_request_that_strays_from_the_schema_is_caught(stray):
    with pytest.raises(ValueError):
        conforming("IssueComment", stray)
    with pytest.raises(ValueError):
        check_request("ReposOwnerRepoIssuesIssueNumberCommentsPostBody", stray)
