"""The last set-up page says how things stand now, and its buttons put them right."""

import re
from types import SimpleNamespace

import pytest

from agents.types.replace import replace
from bot.github.manifest import manifest
from bot.queue.heartbeat import Heartbeat
from bot.store.model_seen import remember_model
from bot.store.tables import counters, workers
from tests.bot.web.visitor import post, signed_in, words
from tests.fakes.github import SECRET, Fault
from tests.fakes.model import FakeModel, failure

PUBLIC = "https://jury.example.com"  # GitHub's side is played in process, so nothing is ever sent there
KEY = "key-of-the-stored-server"


@pytest.fixture
def service(serve, github, tmp_path, monkeypatch):
    """A healthy service whose settings all come from the set-up pages."""
    monkeypatch.setattr("bot.doctor.host.LINTERS", ("ruff",))  # the others only take time
    client = signed_in(serve(github_webhook_secret=None))
    runtime, hook = client.runtime, f"{PUBLIC}/webhook"
    github.manifest, github.hook_url = manifest("diffjury", PUBLIC), hook
    installation = github.repository("acme").installation
    installation.permissions = dict(github.manifest["default_permissions"])
    service = SimpleNamespace(client=client, runtime=runtime, github=github, installation=installation, hook=hook)
    github.receive = lambda *_: 0 if github.hook_url != service.hook else 202 if github.secret == SECRET else 401
    service.deliver = lambda: github.deliver("pull_request", {"action": "opened"})
    service.page = lambda: client.get("/setup/install")
    service.deliver()
    runtime.metrics.deliveries.labels(202).inc()
    Heartbeat(runtime.database, tmp_path, 60).beat()
    with FakeModel() as service.model:
        runtime.vault.write("app", {name.lower(): value for name, value in github.env.items()})
        runtime.vault.write("model", {"openai_base_url": service.model.url, "openai_api_key": KEY, "model": "juror"})
        yield service


def title(page):
    return re.search("<h1>(.*)</h1>", page.text)[1]


def press(service, label):
    path = re.search(rf'action="([^"]*)"><input[^>]*><button>{label}<', service.page().text)[1]
    return follow(service, post(service.client, path))


def follow(service, answer):
    service.github.flush()
    return service.client.get(answer.location)


def refuse_the_key(service):
    service.model.intercept = lambda call: failure(401, f"Bad {call.headers['authorization']}")


# What goes wrong, and what the page must then say and offer.
FAULTS = {
    "a permission removed": (
        lambda s: s.github.manifest["default_permissions"].pop("checks"),
        "The App lacks Checks: write",
        "/organizations/acme/settings/apps/diffjury/permissions",
    ),
    "a permission not accepted": (
        lambda s: s.installation.permissions.pop("checks"),
        "acme: has not accepted Checks: write",
        "/settings/installations/",
    ),
    "a deleted App": (
        lambda s: s.github.faults.append(Fault("/app$", 404, times=9)),
        "no longer has App",
        "/setup/app/new",
    ),
    "a deleted key": (lambda s: s.github.faults.append(Fault("/app$", 401, times=9)), "deleted on", "/setup/app/new"),
    "a revoked model key": (refuse_the_key, "check the API key at /setup/model", "Open the model settings"),
    "lost model settings": (
        lambda s: (remember_model(s.runtime.database), s.runtime.vault.forget("model")),
        "every review waits for a person",
        "Open the model settings",
    ),
    "no worker": (lambda s: s.runtime.database.execute(workers.delete()), "None is running", "Start diffjury serve"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_what_breaks_after_the_first_delivery_is_shown_with_its_remedy(service, name):
    make, said, offered = FAULTS[name]
    assert title(service.page()) == "Ready to review"
    make(service)
    page = service.page()
    assert title(page) == "Needs attention" and said in words(page) and offered in page.text
    assert KEY not in page.text and "Refresh" not in page.headers


def test_a_misnamed_fallback_model_is_shown_before_it_is_needed(service):
    service.runtime.live.environment = replace(service.runtime.live.environment, fallback_model="spare")
    service.runtime.vault.write("choices", {"default_mode": "gate"})  # so that the settings are read again
    service.model.models = ["juror"]
    page = service.page()
    assert title(page) == "Ready to review" and "name another (DIFFJURY_FALLBACK_MODEL)" in words(page)


def test_a_wrong_secret_is_sent_again_and_the_refused_deliveries_follow(service):
    service.github.secret = "changed by hand"
    assert [service.deliver(), service.deliver()] == [401, 401]
    assert title(page := service.page()) == "Needs attention" and "GITHUB_WEBHOOK_SECRET" not in page.text
    page = press(service, "Send the secret to GitHub")
    assert title(page) == "Ready to review" and "asked for again: 2" in page.text and "all arrived" in page.text


def test_a_moved_tunnel_gets_its_new_address(service):
    service.hook = "https://new.example.com/webhook"
    service.deliver()
    assert "/setup/app#address" in service.page().text
    refused = post(service.client, "/setup/address", public_url="https://new.example.com,")
    assert refused.status_code == 422 and 'value="https://new.example.com,"' in refused.text
    page = follow(service, post(service.client, "/setup/address", public_url="new.example.com"))
    assert title(page) == "Ready to review" and f"GitHub signs and sends to {service.hook}" in page.text


def test_a_button_that_fails_reports_no_success(service):
    service.github.faults.append(Fault("PATCH", times=2))
    assert "could not be changed. GitHub answered 502" in words(post(service.client, "/setup/secret"))
    assert 'role="status"' not in service.page().text


def test_while_it_waits_the_page_reloads_and_asks_no_model(service):
    service.runtime.metrics.flush()
    service.runtime.database.execute(counters.delete())
    service.github.deliveries.clear()
    assert title(page := service.page()) == "Waiting for the first delivery" and page.headers["Refresh"]
    service.github.installations.clear()
    assert title(page := service.page()) == "Install the App" and page.headers["Refresh"]
    assert not service.model.calls


def test_the_menu_leads_to_it(service):
    assert service.client.get("/setup").location == "/setup/install"
