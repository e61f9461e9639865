import pytest

from bot.github.webhooks import jobs_for

COMMON = {"installation": {"id": 1}, "repository": {"id": 2, "name": "shop", "owner": {"login": "acme"}}}
OPENED = COMMON | {"action": "opened", "pull_request": {"number": 3, "head": {"sha": "a" * 40}}}


@pytest.mark.parametrize(
    ("event", "payload"),
    [
        ("star", COMMON | {"action": "created"}),
        ("pull_request", OPENED | {"installation": None}),
        ("pull_request", OPENED | {"action": "assigned"}),
        ("pull_request", OPENED | {"action": "edited", "changes": {"body": {}}}),
        ("issue_comment", COMMON | {"action": "created", "issue": {"number": 3}, "comment": {"body": "/review"}}),
    ],
)
def test_other_events_start_nothing(event, payload):
    assert jobs_for(event, payload, "guid") == []


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (COMMON | {"action": "opened"}, "no 'pull_request'"),
        (OPENED | {"pull_request": "3"}, "wrong type"),
        (OPENED | {"pull_request": {"number": "three", "head": {"sha": "a"}}}, "wrong 'number'"),
    ],
)
def test_a_malformed_payload_is_refused_with_its_cause(payload, cause):
    with pytest.raises(ValueError, match=cause):
        jobs_for("pull_request", payload, "guid")
