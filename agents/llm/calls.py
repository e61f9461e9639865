"""One call to one model: adapted to the server, tried again while that may help, metered and traced."""

import logging
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from pydantic import TypeAdapter

from agents.llm.dialect import WIRE_FORMATS, Dialect, adapt
from agents.llm.endpoint import Endpoint
from agents.llm.errors import TRANSIENT, ErrorKind, RequestError, explain, from_answer, stated_window
from agents.llm.messages import ModelReply, Request
from agents.llm.meter import CallUsage, Meter
from agents.llm.model import TooLong
from agents.llm.schema import Json
from agents.llm.tokens import estimate
from agents.secrets import mask
from agents.workflow.trace import Span, Trace

log = logging.getLogger(__name__)
R = TypeVar("R")

FIRST_PAUSE = 0.5
_TRIES = 3
_TRIES_WHEN_RATE_LIMITED = 5
_VECTORS = TypeAdapter(list[list[float]])


@dataclass
class _Clock:
    """The seconds left to one call. They run while it is sent or paused, and not while it queues for a slot."""

    left: float

    @contextmanager
    def running(self) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        finally:
            self.left -= time.monotonic() - began


class Caller:
    def __init__(self, endpoint: Endpoint, meter: Meter, trace: Trace) -> None:
        self.endpoint, self.meter, self._trace = endpoint, meter, trace
        self._settings = endpoint.settings

    def complete(self, request: Request, model: str) -> ModelReply:
        """A dialect is remembered only once it has worked, so a misread refusal spoils no later call."""
        tried = known = self.endpoint.dialect(model)

        def attempt(clock: _Clock) -> ModelReply:
            nonlocal tried
            while True:
                tried |= self.endpoint.dialect(model)
                body = self._body(request, model, tried)
                try:
                    return self._send(request, model, tried, body, clock)
                except RequestError as fault:
                    if not (adapted := self._adapt(request, model, tried, body, fault)):
                        raise
                    tried = adapted

        reply = self._retry(model, attempt)
        if tried != known and not request.probe:
            self.endpoint.learn(model, tried)
        return reply

    def embed(self, texts: Sequence[str], model: str) -> list[list[float]]:
        tokens = sum(map(estimate, texts))
        body = {"model": model, "input": [each or " " for each in texts], "encoding_format": "float"}

        def attempt(clock: _Clock) -> list[list[float]]:
            with self._paid("embeddings", tokens, 0, clock, model=model, texts=len(texts)) as (bill, _):
                answer = self.endpoint.transport.send("embeddings", body, "embeddings", clock.left).json()
                if "data" not in answer:
                    raise from_answer(200, answer, {})
                rows = sorted(answer["data"], key=lambda row: row.get("index", 0))
                vectors = _VECTORS.validate_python([row["embedding"] for row in rows])
                if len(vectors) != len(texts) or len(set(map(len, vectors))) != 1:
                    raise RequestError(ErrorKind.GARBLED, "the vectors do not match the texts")
                bill.input_tokens = int((answer.get("usage") or {}).get("prompt_tokens") or tokens)
                return vectors

        return self._retry(model, attempt)

    def _body(self, request: Request, model: str, dialect: Dialect) -> Json:
        ours = WIRE_FORMATS[dialect.api].body(request, model, dialect)
        return {name: value for name, value in (ours | self._settings.model_body).items() if value is not None}

    def _send(self, request: Request, model: str, dialect: Dialect, body: Json, clock: _Clock) -> ModelReply:
        api = WIRE_FORMATS[dialect.api]
        most = dialect.answer_tokens(request)
        data = {"model": model, "request": shown(request), "dialect": [quirk.name for quirk in dialect.quirks]}
        with self._paid(request.agent, request.tokens, most, clock, **data) as (bill, span):
            answer = self.endpoint.transport.send(api.path, body, request.agent, clock.left)
            reply: ModelReply = api.reply(api.join_stream(answer.events()) if answer.streamed else answer.json(), model)
            bill.input_tokens = reply.input_tokens or request.tokens
            bill.output_tokens = reply.output_tokens or estimate(reply.content)
            span.data |= {"answer": mask(reply.content), "finish": reply.finish}
            return reply

    def _adapt(self, request: Request, model: str, dialect: Dialect, body: Json, fault: RequestError) -> Dialect | None:
        if fault.kind is not ErrorKind.OVERFLOW:
            return adapt(dialect, body, fault, self._settings.model_body)
        window = stated_window(fault)
        if not window or window >= dialect.window:
            return None
        smaller = replace(dialect, window=window)
        self.endpoint.learn(model, Dialect(window=window))
        # It may be only the room that we asked for the answer that did not fit.
        return smaller if request.tokens + smaller.answer_tokens(request) <= window else None

    @contextmanager
    def _paid(self, agent: str, prompt: int, most: int, clock: _Clock, **data: Any) -> Iterator[tuple[CallUsage, Span]]:
        with self.meter.call(prompt + most) as bill, self._trace.span("model", agent, **data) as span, clock.running():
            try:
                with _shapes_checked():
                    yield bill, span
            except RequestError as fault:
                if fault.kind is ErrorKind.TIMEOUT:  # the server did the reading, and will charge for it
                    bill.input_tokens = prompt
                span.error = mask(self.endpoint.transport.scrub(f"{fault.kind.name} {fault.status or ''} {fault.said}"))
                raise
            span.data |= {"input_tokens": bill.input_tokens, "output_tokens": bill.output_tokens}

    def _retry(self, model: str, attempt: Callable[[_Clock], R]) -> R:
        """Tries again after a passing fault, while the pause fits into the call's deadline."""
        clock = _Clock(self._settings.model_timeout)
        failures, pause = 0, 0.0
        while True:
            if (shared := self.endpoint.pause_left(model)) >= clock.left:
                raise self._give_up(RequestError(ErrorKind.RATE_LIMIT, retry_after=shared), model)
            if pause := max(pause, shared):
                with clock.running():
                    time.sleep(pause)
            try:
                return attempt(clock)
            except RequestError as fault:
                failures += 1
                limited = fault.kind is ErrorKind.RATE_LIMIT
                pause = fault.retry_after or FIRST_PAUSE * 2 ** (failures - 1) * random.uniform(0.75, 1.25)
                spent = failures >= (_TRIES_WHEN_RATE_LIMITED if limited else _TRIES) or pause >= clock.left
                if spent or fault.kind not in TRANSIENT:
                    raise self._give_up(fault, model) from None
                if limited:
                    self.endpoint.pause(model, pause)

    def _give_up(self, fault: RequestError, model: str) -> Exception:
        available = self.endpoint.models() if fault.kind is ErrorKind.NO_MODEL else ()
        error = explain(fault, model, self._settings.model_timeout, available)
        log.info("A call to %s failed: %s (HTTP %d)", model, fault.kind.name, fault.status)
        return TooLong(error.cause) if fault.kind is ErrorKind.OVERFLOW else error


@contextmanager
def _shapes_checked() -> Iterator[None]:
    """The wire formats are read as if well formed. Whatever is not ends here."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise RequestError(ErrorKind.GARBLED, f"an answer of an unknown shape ({type(error).__name__})") from None


def shown(request: Request) -> Json:
    """A request for the trace. Its prompt was masked before it got here, and a later round does not repeat it."""
    if request.rounds or request.note:
        return {"round": len(request.rounds) + 1, "note": mask(request.note)}
    return {"system": request.system, "user": request.user, "tools": [tool.name for tool in request.tools]}
