"""Sends one review's requests: waits for a turn, retries, adapts to the server, and charges what was used."""

import hashlib
import logging
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

from pydantic import TypeAdapter

from agents.llm.dialect import (
    Dialect,
    KnownDialects,
    Quirk,
    adapt,
    first_guess,
    shows_openai,
)
from agents.llm.errors import TIMEOUTS, TRANSIENT, ErrorKind, RequestError, classify, explain, stated_window
from agents.llm.messages import ModelReply, Request
from agents.llm.model import Budget, ModelError
from agents.llm.prices import priced
from agents.llm.scheduler import MAX_PAUSE, ScheduledCall, Scheduler, Share, backoff
from agents.llm.schema import Json, dumps
from agents.llm.tokens import estimate
from agents.llm.wire import WIRE_FORMATS, openai_fields, token_counts
from agents.secrets import mask
from agents.types.review import Usage
from agents.workflow.trace import Span, Trace
from config.settings import Settings

log = logging.getLogger(__name__)
R = TypeVar("R")

_MAX_TRIES = 3
_MAX_REFUSALS = 30
"""A call that is refused this often, while the server accepts others, will never fit its limits."""
_OUTPUT_TOKENS_PER_SECOND = 50
"""A usual speed. A call that times out reports no usage, but the server charges for what it has written."""
_MODEL_NAME = re.compile(r"(?!.*//)[\w.:/@+-]{1,100}")
_VECTORS = TypeAdapter(list[list[float]])


class Endpoint:
    """What all reviews in a process share: connections, the scheduler, and what the server is known to accept."""

    def __init__(self, settings: Settings, give_up_after: float) -> None:
        from agents.llm.transport import Transport  # the SDK takes a second to import

        self.settings, self.give_up_after = settings, give_up_after
        self.transport = Transport(settings)
        self.scheduler = Scheduler(settings)
        self.dialects = KnownDialects(first_guess(settings))

    def list_models(self) -> list[str]:
        """Returns the server's model names, or nothing if it does not list them."""
        deadline = ScheduledCall(0, share=Share(), timeout=10, longest=self.settings.model_timeout or 10)
        deadline.begin()
        try:
            listed, _ = self.transport.send("models", None, "models", deadline)
            return sorted(each["id"] for each in listed["data"] if _MODEL_NAME.fullmatch(each["id"]))
        except (RequestError, ValueError, LookupError, TypeError):
            return []


@dataclass
class _CallUsage:
    """The tokens that one request used. They stay at 0 if it cost nothing. The output includes thinking."""

    input_tokens: int = 0
    cached_input_tokens: int = 0
    output_tokens: int = 0


class Caller:
    """Sends one review's requests, with retries, and records them in its budget and trace."""

    def __init__(
        self,
        endpoint: Endpoint,
        share: Share,
        person: str,
        trace: Trace,
        budget: Budget | None,
        checkpoint: Callable[[], None],
    ) -> None:
        self.usage = Usage()
        self._endpoint, self._share = endpoint, share
        self._trace, self._budget, self._checkpoint = trace, budget, checkpoint
        self._settings, self._dialects, self._transport = endpoint.settings, endpoint.dialects, endpoint.transport
        self._safety_identifier = hashlib.sha256(f"diffjury {person.lower()}".encode()).hexdigest()
        self._own_dialects: defaultdict[str, Dialect] = defaultdict(Dialect)
        self._lock = threading.Lock()

    def complete(self, request: Request, model: str) -> ModelReply:
        """Sends a request, changing the dialect until the server accepts it and the answer has room.

        The new dialect is remembered only after it has worked, so a misread refusal does not affect later calls.
        """
        dialect = known = self._dialect(model)

        def attempt() -> ModelReply:
            nonlocal dialect
            while True:
                try:
                    with self._turn(model, request.tokens) as turn:
                        dialect |= self._dialect(model)  # other calls may have taught it more during the wait
                        body = self._body(request, model, dialect)
                        reply = self._send(request, model, dialect, body, turn)
                except RequestError as error:
                    if error.kind in (ErrorKind.RATE_LIMIT, *TIMEOUTS):  # these may come before there is a body
                        raise
                    if not (adapted := self._adapt(request, model, dialect, body, error)):
                        raise
                    dialect = adapted
                    continue
                if not self._needs_room(request, reply, dialect):
                    return reply
                dialect = replace(dialect, needs_room=True)

        reply = self._retry(model, attempt)
        if dialect != known and not request.probe:
            with self._lock:
                self._own_dialects[model] |= Dialect(needs_room=dialect.needs_room, guessed=dialect.guessed)
            self._dialects.learn(model, replace(dialect, needs_room=dialect.needs_room and reply.finish != "length"))
        return reply

    def embed(self, texts: Sequence[str], model: str) -> list[list[float]]:
        tokens = sum(map(estimate, texts))
        body = {"model": model, "input": [each or " " for each in texts], "encoding_format": "float"}

        def attempt() -> list[list[float]]:
            with (
                self._turn(model, tokens) as turn,
                self._metered(model, tokens) as usage,
                self._traced("embeddings", turn, 0, usage, model=model, texts=len(texts)),
            ):
                response, turn.headers = self._transport.send("embeddings", body, "embeddings", turn)
                if "data" not in response:
                    raise classify(200, response, {})
                rows = sorted(response["data"], key=lambda row: row.get("index", 0))
                vectors = _VECTORS.validate_python([row["embedding"] for row in rows])
                if len(vectors) != len(texts) or len(set(map(len, vectors))) != 1:
                    raise RequestError(ErrorKind.GARBLED, "the vectors do not match the texts")
                usage.input_tokens = token_counts(response).input_tokens or tokens
                return vectors

        return self._retry(model, attempt)

    def _dialect(self, model: str) -> Dialect:
        return self._dialects.get(model) | self._own_dialects[model]

    def _body(self, request: Request, model: str, dialect: Dialect) -> Json:
        body = WIRE_FORMATS[dialect.api].body(request, model, dialect)
        body |= openai_fields(request, dialect, self._safety_identifier) | self._settings.model_body
        return {name: value for name, value in body.items() if value is not None}

    def _needs_room(self, request: Request, reply: ModelReply, dialect: Dialect) -> bool:
        """Whether the answer was cut off at our own limit, and that limit can be raised."""
        if reply.finish != "length" or 0 < (reply.output_tokens or 0) < dialect.answer_tokens(request) // 2:
            return False
        roomier = replace(dialect, needs_room=True)
        return self._body(request, reply.model, roomier) != self._body(request, reply.model, dialect)

    def _adapt(self, request: Request, model: str, dialect: Dialect, body: Json, error: RequestError) -> Dialect | None:
        """Returns the dialect to try after an error, or None if no other would help."""
        if shows_openai(error):
            self._dialects.learn(model, Dialect(quirks=Quirk.OPENAI_FIELDS))
        if error.kind is not ErrorKind.OVERFLOW:
            return adapt(dialect, request, body, error, self._settings.model_body)
        window = stated_window(error)
        if not window or window >= dialect.window:
            return None
        smaller = replace(dialect, window=window)
        self._dialects.learn(model, Dialect(window=window))
        # The prompt may fit once we ask for a shorter answer.
        return smaller if request.tokens + smaller.answer_tokens(request) <= window else None

    def _retry(self, model: str, attempt: Callable[[], R]) -> R:
        """Repeats `attempt` after transient errors. A rate limit or a full server is no failure."""
        failures = refusals = 0
        give_up_at = time.monotonic() + self._endpoint.give_up_after
        while True:
            try:
                return attempt()
            except RequestError as error:
                if error.kind is ErrorKind.RATE_LIMIT:
                    refusals += 1
                    pause, again = 0.0, error.wait_helps and refusals < _MAX_REFUSALS
                elif error.kind is ErrorKind.SERVER and error.wait_helps:
                    refusals += 1
                    pause = error.retry_after or backoff(1)
                    again = refusals < _MAX_REFUSALS and pause <= MAX_PAUSE
                else:
                    failures += 1
                    pause = error.retry_after or backoff(failures)
                    may_pass = error.wait_helps if error.kind is ErrorKind.TIMEOUT else error.kind in TRANSIENT
                    again = may_pass and failures < _MAX_TRIES and pause <= MAX_PAUSE
                if not again or time.monotonic() + (error.retry_after or pause) > give_up_at:
                    raise self._final_error(error, model) from None
            time.sleep(pause)

    def _final_error(self, error: RequestError, model: str) -> ModelError:
        log.info("A call to %s failed: %s (HTTP %d)", model, error.kind.name, error.status)
        available = self._endpoint.list_models() if error.kind is ErrorKind.NO_MODEL else ()
        return explain(error, model, self._settings, available)

    def _turn(self, model: str, tokens: int) -> AbstractContextManager[ScheduledCall]:
        return self._endpoint.scheduler.turn(self._share, model, tokens, self._checkpoint)

    def _send(self, request: Request, model: str, dialect: Dialect, body: Json, turn: ScheduledCall) -> ModelReply:
        wire, room = WIRE_FORMATS[dialect.api], dialect.answer_tokens(request)
        quirks = [quirk.name for quirk in dialect.quirks | dialect.guessed]
        data = {"model": model, "request": for_trace(request), "dialect": quirks}
        with (
            self._metered(model, request.tokens + room) as usage,
            self._traced(request.agent, turn, room, usage, **data) as span,
        ):
            response, turn.headers = self._transport.send(wire.path, body, request.agent, turn, wire.join_stream)
            counts = token_counts(response)  # first, as an answer that turns out to be broken is paid for too
            usage.input_tokens, usage.output_tokens = counts.input_tokens or 0, counts.output_tokens or 0
            usage.cached_input_tokens = counts.cached_input_tokens
            reply = wire.reply(response, model)
            usage.input_tokens = usage.input_tokens or request.tokens
            thought_to_the_end = reply.finish == "length" and not reply.content
            usage.output_tokens = usage.output_tokens or (room if thought_to_the_end else _written(response))
            turn.output_tokens = usage.output_tokens
            span.data |= {"answer": mask(reply.content), "finish": reply.finish}
            return reply

    @contextmanager
    def _metered(self, model: str, max_tokens: int) -> Iterator[_CallUsage]:
        """Reserves tokens in the budget, and afterwards charges what was used."""
        if self._budget:
            self._budget.reserve(max_tokens)
        usage = _CallUsage()
        try:
            yield usage
        finally:
            if usage.input_tokens:
                with self._lock:
                    self.usage += self._priced(usage, model)
            if self._budget:
                self._budget.settle(max_tokens, usage.input_tokens + usage.output_tokens)

    @contextmanager
    def _traced(self, agent: str, turn: ScheduledCall, room: int, usage: _CallUsage, **data: Any) -> Iterator[Span]:
        """Times a request and records it in the trace, with its usage and any error. `room` limits its answer."""
        turn.begin()
        with self._trace.span("model", agent, **data) as span:
            try:
                with _catch_malformed():
                    yield span
            except RequestError as error:
                if error.kind in TIMEOUTS:
                    error.seconds, usage.input_tokens = turn.timeout, turn.tokens
                    written = (time.monotonic() - turn.counted_from) * _OUTPUT_TOKENS_PER_SECOND
                    usage.output_tokens = min(round(written), room)
                span.error = mask(self._transport.redact(f"{error.kind.name} {error.status or ''} {error.message}"))
                raise
            finally:
                if usage.input_tokens:
                    span.data |= self._priced(usage, data["model"]).model_dump(exclude={"model_calls"})

    def _priced(self, usage: _CallUsage, model: str) -> Usage:
        return priced(Usage(model_calls=1, **asdict(usage)), model, self._settings)


def for_trace(request: Request) -> Json:
    """Describes a request for the trace. Only the first round includes the prompt, which is already masked."""
    if request.rounds or request.note:
        return {"round": len(request.rounds) + 1, "note": mask(request.note)}
    return {"system": request.system, "user": request.user, "tools": [tool.name for tool in request.tools]}


def _written(response: Json) -> int:
    """Estimates the output of a server that reports none: the answer, tool calls, and any thinking that it shows."""
    return estimate(dumps(response.get("choices") or response.get("output")))


@contextmanager
def _catch_malformed() -> Iterator[None]:
    """Turns any failure to read a response into a `RequestError`, so that readers can assume it is well formed."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise RequestError(ErrorKind.GARBLED, f"an answer of an unknown shape ({type(error).__name__})") from None
