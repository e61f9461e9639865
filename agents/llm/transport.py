"""Sends HTTP requests through the openai SDK, with a limit on their total time and size.

The SDK provides connections, proxies, certificates and server-sent events. Its typed methods are not used: they do not
validate responses, and converting their parameters takes more CPU than the rest of a call.
"""

import json
import re
import socket
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import wait
from contextlib import closing, suppress
from contextvars import ContextVar
from functools import cached_property
from typing import Any, Protocol
from urllib.parse import parse_qsl, quote, urlsplit

import httpx2
import openai

from agents.llm.dialect import base_url
from agents.llm.errors import ErrorKind, RequestError, classify
from agents.llm.schema import Json, encode
from agents.workflow.flow import in_background
from config.settings import Settings

_CONNECT_SECONDS = 10
_MAX_RESPONSE_BYTES = 64 << 20
_BAD_SET_UP = (ValueError, httpx2.InvalidURL, OSError)
"""What the SDK raises for an unusable address, proxy or certificate file."""
_UNTYPED: Any = object  # makes the SDK's stream yield plain JSON
_Download = tuple[httpx2.Response, Mapping[str, str]]
_KEEP_ALIVE = re.compile(r"\A(?:\s|:.*)*+")
_LINE_WITHOUT_DATA = re.compile(r"^(?:(?:event|id|retry):.*|data:?[ \t\r]*)\n", re.MULTILINE)
"""The SDK reads every event as JSON, so it would fail on a keep-alive that has no data."""


class Deadline(Protocol):
    """When to stop waiting for an answer. It may move later while the request is under way."""

    @property
    def longest(self) -> float:
        """The seconds after which it has certainly passed."""

    def seconds_left(self) -> float: ...


class _Connection:
    """One request's connection, which another thread can cut, so that the server stops working on the request.

    The HTTP client shows a socket only as it opens it. So no connection is used twice.
    """

    current: ContextVar["_Connection"] = ContextVar("connection")

    def __init__(self) -> None:
        self._socket: socket.socket | None = None
        self._is_cut = False

    @classmethod
    def watch(cls, request: httpx2.Request) -> None:
        request.headers["Connection"] = "close"
        request.extensions["trace"] = cls.current.get()._note

    def cut(self) -> None:
        self._is_cut = True
        if self._socket:
            with suppress(OSError):  # it has closed meanwhile
                self._socket.shutdown(socket.SHUT_RDWR)

    def _note(self, event: str, details: Mapping[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = details["return_value"].get_extra_info("socket")
            if self._is_cut:
                self.cut()


class Transport:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._key = settings.openai_api_key.get_secret_value().strip() if settings.openai_api_key else ""
        with suppress(*_BAD_SET_UP):  # the first call reports it
            _ = self._client  # built now, so that the first review does not wait for it

    @cached_property
    def _client(self) -> openai.OpenAI:
        url = urlsplit(base_url(self._settings))
        query = dict(parse_qsl(url.query))
        azure = "api-version" in query or (url.hostname or "").endswith((".azure.com", ".azure.us", ".azure.cn"))
        return openai.OpenAI(
            api_key=self._key or "none",  # the SDK insists on one
            base_url=url._replace(query="", path=url.path.rstrip("/").removesuffix("/chat/completions")).geturl(),
            default_query=query,
            default_headers=({"api-key": self._key} if azure and self._key else {}) | self._settings.model_headers,
            max_retries=0,
            http_client=openai.DefaultHttpx2Client(event_hooks={"request": [_Connection.watch]}),
        )

    def send(
        self,
        path: str,
        body: Json | None,
        agent: str,
        deadline: Deadline,
        join_stream: Callable[[Iterable[Json]], Json] | None = None,
    ) -> tuple[Json, Mapping[str, str]]:
        """Sends a request, and returns the JSON response and its headers. Raises `RequestError`."""
        response, headers = self._fetch(path, body, agent, deadline)
        return self._decode(response, join_stream), headers

    def _decode(self, response: httpx2.Response, join_stream: Callable[[Iterable[Json]], Json] | None) -> Json:
        """Whether the response is a stream is read from its content, because some servers ignore `stream`."""
        if response.text.startswith("<"):
            raise RequestError(ErrorKind.NOT_AN_API, "a web page", 200)
        if join_stream and response.text.startswith(("data", "event:", "id:", "retry:")):
            events = httpx2.Response(200, text=_LINE_WITHOUT_DATA.sub("", response.text), request=response.request)
            try:
                decoded = join_stream(openai.Stream(cast_to=_UNTYPED, response=events, client=self._client))
            except openai.APIError as error:
                raise classify(200, {"error": error.body}, {}) from None
        else:
            decoded = json.loads(response.text)
        if not isinstance(decoded, dict):
            raise classify(200, decoded, {})
        if "\\ud" in response.text.lower():  # may hold lone surrogates, which `encode` replaces
            return dict(json.loads(encode(decoded)))
        return decoded

    def _fetch(self, path: str, body: Json | None, agent: str, deadline: Deadline) -> _Download:
        """Waits until the deadline. The SDK's timeout is per read, which a server's keep-alives would reset."""
        connection = _Connection()
        download = in_background(lambda: self._download(path, body, agent, deadline, connection))
        while not download.done() and (seconds := deadline.seconds_left()) > 0:
            wait([download], seconds)
        try:
            return download.result(0)
        except (TimeoutError, httpx2.ReadTimeout):
            connection.cut()
            raise RequestError(ErrorKind.TIMEOUT) from None
        except openai.APIStatusError as error:
            raise classify(error.status_code, error.body, error.response.headers) from None
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            cause = error.__cause__ if isinstance(error, openai.APIConnectionError) else error
            kind = ErrorKind.TIMEOUT if isinstance(cause, httpx2.ReadTimeout) else ErrorKind.UNREACHABLE
            raise RequestError(kind, f"{type(cause).__name__}: {cause}") from None
        except _BAD_SET_UP as error:
            raise RequestError(ErrorKind.MISCONFIGURED, type(error).__name__) from None

    def _download(
        self, path: str, body: Json | None, agent: str, deadline: Deadline, connection: _Connection
    ) -> _Download:
        _Connection.current.set(connection)
        options: openai.RequestOptions = {
            "headers": {"X-Diffjury-Agent": quote(agent)},
            "timeout": httpx2.Timeout(deadline.longest, connect=_CONNECT_SECONDS),
        }
        if body is None:
            response = self._client.get(path, cast_to=httpx2.Response, options=options)
        else:
            content = encode(body)
            response = self._client.post(path, cast_to=httpx2.Response, content=content, options=options, stream=True)
        data = bytearray()
        with closing(response):
            for chunk in response.iter_bytes():
                data += chunk
                if deadline.seconds_left() <= 0:
                    raise TimeoutError
                if len(data) > _MAX_RESPONSE_BYTES:
                    raise RequestError(ErrorKind.GARBLED, "the answer is too large")
        # The SDK drops a last event that no blank line follows.
        text = _KEEP_ALIVE.sub("", data.decode("utf-8-sig", errors="replace")) + "\n\n"
        return httpx2.Response(200, text=text, request=response.request), response.headers

    def redact(self, message: str) -> str:
        """Removes our credentials from a server's message. Some servers echo a key that they refuse."""
        for secret in (self._key, *self._settings.model_headers.values()):
            if len(secret) >= 8:
                message = message.replace(secret, "[hidden]")
        return message
