"""Asks a model a question and returns a typed answer. One call passes through:

`ModelServer.session` → `Session.ask` (cache, tool rounds, fallback model, one repair) → `Caller.complete` (retries,
adapting to the server, budget, trace) → `Scheduler.turn` → `Transport.send`.
"""

import hashlib
import json
import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace

from pydantic import ValidationError

from agents.llm.caller import Caller, Endpoint, for_trace
from agents.llm.dialect import ANSWER_TOKENS
from agents.llm.errors import ErrorKind, RequestError, ServerError, explain
from agents.llm.messages import ModelReply, Request, tool_declaration
from agents.llm.model import Answer, AnswerCache, Budget, Model, ModelError, Progress, Question, T, Tier, TooLong
from agents.llm.scheduler import Share
from agents.llm.schema import InvalidAnswer, parse_answer, strict_schema
from agents.llm.tokens import clip
from agents.llm.tools import ToolRunner, with_tool_limits
from agents.llm.truncation import ContextWindowGuard
from agents.secrets import mask
from agents.types.message import text
from agents.types.review import Usage
from agents.workflow.trace import Trace
from config.settings import Settings

_EMBEDDING_BATCH = 10  # DashScope's limit, the lowest known
_EMBEDDING_THREADS = 8
_SPARE_CUT_OFFS = 4
"""A review stops splitting batches once its long, cut-off answers outnumber its finished ones by more than this."""

_ANSWER_NOW = "There are no more tool calls. Give your answer now, from what you have."
_REPAIR = "You answered:\n{answer}\n\nThat cannot be used. {problem}\nGive your whole answer again, as one JSON object."


class ModelServer:
    """A model server, for all the reviews in a process. No call is tried again after `give_up_after` seconds."""

    def __init__(self, settings: Settings, *, give_up_after: float = math.inf) -> None:
        self.settings = settings
        self._endpoint = Endpoint(settings, give_up_after)

    def session(
        self,
        *,
        trace: Trace,
        cache: AnswerCache | None = None,
        budget: Budget | None = None,
        checkpoint: Callable[[], None] = lambda: None,
        person: str = "",
        urgent: bool = False,
    ) -> Model:
        """Starts one review's session. `checkpoint` runs before each paid call, and may raise to end the review.

        `person` wrote what the model is to read. An `urgent` session answers their question, and its calls go first.
        """
        caller = Caller(self._endpoint, Share(urgent), person, trace, budget, checkpoint)
        return Session(self._endpoint, caller, cache, trace)


class Session:
    """The `Model` of one review. Turns a question into as many calls as a valid answer takes."""

    def __init__(self, endpoint: Endpoint, caller: Caller, cache: AnswerCache | None, trace: Trace) -> None:
        self._settings, self._caller, self._cache, self._trace = endpoint.settings, caller, cache, trace
        self._guard = ContextWindowGuard(caller.complete, endpoint.dialects, self._settings.place("context_tokens"))
        self._models_down: set[str] = set()
        self._asked = self._answered = self._long_cut_offs = 0
        self._counting = threading.Lock()

    @property
    def window(self) -> int:
        return self._guard.smallest_window(self.name("main"), self.name("fast"))

    @property
    def usage(self) -> Usage:
        return self._caller.usage

    @property
    def progress(self) -> Progress:
        return Progress(self._answered, self._asked)

    @property
    def embedding_model(self) -> str | None:
        return self._settings.embedding_model

    def name(self, tier: Tier) -> str:
        return (self._settings.fast_model if tier == "fast" else None) or self._settings.model

    def ask(self, question: Question[T]) -> Answer[T]:
        with self._counting:
            self._asked += 1
        try:
            answer = self._ask(question)
        except ModelError:
            with self._counting:
                self._asked -= 1
            raise
        with self._counting:
            self._answered += 1
        return answer

    def _ask(self, question: Question[T]) -> Answer[T]:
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
        data = {"model": reply.model, "cached": True, "request": for_trace(request), "answer": mask(reply.content)}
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
            raise explain(RequestError(ErrorKind.FILTERED), model, self._settings)
        if reply.finish == "length":
            with self._counting:
                self._long_cut_offs += (reply.output_tokens or 0) >= ANSWER_TOKENS
                error = TooLong if self._long_cut_offs <= self._answered + _SPARE_CUT_OFFS else ModelError
            raise error(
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
