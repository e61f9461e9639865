"""Each way that GitHub fails becomes the error that says what to do, with no sleep and no second write."""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from bot.github import Repo
from bot.github.api import Api, Connections, FixedToken
from bot.github.errors import graphql_error, rest_error
from bot.types import NotFound, NotPermitted, RateLimited, Refused, Unavailable

COMMENT = r"POST .*/comments$"


@pytest.mark.parametrize("status", [0, 500, 502, 504])
@pytest.mark.parametrize("after", [False, True])
def test_a_write_whose_outcome_is_unknown_is_not_sent_again(repo, people, pull, status, after):
    people.fail(COMMENT, status, after=after)
    with pytest.raises(Unavailable):
        repo.comment(pull.number, "Once")
    assert len(pull.comments) == after


def test_a_write_that_times_out_is_not_sent_again(github, people, pull):
    token = FixedToken(github.grant(people.repository.installation))
    repo = Repo("acme", "shop", Api(Connections(github.api_url, timeout=1), token), token)
    fault = people.fail(COMMENT, None, times=5, after=True, gate=threading.Event())
    with pytest.raises(Unavailable, match="Timeout"):
        repo.comment(pull.number, "Once")
    fault.gate.set()
    assert len(pull.comments) <= 1 and fault.times >= 4


@pytest.mark.parametrize("route", ["access_tokens", "GET .*/pulls/1", "graphql"])
def test_a_read_survives_one_stray_failure(repo, people, pull, route):
    fault = people.fail(route)
    assert repo.pull(1).head == repo.conversation(1).head == pull.head
    assert fault.times == 0


@pytest.mark.parametrize(
    ("status", "headers", "message", "seconds"),
    [
        (403, {"Retry-After": "900"}, None, 900),
        (429, {}, "Too many requests", 60),
        (403, {}, None, 60),
        (422, {}, "was submitted too quickly", 60),
        (403, {"X-RateLimit-Remaining": "7", "X-RateLimit-Reset": "9999999999"}, None, 60),
    ],
)
def test_a_rate_limit_says_how_long_to_wait(repo, people, pull, status, headers, message, seconds):
    people.fail(COMMENT, status, headers=headers, message=message)
    with pytest.raises(RateLimited) as limit:
        repo.comment(pull.number, "Later")
    assert limit.value.retry_after == seconds
    assert not pull.comments


def test_a_spent_allowance_waits_for_its_reset():
    headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()) + 1800)}
    for error in (rest_error(403, headers, {}), graphql_error(headers, [{"type": "RATE_LIMITED"}])):
        assert error.retry_after == pytest.approx(1800, abs=30)


@pytest.mark.parametrize(
    ("status", "body", "kind", "said"),
    [
        (422, {"message": "Failed", "errors": [{"field": "line", "code": "invalid"}]}, Refused, "Failed; line invalid"),
        (422, {"message": "Failed", "errors": [{"message": "Too long"}, "And odd"]}, Refused, "Too long; And odd"),
        (403, {"message": "Resource not accessible by integration"}, NotPermitted, "not accessible"),
        (503, None, Unavailable, "503"),
    ],
)
def test_an_error_carries_githubs_words(status, body, kind, said):
    error = rest_error(status, {}, body)
    assert type(error) is kind and said in str(error)


@pytest.mark.parametrize("status", [301, 307])
def test_a_renamed_repository_is_followed(github, repo, people, pull, status):
    moved = Repo("acme", "old-name", repo.api, repo.git_credentials)
    people.fail("old-name", status, headers={"Location": f"{people.repository.url}/issues/1/comments"})
    moved.comment(1, "Found you")
    assert [comment.body for comment in pull.comments] == ["Found you"]


def test_threads_never_get_each_others_answers_and_share_one_token(repo, people):
    people.repository.roles = {f"user{index}": ("admin", "write", "read")[index % 3] for index in range(90)}
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            answers = list(pool.map(repo.permission, people.repository.roles))
    finally:
        sys.setswitchinterval(usual)
    assert answers == list(people.repository.roles.values())
    assert sum("access_tokens" in call.route for call in people.calls) == 1


def test_a_web_page_in_place_of_the_api_is_named_and_one_connection_serves_every_token():
    callers = []

    class SignInPage(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            callers.append(self.client_address)
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\n<html>")

    with ThreadingHTTPServer(("127.0.0.1", 0), SignInPage) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        connections = Connections(f"http://127.0.0.1:{server.server_port}")
        for token in ("one", "two"):
            with pytest.raises(Unavailable, match="GITHUB_API_URL"):
                Api(connections, FixedToken(token)).get("/app")
        server.shutdown()
    assert len(callers) == 4 and len(set(callers)) == 1


def test_a_graphql_error_that_has_no_type_is_known_by_its_words():
    error = graphql_error({}, [{"message": "Could not resolve to a Repository with the name 'acme/.github'."}])
    assert isinstance(error, NotFound)
