"""One review's questions, from the cache, through tool rounds, a repair and the fallback model, to a typed answer."""

import hashlib
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace

from pydantic import ValidationError

from agents.llm.calls import Caller, shown
from agents.llm.cuts import ContextWindowGuard
from agents.llm.errors import ErrorKind, RequestError, ServerError, explain
from agents.llm.messages import ModelReply, Request, declared
from agents.llm.model import Answer, AnswerCache, ModelError, Question, T, Tier, TooLong
from agents.llm.schema import InvalidAnswer, parse_answer, strict_schema
from agents.llm.tokens import clip
from agents.llm.tools import Rounds
from agents.secrets import mask
from agents.types.message import text
from agents.types.review import Usage
from agents.workflow.trace import Trace

_ANSWER_NOW = "There are no more tool calls. Give your answer now, from what you have."
_REPAIR = "You answered:\n{answer}\n\nThat cannot be used. {problem}\nGive your whole answer again, as one JSON object."
_EMBEDDING_BATCH = 10  # DashScope's limit, the lowest known
_EMBEDDING_CALLS = 8


class Session:
    def __init__(self, caller: Caller, cache: AnswerCache | None, trace: Trace) -> None:
        self._caller, self._cache, self._trace = caller, cache, trace
        self._settings = caller.endpoint.settings
        self._windows = ContextWindowGuard(caller)
        self._down: set[str] = set()

    @property
    def window(self) -> int:
        return self._windows.smallest(self.name("main"), self.name("fast"))

    @property
    def usage(self) -> Usage:
        return self._caller.meter.usage

    @property
    def embedding_model(self) -> str | None:
        return self._settings.embedding_model

    def name(self, tier: Tier) -> str:
        return (self._settings.fast_model if tier == "fast" else None) or self._settings.model

    def ask(self, question: Question[T]) -> Answer[T]:
        """Each turn is cached under all that led to it, tool results included, so none outlives the code it read."""
        model = self.name(question.tier)
        first = Request(question.agent, question.system, question.user, strict_schema(question.answer), question.tools)
        tools = [declared(tool) for tool in question.tools]
        key = _digest(model, self._settings.model_body, first.agent, first.system, first.user, first.schema, tools)
        request, rounds = first, Rounds(question.agent, question.tools, self._trace)
        while True:
            reply = self._recall(key, request, question) or self._call_model(key, request, model, question)
            if not reply.calls:
                return Answer(parse_answer(reply.content, question.answer), reply.model)
            key = _digest(key, [(call.name, call.arguments) for call in reply.calls], rounds.run(reply))
            rounds.trim(self._windows.size(reply.model) * 4 // 5 - first.tokens)
            request = replace(first, rounds=tuple(rounds.done))
            if rounds.over:
                request = replace(request, tools=(), note=_ANSWER_NOW)

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        if not (model := self.embedding_model):
            raise ModelError(text("No embedding model is set. The operator can name one in DIFFJURY_EMBEDDING_MODEL."))
        batches = (texts[start : start + _EMBEDDING_BATCH] for start in range(0, len(texts), _EMBEDDING_BATCH))
        with ThreadPoolExecutor(_EMBEDDING_CALLS) as pool:
            calls = [pool.submit(copy_context().run, self._caller.embed, batch, model) for batch in batches]
            try:
                return [vector for call in calls for vector in call.result()]
            finally:
                pool.shutdown(cancel_futures=True)  # after one has failed, the rest are not paid for

    def _recall(self, key: str, request: Request, question: Question[T]) -> ModelReply | None:
        if not self._cache or not (stored := self._cache.get(key)):
            return None
        try:
            reply = ModelReply.model_validate_json(stored)
        except ValidationError:
            return None
        if _problem(request, reply, question.answer) or not _cacheable(reply, question):  # the checks may be newer
            return None
        data = {"model": reply.model, "cached": True, "request": shown(request), "answer": mask(reply.content)}
        with self._trace.span("model", request.agent, **data):
            return reply

    def _call_model(self, key: str, request: Request, model: str, question: Question[T]) -> ModelReply:
        """A model that was down earlier in this review goes last, so that each question does not wait for it anew."""
        models = dict.fromkeys([model, self._settings.fallback_model or model])
        errors: dict[str, ServerError] = {}
        for each in sorted(models, key=lambda name: name in self._down):
            try:
                reply = self._usable(request, each, question.answer)
            except ServerError as error:
                errors[each] = error
                if error.retry_after is not None:
                    self._down.add(each)
                continue
            if self._cache and _cacheable(reply, question):
                self._cache.put(key, reply.model_dump_json())
            return reply
        pauses = [error.retry_after for error in errors.values() if error.retry_after is not None]
        raise ModelError(errors[model].cause, min(pauses, default=None))

    def _usable(self, request: Request, model: str, answer: type[T]) -> ModelReply:
        """Tool calls, or an answer that can be read. It may be repaired once."""
        reply = self._finished(request, model)
        if problem := _problem(request, reply, answer):
            said = clip(reply.content, min(2_000, (self._windows.size(model) - request.tokens) // 4), " [cut]")
            request = replace(request, tools=(), note=_REPAIR.format(answer=said or "(nothing)", problem=problem))
            reply = self._finished(request, model)
            if _problem(request, reply, answer):
                raise ServerError(
                    text(
                        "The model {model} gave no usable answer, though asked twice. Try again; if this keeps"
                        " happening, the operator needs to choose a stronger model.",
                        model=model,
                    )
                )
        return reply

    def _finished(self, request: Request, model: str) -> ModelReply:
        reply = self._windows.complete(request, model)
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


def _problem(request: Request, reply: ModelReply, answer: type[T]) -> str | None:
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
