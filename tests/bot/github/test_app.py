"""The App's tokens, its organisation's config, and its webhook log."""

import base64
import subprocess
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from bot.github import App, Repo
from bot.github import app as app_module
from bot.github.api import Connections
from bot.types import GitHubError, NotFound, NotPermitted
from config.settings import Settings
from tests.fakes.github import BOT, People
from tests.fakes.github.git import ENV


def fetch_refs(repository, token):
    header = "Authorization: basic " + base64.b64encode(f"x-access-token:{token}".encode()).decode()
    command = ["git", "-c", f"http.extraheader={header}", "ls-remote", f"{repository.page}.git"]
    return subprocess.run(command, env=ENV | {"GIT_TERMINAL_PROMPT": "0"}, capture_output=True, text=True).stdout


def test_the_app_knows_itself_and_where_it_is_installed(app, people):
    assert app.info.login == BOT
    assert [(each.account, each.permissions["checks"], each.suspended) for each in app.installations()] == [
        ("acme", "write", False)
    ]


def test_without_an_app_the_error_names_the_settings():
    with pytest.raises(NotPermitted, match="GITHUB_APP_ID"):
        App(Settings(github_app_id=None))


@pytest.mark.parametrize(
    ("rest", "graphql"),
    [
        ("https://api.github.com", "https://api.github.com/graphql"),
        ("https://git.example.com/api/v3/", "https://git.example.com/api/graphql"),
        ("https://api.acme.ghe.com", "https://api.acme.ghe.com/graphql"),
    ],
)
def test_graphql_is_found_beside_rest(rest, graphql):
    assert Connections(rest).graphql_url == graphql


def test_a_token_reaches_one_repository_only(github, repo):
    People(github, github.repository("acme", "payroll")).prepare({"a.py": ""})
    with pytest.raises(NotFound):
        replace(repo, name="payroll").pull(1)


def test_the_token_for_git_fetches_and_can_write_nothing(github, repo, people, pull):
    token = repo.git_token()
    assert pull.head in fetch_refs(people.repository, token)
    with pytest.raises(NotPermitted):
        Repo.with_token(github.api_url, token, "acme", "shop").comment(pull.number, "Hello")
    github.expire_tokens(people.repository.installation)
    assert not fetch_refs(people.repository, token)
    assert pull.head in fetch_refs(people.repository, repo.git_token(fresh=True))


def test_a_token_is_kept_until_it_has_ten_minutes_left(github, app, people):
    assert app.repo(people.repository.address).git_token() == app.repo(people.repository.address).git_token()
    github.token_life = 590
    repo = app.repo(github.repository("acme", "other").address)
    assert repo.git_token() != repo.git_token()


def test_a_token_that_expires_in_mid_review_is_renewed(github, repo, people, pull):
    repo.pull(pull.number)
    github.expire_tokens(people.repository.installation)
    repo.comment(pull.number, "Once")
    assert len(pull.comments) == 1


def test_a_wrong_token_is_not_tried_again(github, people):
    with pytest.raises(NotPermitted, match="Bad credentials"):
        Repo.with_token(github.api_url, "mistyped", "acme", "shop").pull(1)
    assert len(github.calls) == 1


def test_the_organisations_config_is_read_once_for_all_its_repositories(github, app, people):
    people.configure_organisation("language: de\n")
    other = github.repository("acme", "other")
    for repository in (people.repository, other):
        found = app.organisation_config(repository.address)
        assert (found.name, found.data) == ("acme/.github/.diffjury.yml", b"language: de\n")
    assert len(people.calls) == 2
    assert app.organisation_config(github.repository("rival").address) is None


def test_a_new_organisation_config_is_seen_when_the_old_answer_expires(github, people, monkeypatch, request):
    monkeypatch.setattr(app_module, "ORGANISATION_CONFIG_SECONDS", 0)
    app = request.getfixturevalue("app")
    assert app.organisation_config(people.repository.address) is None
    shared = People(github, github.repository("acme", ".github"))
    assert app.organisation_config(people.repository.address) is None
    shared.configure("language: de\n")
    assert app.organisation_config(people.repository.address).data == b"language: de\n"


@pytest.mark.parametrize("route", ["access_tokens", "graphql"])
@pytest.mark.parametrize("status", [400, 403, 500])
def test_a_failure_is_never_taken_for_no_organisation_config(app, people, route, status):
    people.configure_organisation("language: de\n")
    fault = people.fail(route, status, times=9)
    with pytest.raises(GitHubError):
        app.organisation_config(people.repository.address)
    fault.times = 0
    assert app.organisation_config(people.repository.address)


def test_deliveries_are_listed_back_to_a_time_and_sent_again(github, app):
    for _ in range(250):
        github.deliver("ping", {})
    github.deliveries[:120] = [replace(old, at=old.at - timedelta(days=1)) for old in github.deliveries[:120]]
    since = datetime.now(UTC) - timedelta(hours=1)
    recent = app.deliveries(since)
    assert (len(recent), len(github.calls)) == (130, 2)
    assert not any(delivery.accepted for delivery in recent)
    github.receive = lambda *webhook: 202
    app.redeliver(recent[5].id)
    github.flush()
    newest = app.deliveries(since)[0]
    assert (newest.guid, newest.accepted) == (recent[5].guid, True)
