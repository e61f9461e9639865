"""What a backtest spends: the estimate before it, the limit during it, and the price of answers that were cached."""

import threading
from collections.abc import Sequence
from contextlib import suppress

from pydantic import ValidationError

from agents.llm.messages import ModelReply, Request
from agents.llm.model import Answer, AnswerCache, ModelError, Progress, Question, T, Tier
from agents.llm.prices import priced
from agents.llm.schema import strict_schema
from agents.types.message import text
from agents.types.review import Usage
from config import Settings

FOLLOW_UP_FACTOR = 1.6
"""A review's input tokens for each one in its first requests. The rest are tool rounds and later agents."""
CALLS_PER_QUESTION = 2
OUTPUT_TOKENS_PER_QUESTION = 300


class EstimatingModel:
    """A `Model` that sends nothing. It measures the reviewers' real first requests, and answers none of them."""

    embedding_model = None
    progress = Progress(0, 0)

    def __init__(self, settings: Settings) -> None:
        self.window = settings.context_tokens
        self.usage = Usage()
        self._settings, self._lock = settings, threading.Lock()

    def name(self, tier: Tier) -> str:
        return self._settings.model

    def ask(self, question: Question[T]) -> Answer[T]:
        request = Request(
            question.agent, question.system, question.user, strict_schema(question.answer), question.tools
        )
        call = Usage(
            model_calls=1,
            input_tokens=round(request.tokens * FOLLOW_UP_FACTOR / CALLS_PER_QUESTION),
            output_tokens=OUTPUT_TOKENS_PER_QUESTION // CALLS_PER_QUESTION,
        )
        with self._lock:
            self.usage = sum([priced(call, self.name(question.tier), self._settings)] * CALLS_PER_QUESTION, self.usage)
        raise self._no_answer()

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        raise self._no_answer()

    def _no_answer(self) -> ModelError:
        return ModelError(text("An estimate asks no model."))


class RunBudget:
    """The `Budget` of a whole backtest. After it has refused one call, or is closed, it refuses all."""

    def __init__(self, limit: int | None) -> None:
        self.closed = False
        self._limit, self._spent, self._reserved = limit, 0, 0
        self._changed = threading.Condition()

    def reserve(self, tokens: int) -> None:
        """Waits for running calls before it refuses, as they usually spend far less than they reserved."""
        with self._changed:
            self._changed.wait_for(lambda: self.closed or self._covers(tokens) or not self._reserved)
            if self.closed or not self._covers(tokens):
                self.close()
                raise ModelError(text("The backtest was stopped."))
            self._reserved += tokens

    def settle(self, reserved: int, spent: int) -> None:
        with self._changed:
            self._reserved -= reserved
            self._spent += spent
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify_all()

    def _covers(self, tokens: int) -> bool:
        return self._limit is None or self._spent + self._reserved + tokens <= self._limit


class CountingCache:
    """An `AnswerCache` that adds up what its hits once cost, so that a resumed run reports true costs."""

    def __init__(self, cache: AnswerCache, settings: Settings) -> None:
        self.saved = Usage()
        self._cache, self._settings, self._lock = cache, settings, threading.Lock()

    def get(self, key: str) -> str | None:
        if stored := self._cache.get(key):
            with suppress(ValidationError), self._lock:
                reply = ModelReply.model_validate_json(stored)
                usage = Usage(
                    model_calls=1,
                    input_tokens=reply.input_tokens or 0,
                    cached_input_tokens=reply.cached_input_tokens,
                    output_tokens=reply.output_tokens or 0,
                )
                self.saved += priced(usage, reply.model, self._settings)
        return stored

    def put(self, key: str, value: str) -> None:
        self._cache.put(key, value)
