import hmac
import io
import json
import threading
from urllib.parse import urlencode

import sqlalchemy as sa

from bot.web import responses
from bot.web.receiver import MAX_BYTES
from tests.fakes.github import SECRET

OPENED = {
    "action": "opened",
    "installation": {"id": 7},
    "repository": {"id": 3_000_000_001, "name": "shop", "owner": {"login": "Acme"}},
    "pull_request": {"number": 4, "title": "价格 & 100% + tax", "head": {"sha": "a" * 40}},
}
UNINSTALLED = {"action": "deleted", "installation": {"id": 7, "account": {"login": "Acme"}}}


def post(client, payload=OPENED, event="pull_request", secret=SECRET, headers=(), **options):
    body = payload if isinstance(payload, bytes) else json.dumps(payload, ensure_ascii=False).encode()
    signature = "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()
    usual = {"X-GitHub-Event": event, "X-GitHub-Delivery": "guid-1", "X-Hub-Signature-256": signature}
    sent = {name: value for name, value in (usual | dict(headers)).items() if value is not None}
    return client.post("/webhook", data=body, headers=sent, **{"content_type": "application/json"} | options)


def stored(client):
    return [(each.job.kind, each.job.number, each.job.delivery) for each in client.runtime.queue.unfinished()]


def test_a_delivery_is_stored_once_before_it_is_acknowledged(serve):
    client = serve()
    assert [post(client).status_code for _ in range(3)] == [202] * 3
    assert stored(serve()) == [("review", 4, "guid-1")]


def test_a_form_is_signed_as_it_was_sent(serve):
    client, body = serve(), urlencode({"payload": json.dumps(OPENED, ensure_ascii=False)}).encode()
    assert post(client, body, content_type="application/x-www-form-urlencoded").status_code == 202
    assert stored(client) == [("review", 4, "guid-1")]


def test_only_the_right_signature_is_accepted(serve):
    client = serve()
    assert post(client, secret="another").status_code == 401
    for signature in (None, "", "sha256=", "sha256=é", "sha1=" + "0" * 40):
        assert post(client, headers={"X-Hub-Signature-256": signature}).status_code == 401
    unset = post(serve(github_webhook_secret=None), secret="")
    assert (unset.status_code, "GITHUB_WEBHOOK_SECRET is set" in unset.text) == (401, True)
    assert stored(client) == []


def test_a_malformed_body_is_refused_with_the_reason(serve):
    client = serve()
    cases = [
        (b"", "not JSON"),
        (b'{"action": "\xff"}', "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[]", "not a JSON object"),
        ({"action": "opened", "installation": {"id": 7}}, "has no 'pull_request'"),
        (OPENED | {"installation": {"id": "seven"}}, "wrong 'installation'"),
    ]
    for payload, why in cases:
        reply = post(client, payload)
        assert (reply.status_code, reply.mimetype) == (400, "text/plain")
        assert why in reply.text
    assert "X-GitHub-Delivery" in post(client, headers={"X-GitHub-Delivery": None}).text
    assert stored(client) == []


def test_other_events_are_acknowledged_and_ignored(serve):
    client = serve()
    ignored = [("ping", {"zen": "Hello"}), ("star", OPENED), ("pull_request", OPENED | {"installation": None})]
    for event, payload in [*ignored, ("installation", UNINSTALLED | {"action": "suspend"})]:
        assert post(client, payload, event).status_code == 202
    assert stored(client) == []


def test_the_limit_is_25_mb_whether_or_not_the_length_is_stated(serve):
    client, body = serve(), json.dumps(OPENED).encode().ljust(MAX_BYTES)
    assert post(client, body).status_code == 202
    assert post(client, body + b" ").status_code == 413
    chunked = {"wsgi.input": io.BytesIO(body * 2), "wsgi.input_terminated": True, "CONTENT_LENGTH": ""}
    assert post(client, body, environ_overrides=chunked).status_code == 413


def test_only_listed_owners_are_served_but_anyone_can_uninstall(serve):
    client = serve(allowed_owners=("umbrella",))
    assert "DIFFJURY_ALLOWED_OWNERS" in post(client).text
    post(client, UNINSTALLED, "installation")
    assert stored(client) == [("uninstall", None, "guid-1")]
    post(serve(allowed_owners=("umbrella", "ACME")))
    assert stored(client)[1:] == [("review", 4, "guid-1")]


def test_storage_that_refuses_writes_gets_a_503_and_the_redelivery_is_taken(serve):
    client = serve()

    def read_only(connection, *_):
        if hasattr(connection, "read_only"):
            connection.execute("SET default_transaction_read_only = on")
            connection.commit()
        else:
            connection.execute("PRAGMA query_only = ON")

    sa.event.listen(sa.pool.Pool, "connect", read_only)
    try:
        assert post(client).status_code == 503
        assert client.get("/readyz").text == "The database cannot be written to\n"
    finally:
        sa.event.remove(sa.pool.Pool, "connect", read_only)
    assert post(serve()).status_code == 202
    assert stored(client) == [("review", 4, "guid-1")]


def test_storage_that_hangs_gets_a_503_too(serve, monkeypatch):
    client, thaw = serve(), threading.Event()
    monkeypatch.setattr(responses, "STORAGE_SECONDS", 0.01)
    monkeypatch.setattr(client.runtime.inbox, "put", lambda jobs: thaw.wait(60))
    assert post(client).status_code == 503
    thaw.set()
