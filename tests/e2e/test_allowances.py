"""People without write access spend from small daily allowances, and the team's work goes on."""

from dataclasses import replace

import pytest

from bot.github.payloads import parse_pull
from bot.pulls.triage import paying_outsider
from bot.store.budgets import OutsiderBudget
from bot.tasks import ReviewPull
from tests.e2e.samples import PATH, SOUND
from tests.fakes.github import shapes

OWN, SHARED = "for one person without write access is spent", "people without write access share is spent"


def use_up(discussion, tokens, person=""):
    """Spends from one person's allowance for today, or from the shared one."""
    budget = OutsiderBudget(
        discussion.in_process.services.database, discussion.people.repository.installation.id, tokens, person
    )
    budget.reserve(tokens)
    budget.settle(tokens, tokens)


def opened(discussion, author, fork=True):
    discussion.model.calls.clear()
    pull = discussion.people.open(
        {PATH: f"{SOUND}# {author} {len(discussion.people.repository.pulls)}\n"}, fork=fork, author=author
    )
    discussion.in_process.drain()
    return pull


def lookups(discussion):
    return [call for call in discussion.people.calls if call.route.endswith("/permission")]


def test_a_stranger_runs_out_and_nobody_else_does(discussion, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(discussion.model, "count", lambda call: 500_000)
        opened(discussion, "stranger")
    pull = opened(discussion, "stranger")
    assert (
        pull.conclusions == ["action_required"] and f"500,000 tokens {OWN}" in pull.said and not discussion.model.calls
    )
    for author in ("visitor", "writer"):
        assert "allowance" not in opened(discussion, author).said and discussion.model.calls


def test_many_strangers_cannot_use_up_the_teams_budget(discussion, monkeypatch):
    discussion.set_budgets(monkeypatch, daily_token_budget=4_000_000)
    with monkeypatch.context() as patch:
        patch.setattr(discussion.model, "count", lambda call: 1_000_000)
        opened(discussion, "stranger")
    assert f"1,000,000 tokens that {SHARED}" in opened(discussion, "visitor").said and not discussion.model.calls


def test_the_team_works_on_when_the_shared_allowance_is_spent(discussion):
    use_up(discussion, 5_000_000)
    assert SHARED in opened(discussion, "stranger").said
    assert "allowance" not in opened(discussion, "writer").said and discussion.model.calls
    assert opened(discussion, "author", fork=False).conclusions == ["success"]


@pytest.mark.parametrize("command", ["/review", "/review full", "/review deep", "/review ask Why?"])
def test_a_command_is_paid_for_by_whoever_gives_it(discussion, command):
    use_up(discussion, 500_000, "Stranger")
    discussion.pull = opened(discussion, "stranger")
    discussion.say("stranger", command)
    assert not discussion.model.calls
    discussion.script({"answer": "Because."})
    discussion.say("writer", command)
    assert discussion.model.calls


def test_github_is_asked_about_a_forks_author_and_not_about_the_teams(discussion):
    discussion.push({PATH: SOUND})
    assert discussion.conclusion == "success" and not lookups(discussion)
    opened(discussion, "stranger")
    assert len(lookups(discussion)) == 1


@pytest.mark.parametrize(
    ("association", "trigger", "payer"),
    [
        ("NONE", "opened", "stranger"),
        ("CONTRIBUTOR", "changed", "stranger"),
        ("NONE", "pushed", None),
        ("MEMBER", "opened", None),
    ],
)
def test_a_pull_request_between_a_public_repositorys_own_branches(discussion, association, trigger, payer):
    answer = shapes.pull(discussion.pull) | {"author_association": association}
    answer["base"]["repo"]["private"] = False
    pull = replace(parse_pull(answer), author="stranger")
    assert paying_outsider(ReviewPull(trigger=trigger), pull, lambda login: "read") == payer
