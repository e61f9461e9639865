import re
import stat

import pytest
from pydantic import SecretStr

from bot.store.database import database_url
from bot.store.tables import access_tokens, cookie_key
from tests.bot.web.past import reviewed, trace_saying
from tests.bot.web.visitor import everything_stored, hidden, post, printed_link, signed_in
from tests.fakes.product import reserved_port

APP = {"github_app_id": "1", "github_private_key": SecretStr("never used")}
PUBLIC = {"/webhook", "/healthz", "/readyz", "/metrics", "/sign-in", "/static/1"}


def routes(client, method):
    """Every one that the app has, so that a new page is tested by existing."""
    rules = (rule for rule in client.application.url_map.iter_rules() if method in rule.methods)
    paths = {re.sub(r"<[^>]*>", "1", rule.rule) for rule in rules} - PUBLIC
    assert len(paths) > 5
    return sorted(paths)


@pytest.mark.parametrize("app", [APP, {}], ids=["set up", "not set up"])
def test_a_stranger_sees_nothing_private_and_changes_nothing(serve, capsys, app):
    client = serve(**app)
    reviewed(client.runtime.database, spans=trace_saying("Unannounced"), verdict="hold", complete=False)
    printed_link(client, capsys)
    before = everything_stored(client)

    for path in routes(client, "GET"):
        page = client.get(path, query_string={"key": "guess", "state": "guess", "code": "1"}, follow_redirects=True)
        assert page.request.path == "/sign-in" or page.status_code == 403, path
        assert "acme" not in page.text and "Unannounced" not in page.text
    for path in routes(client, "POST"):
        assert post(client, path, job="held", default_mode="advise").location == "/sign-in", path

    assert everything_stored(client) == before
    assert client.runtime.queue.unfinished() == []


def test_a_form_without_its_token_or_from_another_site_is_refused(serve):
    client, other = signed_in(serve(**APP)), serve(**APP)
    own, others = (hidden(each.get("/sign-in"), "csrf") for each in (client, other))
    for path in [*routes(client, "POST"), "/sign-in"]:
        for data, site in (({}, "same-origin"), ({"csrf": others}, "same-origin"), ({"csrf": "é"}, "same-origin")):
            assert client.post(path, data=data, headers={"Sec-Fetch-Site": site}).status_code == 403, path
        assert client.post(path, data={"csrf": own}, headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    assert client.get("/").status_code == 200


def test_every_page_forbids_scripts_frames_and_caching(serve):
    client = signed_in(serve(**APP))
    for path in ("/", "/queue", "/findings", "/reviews/9", "/setup/model", "/sign-in"):
        page = client.get(path)
        policy = dict(each.split(" ", 1) for each in page.headers["Content-Security-Policy"].split("; "))
        assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
        assert set(policy.values()) == {"'none'", "'self'"} and "script-src" not in policy
        assert page.headers["Cache-Control"] == "no-store"


def test_a_generated_token_is_private_and_shared_by_the_processes_of_a_machine(serve, stored_settings):
    signed_in(serve(**APP))
    file = stored_settings.data_dir / "admin-token"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert post(serve(**APP), "/sign-in", token=file.read_text()).location == "/"


def test_a_session_ends_by_signing_out_by_time_and_by_a_new_token(serve):
    def opens(cookie, token="口令 one"):
        client = serve(**APP, admin_token=SecretStr(token))
        client.set_cookie("diffjury", cookie)
        return client.get("/").status_code == 200

    client = serve(**APP, admin_token=SecretStr("口令 one"))
    client.get("/sign-in")
    anonymous = client.get_cookie("diffjury").value
    first = signed_in(client).get_cookie("diffjury").value
    assert (opens(first), opens(anonymous), opens(first, "another")) == (True, False, False)
    with client.session_transaction() as session:
        assert session["id"] not in str(everything_stored(client))
    post(client, "/sign-out")
    assert not opens(first)

    second = signed_in(client).get_cookie("diffjury").value
    client.runtime.database.execute(access_tokens.update().values(expires=access_tokens.c.expires - 7 * 86_400))
    assert not opens(second)


@pytest.mark.parametrize("token", ["twenty letters: just", "short"])
def test_machines_share_a_cookie_key_that_owes_nothing_to_the_token(serve, tmp_path, token):
    first = signed_in(serve(**APP, admin_token=SecretStr(token)))
    (folder := tmp_path / "second machine").mkdir()
    url = SecretStr(database_url(first.runtime.live.environment).render_as_string(hide_password=False))

    def opens():
        second = serve(**APP, admin_token=SecretStr(token), data_dir=folder, database_url=url)
        second.set_cookie("diffjury", first.get_cookie("diffjury").value)
        return second.get("/").status_code == 200

    assert opens()
    first.runtime.database.execute(cookie_key.delete())
    assert not opens()


def test_the_cookie_is_http_only_and_secure(serve):
    cookie = serve().get("/sign-in", headers={"X-Forwarded-Proto": "https"}).headers["Set-Cookie"]
    assert {"Secure", "HttpOnly", "SameSite=Lax"} <= set(cookie.split("; "))


@pytest.mark.parametrize("token", [None, SecretStr("twenty letters: just")], ids=["generated", "given"])
def test_a_strangers_guesses_do_not_lock_the_operator_out(serve, token):
    client = serve(**APP, admin_token=token)
    guesser = client.application.test_client()
    assert {post(guesser, "/sign-in", token=f"guess {number}").status_code for number in range(12)} == {403}
    assert signed_in(client).get("/").status_code == 200


def test_guessing_a_short_token_is_stopped_and_signs_nobody_out(serve):
    client = signed_in(serve(**APP, admin_token=SecretStr("right")))
    guesser = client.application.test_client()
    assert [post(guesser, "/sign-in", token=guess).status_code for guess in ["", *"abcdefghi"]] == [403] * 10
    assert post(guesser, "/sign-in", token="right").status_code == 429
    assert client.get("/").status_code == 200


def test_signing_in_leads_back_to_the_page_and_never_off_the_site(serve):
    client = serve(**APP, admin_token=SecretStr("right"))
    assert post(client, client.get("/reviews/4").location, token="right").location == "/reviews/4"
    for elsewhere in ("//example.com", "https://example.com", "/\\example.com", "/%09/example.com", "/a%0A"):
        assert post(client, f"/sign-in?next={elsewhere}", token="right").location == "/"


def test_with_the_database_down_a_page_says_so(serve):
    client = serve(database_url=SecretStr(f"postgresql://user:hunter2@127.0.0.1:{reserved_port()}/gone"))
    client.set_cookie("diffjury", signed_in(serve()).get_cookie("diffjury").value)
    page = client.get("/")
    assert page.status_code == 503 and "database" in page.text and "hunter2" not in page.text
    assert [client.get(path).status_code for path in ("/static/base.css", "/healthz")] == [200, 200]
