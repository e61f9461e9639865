"""Reading and writing a repository, against the fake GitHub."""

from dataclasses import replace

import pytest

from agents.types.change import Issue
from bot.github import Repo
from bot.github.payloads import comment_payload
from bot.types import CheckButton, CheckOutput, CheckRun, InlineComment, NotFound, NotPermitted, Refused
from tests.fakes.github import ACTIONS, BOT, Check

NOTE = InlineComment("rates.py", 2, 2, "right", "Too high")
OUTPUT = CheckOutput("Reviewing", "Soon")


def test_a_pull_request_is_read(repo, people):
    pull = people.prepare({"a.py": "A = 1\n"}, fork=True, author="stranger", draft=True, labels=["bug"])
    read = repo.pull(pull.number)
    assert (read.head, read.base_ref, read.author, read.body) == (pull.head, "main", "stranger", "")
    assert (read.open, read.draft, read.from_fork, read.labels, read.changed_files) == (True, True, True, ("bug",), 1)
    assert read.clone_url == f"{people.repository.page}.git"
    with pytest.raises(NotFound):
        repo.pull(99)


def test_open_pull_requests_that_share_a_commit_are_found(repo, people, pull):
    twin = people.prepare({}, at=pull.head, fork=True, author="stranger")
    people.prepare({}, at=pull.head, open=False)
    people.prepare({"other.py": ""})
    assert {found.number for found in repo.pulls_at(pull.head)} == {pull.number, twin.number}


def test_the_file_list_is_read_past_its_first_page(repo, people):
    files = {f"part/{index:03}.py": f"N = {index}\n" for index in range(230)}
    assert [entry.path for entry in repo.files(people.prepare(files).number)] == list(files)


def test_content_comes_back_as_its_bytes_whatever_its_name(repo, people, pull):
    people.on_main({"docs/价格 #1?.md": b"\xff\x00\r\n", "big.bin": bytes(2**20 + 1)})
    assert repo.content("docs/价格 #1?.md") == b"\xff\x00\r\n"
    assert repo.content("rates.py") is None
    with pytest.raises(Refused, match="1 MB"):
        repo.content("big.bin")


@pytest.mark.parametrize("data", [b"", b"language: de\n", "# é\n".encode("latin-1"), "language: de\n".encode("utf-16")])
def test_the_config_file_keeps_its_bytes(repo, people, data):
    assert repo.config_file() is None
    people.on_main({".github/diffjury.yaml": data})
    found = repo.config_file()
    assert (found.name, found.data) == (".github/diffjury.yaml", data)


def test_permission_is_the_real_one(repo):
    logins = ["admin", "maintainer", "triager", "stranger", "renovate[bot]"]
    assert [repo.permission(login) for login in logins] == ["admin", "maintain", "read", "read", "none"]


def test_a_review_places_single_lines_ranges_and_deleted_lines(repo, people):
    people.on_main({"old.py": "A = 1\nB = 2\n"})
    pull = people.prepare({"old.py": None, "rates.py": "LOW = 1\nHIGH = 2\nTOP = 3\n"})
    comments = [NOTE, replace(NOTE, end_line=3), InlineComment("old.py", 1, 2, "left", "Still needed")]
    posted = repo.create_review(pull.number, pull.head, "REQUEST_CHANGES", "No", comments)
    assert [(c.start_line, c.line, c.side) for c in pull.threads] == [
        (None, 2, "RIGHT"),
        (2, 3, "RIGHT"),
        (1, 2, "LEFT"),
    ]
    assert pull.standing == "CHANGES_REQUESTED"
    repo.dismiss_review(pull.number, posted, "Fixed")
    assert pull.standing is None


def test_a_comment_outside_the_diff_fails_the_review_and_says_why(repo, pull):
    with pytest.raises(Refused, match="Line could not be resolved"):
        repo.create_review(pull.number, pull.head, "COMMENT", "Hm", [NOTE, replace(NOTE, line=9, end_line=9)])
    assert not pull.reviews and not pull.threads
    repo.comment_inline(pull.number, pull.head, NOTE)
    assert [thread.body for thread in pull.threads] == ["Too high"]


def test_a_pending_review_is_seen_without_its_drafts_and_can_be_cleared(repo, pull):
    pull.add_review(BOT, comments=[comment_payload(NOTE)])
    with pytest.raises(Refused, match="pending"):
        repo.create_review(pull.number, pull.head, "APPROVE", "")
    seen = repo.conversation(pull.number)
    assert ([review.state for review in seen.reviews], seen.threads, seen.standing) == (["PENDING"], (), None)
    repo.delete_pending_review(pull.number, seen.reviews[0].id)
    repo.create_review(pull.number, pull.head, "APPROVE", "")
    assert pull.standing == "APPROVED"


def test_comments_are_written_edited_answered_and_reacted_to(repo, pull):
    summary, first = repo.comment(pull.number, "One"), repo.comment_inline(pull.number, pull.head, NOTE)
    repo.edit_comment(summary, "Two")
    repo.edit_comment(first, "Fixed", inline=True)
    repo.reply(pull.number, first, "Thanks")
    repo.react(summary, "eyes")
    repo.react(first, "+1", inline=True)
    seen = [(comment.body, comment.reactions) for comment in pull.comments + pull.inline]
    assert seen == [("Two", ["eyes"]), ("Fixed", ["+1"]), ("Thanks", [])]


def test_only_what_the_app_wrote_is_its_own(repo, pull):
    for login in (BOT, "diffjury", "other[bot]", BOT):
        pull.add_comment(login, "The same words")
    pull.comments[0].edit(BOT, "Its own edit")
    pull.comments[3].edit("diffjury", "An edit by a person of the same name")
    seen = [(comment.author, comment.mine, comment.tampered) for comment in repo.conversation(pull.number).comments]
    assert seen == [(BOT, True, False), ("diffjury", False, False), ("other[bot]", False, False), (BOT, True, True)]


def test_a_later_comment_does_not_lift_the_standing_review(repo, pull):
    block = pull.add_review(BOT, "REQUEST_CHANGES", "No")
    pull.add_review(BOT, "COMMENT", "Still no")
    pull.add_review("writer", "APPROVE")
    assert repo.conversation(pull.number).standing.id == block.id
    pull.dismiss(block)
    assert repo.conversation(pull.number).standing is None


def test_a_long_conversation_is_read_whole_in_few_requests(repo, people, pull):
    for index in range(205):
        pull.add_comment("writer", f"Comment {index}")
    pull.add_review(BOT, "COMMENT", "Hm", comments=[comment_payload(NOTE)])
    for index in range(120):
        pull.add_reply("writer", pull.threads[0], f"Reply {index}")
    seen = repo.conversation(pull.number)
    for read, written in ((seen.comments, pull.comments), (seen.reviews, pull.reviews)):
        assert [each.id for each in read] == [each.id for each in written]
    assert [[each.body for each in thread.comments] for thread in seen.threads] == [[c.body for c in pull.inline]]
    assert sum("graphql" in call.route for call in people.calls) == 4


def test_closed_issues_come_along_unless_the_app_may_not_read_them(repo, people):
    people.repository.issues[1] = ("Free shipping", "Over 50")
    pull = people.prepare({"a.py": ""}, body="Closes #1")
    assert repo.conversation(pull.number).issues == (Issue(1, "Free shipping", "Over 50"),)
    del people.repository.installation.permissions["issues"]
    seen = repo.conversation(pull.number)
    assert (seen.issues, seen.head, seen.open) == ((), pull.head, True)


def test_resolving_a_thread_takes_write_access_to_contents(repo, people, pull):
    repo.comment_inline(pull.number, pull.head, NOTE)
    [thread] = repo.conversation(pull.number).threads
    repo.set_resolved({thread.id: True})
    assert pull.threads[0].resolved
    repo.set_resolved({thread.id: False})
    people.repository.installation.permissions["contents"] = "read"
    with pytest.raises(NotPermitted):
        repo.set_resolved({thread.id: True})
    assert not pull.threads[0].resolved


def test_a_check_is_started_completed_and_told_from_another_apps_with_the_same_name(repo, people, pull):
    first = repo.create_check(pull.head, OUTPUT, external_id="1")
    assert not first.completed
    button = CheckButton("approve", "Approve", "Let it through")
    repo.update_check(first.id, CheckOutput("Held", "Why"), "action_required", actions=[button])
    second = repo.create_check(pull.head, OUTPUT, "neutral")
    people.repository.checks.append(Check("diffjury", pull.head, app=1, status="completed", conclusion="success"))
    assert repo.checks(pull.head) == [CheckRun(second.id, True, ""), CheckRun(first.id, True, "1")]
    assert [check.conclusion for check in pull.checks[:2]] == ["action_required", "neutral"]
    assert pull.checks[0].actions[0]["label"] == "Approve"


def test_an_actions_token_can_comment_and_cannot_approve(github, people, pull):
    token = github.grant(people.repository.installation, ACTIONS)
    repo = Repo.with_token(github.api_url, token, "acme", "shop")
    with pytest.raises(Refused, match="not permitted to approve"):
        repo.create_review(pull.number, pull.head, "APPROVE", "Fine")
    repo.create_review(pull.number, pull.head, "COMMENT", "Fine")
    assert [(review.author, review.mine) for review in repo.conversation(pull.number).reviews] == [(ACTIONS, True)]
    assert token not in repr(repo)
