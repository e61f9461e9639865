"""One request to GitHub: sent once, never throttled or slept on, and safe from any thread."""

import json
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import requests
from github.Requester import Requester

from bot.github.errors import graphql_error, rest_error
from bot.types import Unavailable

Json = dict[str, Any]

API_VERSION = "2022-11-28"
TIMEOUT = 30
PAGE = 100


class Credentials(Protocol):
    def token(self) -> str: ...

    def reject(self, token: str) -> bool:
        """GitHub answered 401 to this token. Says whether another can be had."""


@dataclass(frozen=True, repr=False)
class FixedToken:
    value: str

    def token(self) -> str:
        return self.value

    def reject(self, token: str) -> bool:
        return False


@dataclass(frozen=True)
class ApiResponse:
    status: int
    headers: Mapping[str, str]
    body: Any

    @property
    def next_page(self) -> str | None:
        links = requests.utils.parse_header_links(self.headers.get("link", ""))
        return next((link["url"] for link in links if link.get("rel") == "next"), None)


class Connections:
    """A PyGithub requester keeps its request in its fields, so each is lent to one thread at a time.

    They hold no credentials, and so one warm connection serves every repository in turn.
    """

    def __init__(self, base_url: str, timeout: int = TIMEOUT) -> None:
        self.base_url = base_url.rstrip("/")
        self._timeout = timeout
        self._idle = deque([self._connect()])
        self.graphql_url = self._idle[0].graphql_url

    def send(self, verb: str, url: str, token: str | None, query: Json | None, body: Json | None) -> ApiResponse:
        headers = {"Accept": "application/vnd.github+json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        requester = self._borrow()
        try:
            status, received, text = requester.requestJson(verb, url, query, headers, body)
        except requests.RequestException as error:  # its own text would show the author an internal address
            raise Unavailable(f"GitHub could not be reached ({type(error).__name__})") from error
        except RuntimeError as error:  # how PyGithub declines to follow
            raise Unavailable("GitHub redirected to another host or scheme: check GITHUB_API_URL") from error
        finally:
            self._idle.append(requester)
        try:
            return ApiResponse(status, received, json.loads(text) if text else None)
        except ValueError:
            if status < 300:
                raise Unavailable("GitHub's answer was not JSON: check GITHUB_API_URL", status) from None
            return ApiResponse(status, received, None)

    def _borrow(self) -> Requester:
        try:
            return self._idle.pop()
        except IndexError:
            return self._connect()

    def _connect(self) -> Requester:
        return Requester(
            auth=None,
            base_url=self.base_url,
            timeout=self._timeout,
            user_agent="diffjury",
            per_page=PAGE,
            verify=True,
            retry=None,
            pool_size=1,
            api_version=API_VERSION,
        )


@dataclass(frozen=True)
class Api:
    """REST and GraphQL under one set of credentials."""

    connections: Connections
    credentials: Credentials

    def get(self, path: str, **query: Any) -> Any:
        return self._send_with_retry("GET", path, query=query).body

    def write(self, verb: str, path: str, body: Json | None = None) -> Any:
        return self._send(verb, path, body=body).body

    def repeatable(self, verb: str, path: str, body: Json | None = None) -> Any:
        """A write that does no harm when it is made twice."""
        return self._send_with_retry(verb, path, body=body).body

    def pages(self, path: str, *, within: str | None = None, **query: Any) -> Iterator[Json]:
        """Fetches each page only when it is reached. `within` names the list in an answer that is an object."""
        reply = self._send_with_retry("GET", path, query={"per_page": PAGE, **query})
        while True:
            yield from reply.body[within] if within else reply.body
            if not reply.next_page:
                return
            reply = self._send_with_retry("GET", reply.next_page)

    def query(self, document: str, **variables: Any) -> Json:
        """GraphQL that is safe to repeat."""
        reply = self._send_with_retry(
            "POST", self.connections.graphql_url, body={"query": document, "variables": variables}
        )
        if errors := reply.body.get("errors"):
            raise graphql_error(reply.headers, errors)
        data: Json = reply.body["data"]
        return data

    def _send_with_retry(self, verb: str, url: str, query: Json | None = None, body: Json | None = None) -> ApiResponse:
        """For what is safe to repeat: one more try covers a stray 502, or a connection that went stale."""
        try:
            return self._send(verb, url, query, body)
        except Unavailable:
            return self._send(verb, url, query, body)

    def _send(self, verb: str, url: str, query: Json | None = None, body: Json | None = None) -> ApiResponse:
        token = self.credentials.token()
        reply = self.connections.send(verb, url, token, query, body)
        if reply.status == 401 and self.credentials.reject(token):
            token = self.credentials.token()
            reply = self.connections.send(verb, url, token, query, body)
        if reply.status == 307 and (moved := reply.headers.get("location")):
            reply = self.connections.send(verb, moved, token, query, body)  # a renamed repository; the host stays ours
        if reply.status >= 300:
            raise rest_error(reply.status, reply.headers, reply.body)
        return reply
