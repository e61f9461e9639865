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
MISTYPED = (
    "https//a.example.com",
    "https:/a.example.com",
    "https://https://a.example.com",
    "a.example.com,",
    "a..example.com",
)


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
    page = client.get(post(client, "/setup/app", **PLAN | {"github_api_url": github.origin} | fields).location)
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


def test_githubs_answer_counts_only_in_a_browser_that_came_by_link_and_only_once(linked, serve, github):
    client, other = linked(), signed_in(serve())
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
    client = linked()
    sent = post(client, "/setup/app", **PLAN | {"public_url": "localhost:3000", "organisation": "acme"})
    page = client.get(sent.location, follow_redirects=True)
    assert "GitHub cannot reach a private address" in page.text
    assert 'value="acme"' in page.text and 'value="gate" checked' in page.text


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ({}, "https://github.com/settings/apps/new"),
        ({"organisation": " @acme "}, "https://github.com/organizations/acme/settings/apps/new"),
        ({"organisation": "https://github.com/acme/"}, "https://github.com/organizations/acme/settings/apps/new"),
        ({"github_api_url": "git.example.com/api/v3"}, "https://git.example.com/settings/apps/new"),
        ({"github_api_url": "https://git"}, "https://git/settings/apps/new"),
        ({"github_api_url": "acme.ghe.com"}, "https://acme.ghe.com/settings/apps/new"),
    ],
)
def test_an_owner_and_a_github_are_read_as_people_type_them(typed, expected):
    plan = AppForm(**PLAN | {"public_url": " jury.example.com/webhook/ "} | typed)
    assert (f"{plan.apps_url}/new", plan.public_url) == (expected, "https://jury.example.com")


@pytest.mark.parametrize(
    "typed",
    [
        *({"public_url": url} for url in ("", "http://192.168.1.4:3000", "http://[::1]", "https://a.example.com/?a")),
        *({"organisation": name} for name in ("Acme Inc", "acme/shop", "../x")),
        {"github_api_url": "javascript://a"},
        {"github_api_url": "https://a;b"},
        {"github_api_url": "acme"},
        {"contents": "admin"},
        *({"public_url": url} for url in MISTYPED),
        *(
            {"public_url": f"https://jury.example.com/{page}"}
            for page in ("setup/app", "setup?key=a", "sign-in", "queue")
        ),
        *({"public_url": url} for url in ("https://github.com/acme", "github.com")),
        *({"github_api_url": url} for url in (*MISTYPED, "https://github.com/acme", "git.example.com/orgs/acme")),
        *({"organisation": url} for url in ("acme,", "https://jury.example.com/", "https://git.example.com/acme")),
    ],
)
def test_what_cannot_work_is_refused(typed):
    with pytest.raises(ValidationError) as refusal:
        AppForm(**PLAN | typed)
    assert [error["loc"] for error in refusal.value.errors()] == [tuple(typed)]


def test_a_path_is_accepted_as_the_webhooks_whole_address_or_from_the_environment():
    assert AppForm(**PLAN | {"public_url": "example.com/jury/webhook"}).public_url == "https://example.com/jury"
    fixed = {"public_url": "https://example.com/jury", "github_api_url": "https://example.com:8443/git/api/v3"}
    assert AppForm.read(PLAN, fixed).model_dump().items() > fixed.items()


def test_going_back_or_starting_again_keeps_the_answers_even_after_a_new_link(linked, capsys):
    client = linked()
    confirm = client.get(post(client, "/setup/app", **PLAN, organisation="acme").location)
    again = re.search(r'href="([^"]*)">Start again', confirm.text)[1]
    for address in ("/setup/app", again, printed_link(client, capsys)):
        page = client.get(address, follow_redirects=True)
        assert (hidden(page, "public_url"), hidden(page, "organisation")) == (PLAN["public_url"], "acme")
        assert 'value="gate" checked' in page.text


def test_a_restart_that_ends_the_session_while_github_is_open_does_not_lose_the_app(linked, serve, github, capsys):
    back = at_github(linked(), github)
    client = serve(admin_token=SecretStr("a new token"))
    refused = client.get(back)
    assert refused.status_code == 403 and "open the link that diffjury printed at its last start" in words(refused)
    assert "were not brought back" in client.get(printed_link(client, capsys), follow_redirects=True).text
    assert client.get(back).location == "/setup/model" and client.runtime.live.now().github_app_id == str(APP_ID)


def test_an_app_that_can_no_longer_be_stored_comes_with_advice(linked, github):
    client = linked()
    back = at_github(client, github)
    client.runtime.database.execute(access_tokens.delete().filter_by(kind="state"))
    assert "Delete the App that GitHub made" in words(client.get(back))


def test_an_app_for_the_wrong_owner_is_used_until_its_replacement_exists(linked, github):
    client = linked()
    client.get(at_github(client, github))
    assert "Owner you" in words(client.get("/setup/app")) and "Replace the App" in client.get("/setup/app").text
    before, github.secret = client.runtime.vault.read(), "the second App's secret"

    assert post(client, "/setup/app", **PLAN, replaces="7").status_code == 409
    back = at_github(client, github, organisation="acme", replaces=hidden(client.get("/setup/app/new"), "replaces"))
    assert client.runtime.vault.read() == before
    assert client.get(back).location == "/setup/install" and "Owner acme" in words(client.get("/setup/app"))
    assert client.runtime.live.now().github_webhook_secret == SecretStr(github.secret)


def test_the_environments_app_cannot_be_replaced_on_the_page(serve, github):
    app = {name: getattr(github.settings(), name) for name in ("github_app_id", "github_private_key", "github_api_url")}
    client = signed_in(serve(**app))
    assert "Replace the App" not in client.get("/setup/app").text
    assert "unset GITHUB_APP_ID" in words(client.get("/setup/app/new"))
    assert post(client, "/setup/app", **PLAN, replaces=str(APP_ID)).status_code == 409


def test_success_is_reported_once_and_only_for_what_was_done(linked, github, model):
    client = linked()
    client.get(at_github(client, github))
    for address in ("/setup/install?tested=1", "/setup/app?saved=1"):
        assert 'role="status"' not in client.get(address).text
    saved = post(client, "/setup/model", openai_base_url=model.url, model="juror")
    assert "Saved. juror answered the test" in client.get(saved.location).text
    assert "answered the test" not in client.get(saved.location).text


def test_a_model_is_stored_only_once_it_has_answered(linked, model):
    client, model.models = linked(), ["juror", "clerk"]
    form = {"openai_base_url": model.url, "openai_api_key": KEY, "model": "juror", "context_tokens": "32,000"}

    refused = post(client, "/setup/model", **form, fast_model="clark")
    assert "no model named clark" in refused.text and "clerk, juror" in refused.text and KEY not in refused.text
    assert "name another (the fast model at /setup/model)" in refused.text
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


@pytest.mark.parametrize("mistake", [{"model": "jurer"}, {"context_tokens": "many"}, {"openai_base_url": "https//a"}])
def test_a_refused_form_keeps_the_typed_key_for_the_next_try(linked, model, mistake):
    client, model.models = linked(), ["juror"]
    form = {"openai_base_url": model.url, "model": "juror"}
    post(client, "/setup/model", **form, openai_api_key=KEY)

    key = "the-second-key"
    for _ in range(2):
        refused = post(client, "/setup/model", **form | mistake, openai_api_key=key)
        assert refused.status_code == 422 and "the-second-key" not in refused.text
        key = hidden(refused, "openai_api_key")
    assert "enter the whole key again" in post(client, "/setup/model", **form, openai_api_key=key[:-9]).text
    assert post(client, "/setup/model", **form, openai_api_key=key).status_code == 303
    assert client.runtime.live.now().openai_api_key == SecretStr("the-second-key")


def test_with_a_key_in_the_environment_the_stored_server_stays_and_forgetting_it_says_where_code_would_go(
    linked, model
):
    post(linked(), "/setup/model", openai_base_url=model.url, openai_api_key=KEY)
    client = linked(openai_api_key=SecretStr("from the shell"))
    page = client.get("/setup/model")
    assert "OPENAI_API_KEY is not used" in page.text and hidden(page, "openai_base_url") == model.url
    assert "Give a key" in post(client, "/setup/model", openai_base_url="").text

    assert post(client, "/setup/model", openai_base_url=model.url, openai_api_key="a new key").status_code == 303
    assert model.calls[-1].headers["authorization"] == "Bearer a new key"
    assert "will then be sent to api.openai.com" in words(client.get("/setup/model/forget"))
    assert client.runtime.live.now().openai_base_url == model.url
