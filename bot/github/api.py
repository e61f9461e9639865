"""Sends requests to GitHub from any thread. It never sleeps, and retries only what is safe to repeat."""

import json
import os
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import requests
import tenacity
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
        """Drops a token that got a 401. Returns whether a new one can be fetched."""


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
    """A pool of PyGithub requesters. One stores its request in its fields, so only one thread may use it at a time.

    They hold no credentials, so one open connection can serve every repository.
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
        except requests.RequestException as error:  # its message could show the author an internal address
            raise Unavailable(f"GitHub could not be reached ({type(error).__name__})") from error
        except OSError as error:
            raise Unavailable("The certificate file cannot be read: check SSL_CERT_FILE") from error
        except RuntimeError as error:  # PyGithub raises this for a redirect that it will not follow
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
            verify=os.getenv("REQUESTS_CA_BUNDLE") or os.getenv("CURL_CA_BUNDLE") or os.getenv("SSL_CERT_FILE") or True,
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

    def write_with_retry(self, verb: str, path: str, body: Json | None = None) -> Any:
        """Sends a write that is safe to repeat."""
        return self._send_with_retry(verb, path, body=body).body

    def pages(self, path: str, *, within: str | None = None, **query: Any) -> Iterator[Json]:
        """Yields every item, fetching pages as needed. `within` is the list's key if a page is an object."""
        response = self._send_with_retry("GET", path, query={"per_page": PAGE, **query})
        while True:
            yield from response.body[within] if within else response.body
            if not response.next_page:
                return
            response = self._send_with_retry("GET", response.next_page)

    def query(self, document: str, **variables: Any) -> Json:
        """Sends a GraphQL query or mutation, which must be safe to repeat."""
        response = self._send_with_retry(
            "POST", self.connections.graphql_url, body={"query": document, "variables": variables}
        )
        if errors := response.body.get("errors"):
            raise graphql_error(response.headers, errors)
        data: Json = response.body["data"]
        return data

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(Unavailable), stop=tenacity.stop_after_attempt(2), reraise=True
    )
    def _send_with_retry(self, verb: str, url: str, query: Json | None = None, body: Json | None = None) -> ApiResponse:
        """Sends a request, and once more after a 5xx, a timeout or a broken connection."""
        return self._send(verb, url, query, body)

    def _send(self, verb: str, url: str, query: Json | None = None, body: Json | None = None) -> ApiResponse:
        token = self.credentials.token()
        response = self.connections.send(verb, url, token, query, body)
        if response.status == 401 and self.credentials.reject(token):
            token = self.credentials.token()
            response = self.connections.send(verb, url, token, query, body)
        if response.status == 307 and (moved := response.headers.get("location")):
            response = self.connections.send(verb, moved, token, query, body)  # the repository was renamed
        if response.status >= 300:
            raise rest_error(response.status, response.headers, response.body)
        return response
