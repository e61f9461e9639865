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


def use_up(table, tokens, person=""):
    """Spends from one person's allowance for today, or from the shared one."""
    budget = OutsiderBudget(table.backstage.services.database, table.people.repository.installation.id, tokens, person)
    budget.reserve(tokens)
    budget.settle(tokens, tokens)


def opened(table, author, fork=True):
    table.model.calls.clear()
    pull = table.people.open(
        {PATH: f"{SOUND}# {author} {len(table.people.repository.pulls)}\n"}, fork=fork, author=author
    )
    table.backstage.drain()
    return pull


def lookups(table):
    return [call for call in table.people.calls if call.route.endswith("/permission")]


def test_a_stranger_runs_out_and_nobody_else_does(table, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(table.model, "count", lambda call: 500_000)
        opened(table, "stranger")
    pull = opened(table, "stranger")
    assert pull.conclusions == ["action_required"] and f"500,000 tokens {OWN}" in pull.said and not table.model.calls
    for author in ("visitor", "writer"):
        assert "allowance" not in opened(table, author).said and table.model.calls


def test_many_strangers_cannot_use_up_the_teams_budget(table, monkeypatch):
    table.ration(monkeypatch, daily_token_budget=4_000_000)
    with monkeypatch.context() as patch:
        patch.setattr(table.model, "count", lambda call: 1_000_000)
        opened(table, "stranger")
    assert f"1,000,000 tokens that {SHARED}" in opened(table, "visitor").said and not table.model.calls


def test_the_team_works_on_when_the_shared_allowance_is_spent(table):
    use_up(table, 5_000_000)
    assert SHARED in opened(table, "stranger").said
    assert "allowance" not in opened(table, "writer").said and table.model.calls
    assert opened(table, "author", fork=False).conclusions == ["success"]


@pytest.mark.parametrize("command", ["/review", "/review full", "/review deep", "/review ask Why?"])
def test_a_command_is_paid_for_by_whoever_gives_it(table, command):
    use_up(table, 500_000, "Stranger")
    table.pull = opened(table, "stranger")
    table.say("stranger", command)
    assert not table.model.calls
    table.will({"answer": "Because."})
    table.say("writer", command)
    assert table.model.calls


def test_github_is_asked_about_a_forks_author_and_not_about_the_teams(table):
    table.push({PATH: SOUND})
    assert table.conclusion == "success" and not lookups(table)
    opened(table, "stranger")
    assert len(lookups(table)) == 1


@pytest.mark.parametrize(
    ("association", "trigger", "payer"),
    [
        ("NONE", "opened", "stranger"),
        ("CONTRIBUTOR", "changed", "stranger"),
        ("NONE", "pushed", None),
        ("MEMBER", "opened", None),
    ],
)
def test_a_pull_request_between_a_public_repositorys_own_branches(table, association, trigger, payer):
    answer = shapes.pull(table.pull) | {"author_association": association}
    answer["base"]["repo"]["private"] = False
    pull = replace(parse_pull(answer), author="stranger")
    assert paying_outsider(ReviewPull(trigger=trigger), pull, lambda login: "read") == payer
