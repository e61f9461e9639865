"""Asks a model a question and returns a typed answer. One call reads from top to bottom:

`ModelServer.session` → `Session.ask` (cache, tool rounds, fallback model, one repair) → `Caller.complete` (retries,
adapting to the server, budget, trace) → `Transport.send`.
"""

import hashlib
import json
import logging
import random
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from agents.llm.dialect import WIRE_FORMATS, Dialect, KnownDialects, adapt, first_guess
from agents.llm.errors import TRANSIENT, ErrorKind, RequestError, ServerError, classify, explain, stated_window
from agents.llm.messages import ModelReply, Request, tool_declaration
from agents.llm.model import Answer, AnswerCache, Budget, Model, ModelError, Question, T, Tier, TooLong
from agents.llm.schema import InvalidAnswer, Json, parse_answer, strict_schema
from agents.llm.tokens import clip, estimate
from agents.llm.tools import ToolRunner, with_tool_limits
from agents.llm.truncation import ContextWindowGuard
from agents.secrets import mask
from agents.types.message import text
from agents.types.review import Usage
from agents.workflow.trace import Span, Trace
from config.settings import Settings

log = logging.getLogger(__name__)
R = TypeVar("R")

FIRST_PAUSE = 0.5
_MAX_TRIES = 3
_MAX_TRIES_WHEN_RATE_LIMITED = 5
_EMBEDDING_BATCH = 10  # DashScope's limit, the lowest known
_EMBEDDING_THREADS = 8

_ANSWER_NOW = "There are no more tool calls. Give your answer now, from what you have."
_REPAIR = "You answered:\n{answer}\n\nThat cannot be used. {problem}\nGive your whole answer again, as one JSON object."
_MODEL_NAME = re.compile(r"(?!.*//)[\w.:/@+-]{1,100}")
_VECTORS = TypeAdapter(list[list[float]])


class ModelServer:
    """What all reviews in a process share: connections, the concurrency limit, rate-limit pauses and dialects."""

    def __init__(self, settings: Settings) -> None:
        from agents.llm.transport import Transport  # the SDK takes a second to import

        self.settings = settings
        self.transport = Transport(settings)
        self.slots = threading.Semaphore(settings.model_concurrency)
        self.dialects = KnownDialects(first_guess(settings))
        self._paused_until: dict[str, float] = {}
        self._lock = threading.Lock()

    def session(
        self,
        *,
        trace: Trace,
        cache: AnswerCache | None = None,
        budget: Budget | None = None,
        checkpoint: Callable[[], None] = lambda: None,
    ) -> Model:
        """Starts one review's session. `checkpoint` runs before each paid call, and may raise to end the review."""
        return Session(self, Caller(self, trace, budget, checkpoint), cache, trace)

    def list_models(self) -> list[str]:
        """Returns the server's model names, or nothing if it does not list them."""
        try:
            listed = self.transport.send("models", None, "models", min(10, self.settings.model_timeout))
            return sorted(each["id"] for each in listed["data"] if _MODEL_NAME.fullmatch(each["id"]))
        except (RequestError, ValueError, LookupError, TypeError):
            return []

    def pause(self, model: str, seconds: float) -> None:
        """Delays every call to a model, after one of them was rate limited."""
        with self._lock:
            self._paused_until[model] = time.monotonic() + max(seconds, self.pause_left(model))

    def pause_left(self, model: str) -> float:
        return max(0.0, self._paused_until.get(model, 0.0) - time.monotonic())


class Session:
    """The `Model` of one review. Turns a question into as many calls as a valid answer takes."""

    def __init__(self, server: ModelServer, caller: "Caller", cache: AnswerCache | None, trace: Trace) -> None:
        self._settings, self._caller, self._cache, self._trace = server.settings, caller, cache, trace
        self._guard = ContextWindowGuard(caller.complete, server.dialects)
        self._models_down: set[str] = set()

    @property
    def window(self) -> int:
        return self._guard.smallest_window(self.name("main"), self.name("fast"))

    @property
    def usage(self) -> Usage:
        return self._caller.usage

    @property
    def embedding_model(self) -> str | None:
        return self._settings.embedding_model

    def name(self, tier: Tier) -> str:
        return (self._settings.fast_model if tier == "fast" else None) or self._settings.model

    def ask(self, question: Question[T]) -> Answer[T]:
        """Calls the model and runs its tool calls, until it answers.

        Each turn's cache key covers the tool results before it, so a cached turn is not reused once the code changes.
        """
        model = self.name(question.tier)
        system = with_tool_limits(question)
        first = Request(question.agent, system, question.user, strict_schema(question.answer), question.tools)
        tools = [tool_declaration(tool) for tool in question.tools]
        key = _digest(model, self._settings.model_body, first.agent, first.system, first.user, first.schema, tools)
        request, runner = first, ToolRunner(question.agent, question.tools, self._trace, question.max_rounds)
        while True:
            reply = self._cached(key, request, question) or self._call_with_fallback(key, request, model, question)
            if not reply.calls:
                return Answer(parse_answer(reply.content, question.answer), reply.model)
            key = _digest(key, [(call.name, call.arguments) for call in reply.calls], runner.run(reply))
            runner.trim(self._guard.window(reply.model) * 4 // 5 - first.tokens)
            request = replace(first, rounds=tuple(runner.rounds))
            if runner.finished:
                request = replace(request, tools=(), note=_ANSWER_NOW)

    def _cached(self, key: str, request: Request, question: Question[T]) -> ModelReply | None:
        """Returns the cached reply if it is still valid. The rules may have changed since it was stored."""
        if not self._cache or not (stored := self._cache.get(key)):
            return None
        try:
            reply = ModelReply.model_validate_json(stored)
        except ValidationError:
            return None
        if _problem(request, reply, question.answer) or not _cacheable(reply, question):
            return None
        data = {"model": reply.model, "cached": True, "request": _for_trace(request), "answer": mask(reply.content)}
        with self._trace.span("model", request.agent, **data):
            return reply

    def _call_with_fallback(self, key: str, request: Request, model: str, question: Question[T]) -> ModelReply:
        """Tries the model, then the fallback, and caches the reply. A model already found down is tried last."""
        models = dict.fromkeys([model, self._settings.fallback_model or model])
        errors: dict[str, ServerError] = {}
        for each in sorted(models, key=lambda name: name in self._models_down):
            try:
                reply = self._call_with_repair(request, each, question.answer)
            except ServerError as error:
                errors[each] = error
                if error.retry_after is not None:
                    self._models_down.add(each)
                continue
            if self._cache and _cacheable(reply, question):
                self._cache.put(key, reply.model_dump_json())
            return reply
        pauses = [error.retry_after for error in errors.values() if error.retry_after is not None]
        raise ModelError(errors[model].cause, min(pauses, default=None))

    def _call_with_repair(self, request: Request, model: str, answer: type[T]) -> ModelReply:
        """Returns tool calls or a valid answer. After an invalid one, the model gets one chance to fix it."""
        reply = self._call(request, model)
        if problem := _problem(request, reply, answer):
            invalid = clip(reply.content, min(2_000, (self._guard.window(model) - request.tokens) // 4), " [cut]")
            request = replace(request, tools=(), note=_REPAIR.format(answer=invalid or "(nothing)", problem=problem))
            reply = self._call(request, model)
            if _problem(request, reply, answer):
                raise ServerError(
                    text(
                        "The model {model} gave no usable answer, though asked twice. Try again; if this keeps"
                        " happening, the operator needs to choose a stronger model.",
                        model=model,
                    )
                )
        return reply

    def _call(self, request: Request, model: str) -> ModelReply:
        """Runs `Caller.complete` through the guard. Raises if the model refused, or either side's text was cut."""
        reply = self._guard.complete(request, model)
        if reply.finish == "refused":
            raise explain(RequestError(ErrorKind.FILTERED), model, self._settings.model_timeout)
        if reply.finish == "length":
            raise TooLong(
                text(
                    "The model's answer was cut off at its length limit. Make the change smaller, or ask the operator"
                    " for a model with more room."
                )
            )
        return reply

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        if not (model := self.embedding_model):
            raise ModelError(text("No embedding model is set. The operator can name one in DIFFJURY_EMBEDDING_MODEL."))
        batches = (texts[start : start + _EMBEDDING_BATCH] for start in range(0, len(texts), _EMBEDDING_BATCH))
        with ThreadPoolExecutor(_EMBEDDING_THREADS) as pool:
            calls = [pool.submit(copy_context().run, self._caller.embed, batch, model) for batch in batches]
            try:
                return [vector for call in calls for vector in call.result()]
            finally:
                pool.shutdown(cancel_futures=True)  # if one batch fails, do not pay for the rest


@dataclass
class _Timer:
    """The seconds that a call has left. Sending and pausing use them up; waiting for a free slot does not."""

    left: float

    @contextmanager
    def running(self) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        finally:
            self.left -= time.monotonic() - began


@dataclass
class _CallUsage:
    """The tokens that one request used. They stay at 0 if it cost nothing."""

    input_tokens: int = 0
    output_tokens: int = 0


class Caller:
    """Sends one review's requests, with retries, and records them in its budget and trace."""

    def __init__(
        self, server: ModelServer, trace: Trace, budget: Budget | None, checkpoint: Callable[[], None]
    ) -> None:
        self.usage = Usage()
        self._server, self._trace, self._budget, self._checkpoint = server, trace, budget, checkpoint
        self._settings, self._dialects, self._transport = server.settings, server.dialects, server.transport
        self._lock = threading.Lock()

    def complete(self, request: Request, model: str) -> ModelReply:
        """Sends a request, changing the dialect until the server accepts it.

        The new dialect is remembered only after it has worked, so a misread refusal does not affect later calls.
        """
        dialect = known = self._dialects.get(model)

        def attempt(timer: _Timer) -> ModelReply:
            nonlocal dialect
            while True:
                dialect |= self._dialects.get(model)
                body = WIRE_FORMATS[dialect.api].body(request, model, dialect) | self._settings.model_body
                body = {name: value for name, value in body.items() if value is not None}
                try:
                    return self._send(request, model, dialect, body, timer)
                except RequestError as error:
                    if not (adapted := self._adapt(request, model, dialect, body, error)):
                        raise
                    dialect = adapted

        reply = self._retry(model, attempt)
        if dialect != known and not request.probe:
            self._dialects.learn(model, dialect)
        return reply

    def _retry(self, model: str, attempt: Callable[[_Timer], R]) -> R:
        """Repeats `attempt` after transient errors, as long as the pause fits within the call's timeout."""
        timer = _Timer(self._settings.model_timeout)
        failures, pause = 0, 0.0
        while True:
            if (shared_pause := self._server.pause_left(model)) >= timer.left:
                raise self._final_error(RequestError(ErrorKind.RATE_LIMIT, retry_after=shared_pause), model)
            if pause := max(pause, shared_pause):
                with timer.running():
                    time.sleep(pause)
            try:
                return attempt(timer)
            except RequestError as error:
                failures += 1
                rate_limited = error.kind is ErrorKind.RATE_LIMIT
                max_tries = _MAX_TRIES_WHEN_RATE_LIMITED if rate_limited else _MAX_TRIES
                pause = error.retry_after or FIRST_PAUSE * 2 ** (failures - 1) * random.uniform(0.75, 1.25)
                if error.kind not in TRANSIENT or failures >= max_tries or pause >= timer.left:
                    raise self._final_error(error, model) from None
                if rate_limited:
                    self._server.pause(model, pause)

    def _send(self, request: Request, model: str, dialect: Dialect, body: Json, timer: _Timer) -> ModelReply:
        wire = WIRE_FORMATS[dialect.api]
        data = {"model": model, "request": _for_trace(request), "dialect": [quirk.name for quirk in dialect.quirks]}
        with (
            self._metered(request.tokens + dialect.answer_tokens(request)) as usage,
            self._traced(request.agent, request.tokens, usage, **data) as span,
            timer.running(),
        ):
            response = self._transport.send(wire.path, body, request.agent, timer.left, wire.join_stream)
            reply = wire.reply(response, model)
            usage.input_tokens = reply.input_tokens or request.tokens
            usage.output_tokens = reply.output_tokens or estimate(reply.content)
            span.data |= {"answer": mask(reply.content), "finish": reply.finish}
            return reply

    @contextmanager
    def _metered(self, max_tokens: int) -> Iterator[_CallUsage]:
        """Takes a slot, reserves tokens in the budget, and afterwards charges what was used.

        The checkpoint comes after the wait for a slot, so a review that was superseded meanwhile pays nothing.
        """
        with self._server.slots:
            self._checkpoint()
            if self._budget:
                self._budget.reserve(max_tokens)
            usage = _CallUsage()
            try:
                yield usage
            finally:
                if usage.input_tokens:
                    with self._lock:
                        self.usage = Usage(
                            model_calls=self.usage.model_calls + 1,
                            input_tokens=self.usage.input_tokens + usage.input_tokens,
                            output_tokens=self.usage.output_tokens + usage.output_tokens,
                        )
                if self._budget:
                    self._budget.settle(max_tokens, usage.input_tokens + usage.output_tokens)

    @contextmanager
    def _traced(self, agent: str, prompt_tokens: int, usage: _CallUsage, **data: Any) -> Iterator[Span]:
        """Records a request in the trace, with its usage or its error."""
        with self._trace.span("model", agent, **data) as span:
            try:
                with _catch_malformed():
                    yield span
            except RequestError as error:
                if error.kind is ErrorKind.TIMEOUT:  # the server has read the prompt, and charges for it
                    usage.input_tokens = prompt_tokens
                span.error = mask(self._transport.redact(f"{error.kind.name} {error.status or ''} {error.message}"))
                raise
            span.data |= {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}

    def _adapt(self, request: Request, model: str, dialect: Dialect, body: Json, error: RequestError) -> Dialect | None:
        """Returns the dialect to try after an error, or None if no other would help."""
        if error.kind is not ErrorKind.OVERFLOW:
            return adapt(dialect, body, error, self._settings.model_body)
        window = stated_window(error)
        if not window or window >= dialect.window:
            return None
        smaller = replace(dialect, window=window)
        self._dialects.learn(model, Dialect(window=window))
        # The prompt may fit once we ask for a shorter answer.
        return smaller if request.tokens + smaller.answer_tokens(request) <= window else None

    def _final_error(self, error: RequestError, model: str) -> ModelError:
        available = self._server.list_models() if error.kind is ErrorKind.NO_MODEL else ()
        explained = explain(error, model, self._settings.model_timeout, available)
        log.info("A call to %s failed: %s (HTTP %d)", model, error.kind.name, error.status)
        return TooLong(explained.cause) if error.kind is ErrorKind.OVERFLOW else explained

    def embed(self, texts: Sequence[str], model: str) -> list[list[float]]:
        tokens = sum(map(estimate, texts))
        body = {"model": model, "input": [each or " " for each in texts], "encoding_format": "float"}

        def attempt(timer: _Timer) -> list[list[float]]:
            with (
                self._metered(tokens) as usage,
                self._traced("embeddings", tokens, usage, model=model, texts=len(texts)),
                timer.running(),
            ):
                response = self._transport.send("embeddings", body, "embeddings", timer.left)
                if "data" not in response:
                    raise classify(200, response, {})
                rows = sorted(response["data"], key=lambda row: row.get("index", 0))
                vectors = _VECTORS.validate_python([row["embedding"] for row in rows])
                if len(vectors) != len(texts) or len(set(map(len, vectors))) != 1:
                    raise RequestError(ErrorKind.GARBLED, "the vectors do not match the texts")
                usage.input_tokens = int((response.get("usage") or {}).get("prompt_tokens") or tokens)
                return vectors

        return self._retry(model, attempt)


def _problem(request: Request, reply: ModelReply, answer: type[T]) -> str | None:
    """Says, for the model to read, why a reply cannot be used. Returns None if it can."""
    if reply.calls:
        return None if request.tools else "There are no tools to call."
    try:
        parse_answer(reply.content, answer)
    except InvalidAnswer as error:
        return str(error)
    return None


def _cacheable(reply: ModelReply, question: Question[T]) -> bool:
    return bool(reply.calls) or question.cacheable(parse_answer(reply.content, question.answer))


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def _for_trace(request: Request) -> Json:
    """Describes a request for the trace. Only the first round includes the prompt, which is already masked."""
    if request.rounds or request.note:
        return {"round": len(request.rounds) + 1, "note": mask(request.note)}
    return {"system": request.system, "user": request.user, "tools": [tool.name for tool in request.tools]}


@contextmanager
def _catch_malformed() -> Iterator[None]:
    """Turns any failure to read a response into a `RequestError`, so that readers can assume it is well formed."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise RequestError(ErrorKind.GARBLED, f"an answer of an unknown shape ({type(error).__name__})") from None
