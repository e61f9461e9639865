import json
import re
import stat
from pathlib import Path

import pytest
import requests
from pydantic import SecretStr, ValidationError

from bot.github.manifest import manifest
from bot.store.model_seen import had_model, remember_model
from bot.store.tables import access_tokens
from bot.web.setup.forms import AppForm
from tests.bot.web.visitor import everything_stored, hidden, post, printed_link, signed_in, words
from tests.fakes.github import APP_ID, SECRET, Fault, private_key
from tests.fakes.model import FakeModel, failure

PLAN = {"github_api_url": "", "public_url": "https://jury.example.com", "default_mode": "gate", "contents": "read"}
KEY = "the-first-servers-key"


@pytest.fixture
def linked(serve, capsys):
    def linked(**changes):
        client = serve(**{"github_webhook_secret": None} | changes)
        assert client.get(printed_link(client, capsys)).location == "/setup/app"
        return client

    return linked


@pytest.fixture
def model():
    with FakeModel() as model:
        yield model


def at_github(client, github, **fields):
    """Fills in the form and confirms at GitHub. Returns the address that GitHub sends the browser back to."""
    github.receive = lambda *delivery: 0
    page = post(client, "/setup/app", **PLAN | {"github_api_url": github.origin} | fields)
    confirm = requests.post(action(page), {"manifest": hidden(page, "manifest")})
    return requests.post(github.origin + action(confirm), allow_redirects=False).headers["Location"]


def action(page):
    return re.findall(r'action="([^"]*)"', page.text)[-1].replace("&amp;", "&")


def test_the_manifest_in_deploy_is_the_one_that_is_sent():
    shipped = json.loads((Path(__file__).parents[3] / "deploy/app-manifest.json").read_text())
    assert shipped == manifest("diffjury", "https://diffjury.example.com")


def test_the_link_works_once_and_revokes_the_other_links(serve, capsys):
    first, second = serve(), serve()
    earlier, link = printed_link(first, capsys), printed_link(first, capsys)
    assert link.partition("=")[2] not in str(everything_stored(first))
    assert first.head(link).status_code == 403
    assert "Create the GitHub App" in first.get(link, follow_redirects=True).text
    assert [second.get(each).status_code for each in (link, earlier)] == [403, 403]
    assert first.get(link).location == "/setup/app"


def test_the_link_expires_and_the_token_is_no_substitute(serve, capsys):
    client = serve()
    link = printed_link(client, capsys)
    client.runtime.database.execute(access_tokens.update().values(expires=access_tokens.c.expires - 86_400))
    signed_in(client)
    assert [client.get(path).status_code for path in (link, "/setup", "/setup/app", "/setup/model")] == [403] * 4
    assert post(client, "/setup/app", **PLAN).status_code == 403


def test_once_there_is_an_app_no_link_is_printed_or_works(linked, serve, github, capsys):
    client = linked()
    unused = printed_link(client, capsys)
    client.get(at_github(client, github))
    assert printed_link(client, capsys) is None
    assert serve().get(unused, follow_redirects=True).request.path == "/sign-in"


def test_the_app_is_stored_encrypted_and_reaches_another_process(linked, serve, github, stored_settings):
    client, elsewhere = linked(), serve(github_webhook_secret=None).runtime
    assert not elsewhere.has_app()
    assert client.get(at_github(client, github, organisation="acme", contents="write")).location == "/setup/model"

    assert (github.manifest["owner"], github.manifest["default_permissions"]["contents"]) == ("acme", "write")
    assert github.hook_url == "https://jury.example.com/webhook"
    services = elsewhere.services()
    assert (services.github.info.id, services.settings.default_mode) == (APP_ID, "gate")
    assert elsewhere.settings().github_webhook_secret == SecretStr(SECRET)

    key_file = stored_settings.data_dir / "encryption-key"
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
    pages = [client.get(f"/setup/{step}").text for step in ("app", "model", "install")]
    for secret in (SECRET, private_key().splitlines()[3], key_file.read_text().strip()):
        assert secret not in str([everything_stored(client), pages])


def test_githubs_answer_counts_only_in_the_browser_that_asked_and_only_once(linked, github):
    client, other = linked(), linked()
    back, second = at_github(client, github), at_github(client, github)
    for visitor, address in ((other, back), (client, re.sub(r"state=.", "state=", back)), (client, "/setup/callback")):
        assert visitor.get(address).status_code == 403
    assert not client.runtime.vault.read()
    assert [client.get(address).status_code for address in (back, back, second)] == [303, 403, 409]
    assert post(client, "/setup/app", **PLAN).status_code == 409


def test_if_github_fails_at_the_last_moment_a_reload_finishes(linked, github):
    client = linked()
    back = at_github(client, github)
    github.faults.append(Fault("conversions"))
    assert "GitHub answered 502: Server Error. Reload this page" in words(client.get(back))
    assert client.get(back).location == "/setup/model"


@pytest.mark.parametrize(("githubs", "ours"), [("", None), (SECRET, SecretStr("from the environment"))])
def test_github_ends_up_with_the_secret_that_is_in_force(linked, github, githubs, ours):
    client, github.secret = linked(github_webhook_secret=ours), githubs
    client.get(at_github(client, github))
    assert client.runtime.settings().github_webhook_secret == SecretStr(github.secret)
    assert github.secret != githubs and ours in (None, SecretStr(github.secret))


def test_incomplete_app_credentials_in_the_environment_are_reported(linked):
    client = linked(github_app_id="7")
    assert "only part of an App" in words(client.get("/setup/app"))
    assert post(client, "/setup/app", **PLAN).status_code == 409


def test_a_mistake_keeps_what_was_typed(linked):
    page = post(linked(), "/setup/app", **PLAN | {"public_url": "localhost:3000", "organisation": "acme"})
    assert page.status_code == 422 and "GitHub cannot reach a private address" in page.text
    assert 'value="acme"' in page.text and 'value="gate" checked' in page.text


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ({}, "https://github.com/settings/apps/new"),
        ({"organisation": " @acme "}, "https://github.com/organizations/acme/settings/apps/new"),
        ({"organisation": "https://github.com/acme/"}, "https://github.com/organizations/acme/settings/apps/new"),
        ({"github_api_url": "git.example.com/api/v3"}, "https://git.example.com/settings/apps/new"),
        ({"github_api_url": "acme.ghe.com"}, "https://acme.ghe.com/settings/apps/new"),
    ],
)
def test_an_owner_and_a_github_are_read_as_people_type_them(typed, expected):
    plan = AppForm(**PLAN | {"public_url": " jury.example.com/webhook/ "} | typed)
    assert (plan.creation_url, plan.public_url) == (expected, "https://jury.example.com")


@pytest.mark.parametrize(
    "typed",
    [
        *({"public_url": url} for url in ("", "http://192.168.1.4:3000", "http://[::1]", "https://a.example.com/?a")),
        *({"organisation": name} for name in ("Acme Inc", "acme/shop", "../x")),
        {"github_api_url": "javascript://a"},
        {"github_api_url": "https://a;b"},
        {"contents": "admin"},
    ],
)
def test_what_cannot_work_is_refused(typed):
    with pytest.raises(ValidationError) as refusal:
        AppForm(**PLAN | typed)
    assert [error["loc"] for error in refusal.value.errors()] == [tuple(typed)]


def test_the_last_step_explains_a_delivery_that_failed_and_keeps_watching(linked, github):
    client = linked()
    client.get(at_github(client, github))
    page = client.get("/setup/install")
    assert "Check the App’s webhook URL" in page.text and "Waiting for the first delivery" in page.text
    assert page.headers["Refresh"]


def test_a_model_is_stored_only_once_it_has_answered(linked, model):
    client, model.models = linked(), ["juror", "clerk"]
    form = {"openai_base_url": model.url, "openai_api_key": KEY, "model": "juror", "context_tokens": "32,000"}

    refused = post(client, "/setup/model", **form, fast_model="clark")
    assert "no model named clark" in refused.text and "clerk, juror" in refused.text and KEY not in refused.text
    assert "Expected a whole number" in post(client, "/setup/model", **form | {"context_tokens": "many"}).text
    assert "Give a key" in post(client, "/setup/model", model="juror").text
    assert not client.runtime.live.now().has_model

    assert post(client, "/setup/model", **form).status_code == 303
    settings = client.runtime.live.now()
    assert (settings.model, settings.context_tokens, settings.openai_api_key) == ("juror", 32_000, SecretStr(KEY))
    assert KEY not in client.get("/setup/model").text + str(everything_stored(client))

    post(client, "/setup/model/forget")
    assert not client.runtime.live.now().has_model and not had_model(client.runtime.database)


def test_lost_model_settings_are_pointed_out_until_the_operator_chooses_the_analyzers(linked):
    client = linked()
    remember_model(client.runtime.database)
    assert "its settings are gone" in client.get("/setup/model").text
    post(client, "/setup/model/forget")
    assert "its settings are gone" not in client.get("/setup/model").text


def test_a_stored_key_goes_to_its_own_server_only(linked, model):
    client = linked()
    post(client, "/setup/model", openai_base_url=model.url, openai_api_key=KEY)
    post(client, "/setup/model", openai_base_url=f"{model.url}/", model="another")
    assert (model.calls[-1].model, model.calls[-1].headers["authorization"]) == ("another", f"Bearer {KEY}")

    with FakeModel() as second:
        second.script(failure(401, "Bad key"))
        assert "refused the API key" in post(client, "/setup/model", openai_base_url=second.url).text
        assert client.runtime.live.now().openai_api_key == SecretStr(KEY)
        assert post(client, "/setup/model", openai_base_url=second.url).status_code == 303
        assert len(second.calls) == 2 and KEY not in str(second.calls)
    assert client.runtime.live.now().openai_api_key is None


def test_the_environments_model_is_tested_and_cannot_be_redirected(linked, model):
    client = linked(openai_base_url=model.url, openai_api_key=SecretStr(KEY))
    assert KEY not in client.get("/setup/model").text
    with FakeModel() as second:
        assert post(client, "/setup/model", openai_base_url=second.url).status_code == 303
    assert (len(model.calls), second.calls, client.runtime.vault.read()) == (1, [], {})
