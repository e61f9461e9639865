"""HTTP, through the openai SDK, held to a total deadline.

The SDK brings connections, proxies and certificates. Its typed layer is passed by: it checks no answer, and walking
its parameter types costs more CPU than the rest of a call.
"""

import json
import re
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import parse_qsl, quote, urlsplit

import httpx2
import openai

from agents.llm.deadline import start
from agents.llm.dialect import base_url
from agents.llm.errors import ErrorKind, RequestError, from_answer
from agents.llm.schema import Json, encode
from config.settings import Settings

_CONNECT_SECONDS = 10
_LARGEST_BODY = 64 << 20
_EVENT = re.compile(rb"^data: *(\{.*)", re.MULTILINE)
_KEEP_ALIVE = re.compile(rb"\A(?:\s|:.*)*+")


@dataclass(frozen=True)
class Body:
    data: bytes

    @property
    def streamed(self) -> bool:
        return self.data.startswith((b"data:", b"event:", b"id:", b"retry:"))

    def events(self) -> Iterator[Json]:
        return (_decode(event[1]) for event in _EVENT.finditer(self.data))

    def json(self) -> Json:
        if self.data.startswith(b"<"):
            raise RequestError(ErrorKind.NOT_AN_API, "a web page", 200)
        return _decode(self.data)


def _decode(data: bytes) -> Json:
    decoded = json.loads(data.decode("utf-8-sig", errors="replace"))
    if b"\\ud" in data.lower():
        decoded = json.loads(encode(decoded))
    if not isinstance(decoded, dict):
        raise from_answer(200, decoded, {})
    return decoded


class Transport:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._key = settings.openai_api_key.get_secret_value().strip() if settings.openai_api_key else ""
        with suppress(ValueError, httpx2.InvalidURL):  # the first call reports it
            _ = self._client  # now, so that the first review does not wait for it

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
        )

    def send(self, path: str, body: Json | None, agent: str, seconds: float) -> Body:
        """Raises `RequestError`. The SDK's timeout is per read, so a server that sends blank lines would outlast it."""
        if seconds <= 0:
            raise RequestError(ErrorKind.TIMEOUT)
        try:
            return start(lambda: self._send(path, body, agent, seconds)).result(seconds)
        except (TimeoutError, httpx2.ReadTimeout):
            raise RequestError(ErrorKind.TIMEOUT) from None
        except openai.APIStatusError as error:
            raise from_answer(error.status_code, error.body, error.response.headers) from None
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            cause = error.__cause__ if isinstance(error, openai.APIConnectionError) else error
            kind = ErrorKind.TIMEOUT if isinstance(cause, httpx2.ReadTimeout) else ErrorKind.UNREACHABLE
            raise RequestError(kind, f"{type(cause).__name__}: {cause}") from None
        except (ValueError, httpx2.InvalidURL) as error:
            raise RequestError(ErrorKind.MISCONFIGURED, type(error).__name__) from None

    def _send(self, path: str, body: Json | None, agent: str, seconds: float) -> Body:
        deadline = time.monotonic() + seconds
        options: openai.RequestOptions = {
            "headers": {"X-Diffjury-Agent": quote(agent)},
            "timeout": httpx2.Timeout(seconds, connect=_CONNECT_SECONDS),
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
                if time.monotonic() > deadline:
                    raise TimeoutError
                if len(data) > _LARGEST_BODY:
                    raise RequestError(ErrorKind.GARBLED, "the answer is too large")
        return Body(_KEEP_ALIVE.sub(b"", data))

    def scrub(self, said: str) -> str:
        """Servers echo the credentials that they refuse."""
        for secret in (self._key, *self._settings.model_headers.values()):
            if len(secret) >= 8:
                said = said.replace(secret, "[hidden]")
        return said
