"""Turns plain functions into tools for a model, and runs the calls that the model makes."""

import inspect
import json
import logging
import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from agents.llm.messages import ModelReply, ToolCall, ToolRound
from agents.llm.model import TOOL_SECONDS, ModelError, Question, T, Tool
from agents.llm.schema import Json, compact, describe_errors
from agents.llm.tokens import clip, estimate
from agents.secrets import mask
from agents.workflow.flow import in_background
from agents.workflow.trace import Trace

log = logging.getLogger(__name__)

MAX_CALLS_PER_ROUND = 8
MAX_RESULT_TOKENS = 4_000
MAX_TOTAL_RESULT_TOKENS = 16_000

_TRIMMED_RESULT_TOKENS = 60
_CUT = "\n[Cut short. Ask for less to see the rest.]"
_TRIMMED = "\n[Trimmed to save room.]"
_DROPPED = f"Error: at most {MAX_CALLS_PER_ROUND} calls at a time."
_REPEAT = "You already made this call, and its result is above. Use it, or give your answer."


def tool(function: Callable[..., str], *, timeout: float | None = TOOL_SECONDS) -> Tool:
    """Makes a tool from a function. The model sees its name, parameters and docstring.

    `Annotated[int, Field(description=...)]` describes one parameter. A `ValueError` is sent to the model.
    """
    hints = get_type_hints(function, include_extras=True)
    parameters = inspect.signature(function).parameters.values()
    arguments, schema = _arguments_model(*(each.replace(annotation=hints[each.name]) for each in parameters))

    def call(given: str) -> str:
        try:
            checked = arguments.model_validate_json(given.strip() or "{}")
        except ValidationError as error:
            return f"Error: bad arguments. {describe_errors(error)}"
        try:
            return function(**dict(checked))
        except ValueError as error:
            return f"Error: {error}"

    description = re.sub(r"\s+", " ", inspect.getdoc(function) or "")
    return Tool(function.__name__, description, schema, call, timeout)


@lru_cache(maxsize=256)
def _arguments_model(*parameters: inspect.Parameter) -> tuple[type[BaseModel], Json]:
    """Builds the type that validates a tool's arguments. Cached, because each review makes its tools again."""
    fields: dict[str, Any] = {
        each.name: (each.annotation, ... if each.default is each.empty else each.default) for each in parameters
    }
    arguments = create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)
    return arguments, compact(arguments, strict=False)


def with_tool_limits(question: Question[T]) -> str:
    """Returns the question's system message, with the limits on its tool calls if it has tools."""
    limits = f"Limits on tools: {MAX_CALLS_PER_ROUND} calls at a time, and {question.max_rounds} rounds."
    return f"{question.system}\n\n{limits}" if question.tools else question.system


class ToolRunner:
    """Runs the tool calls for one question, in parallel and within limits."""

    def __init__(self, agent: str, tools: Sequence[Tool], trace: Trace, max_rounds: int) -> None:
        self.rounds: list[ToolRound] = []
        self._agent = agent
        self._tools = {tool.name: tool for tool in tools}
        self._trace = trace
        self._max_rounds = max_rounds

    @property
    def finished(self) -> bool:
        """Whether the last allowed round has run, or a round only repeated earlier calls."""
        return len(self.rounds) >= self._max_rounds or any(set(each.results) == {_REPEAT} for each in self.rounds)

    def run(self, reply: ModelReply) -> tuple[str, ...]:
        seen = {
            _call_key(call)
            for each in self.rounds
            for call, result in each.observations
            if result != _DROPPED and not result.endswith(_TRIMMED)
        }
        began = time.monotonic()
        started: list[Future[str] | str] = []
        for number, call in enumerate(reply.calls):
            started.append(self._reason_to_skip(call, number, seen) or in_background(partial(self._call, call)))
            if number < MAX_CALLS_PER_ROUND:
                seen.add(_call_key(call))
        results = tuple(self._result(call, each, began) for call, each in zip(reply.calls, started, strict=True))
        self.rounds.append(ToolRound(reply, results))
        return results

    def trim(self, room: int) -> None:
        """Shortens results to fit `room` tokens: old rounds to their first lines, then the newest to what is left."""
        room = min(room, MAX_TOTAL_RESULT_TOKENS)
        for age, each in enumerate(self.rounds, 1 - len(self.rounds)):
            excess = sum(estimate(other.as_text) for other in self.rounds) - room
            if excess <= 0:
                return
            share = 0 if age else (estimate(each.as_text) - excess) // len(each.results)
            results = tuple(clip(result, max(share, _TRIMMED_RESULT_TOKENS), _TRIMMED) for result in each.results)
            self.rounds[age - 1] = replace(each, results=results)

    def _reason_to_skip(self, call: ToolCall, number: int, seen: set[tuple[str, str]]) -> str | None:
        if number >= MAX_CALLS_PER_ROUND:
            return _DROPPED
        if _call_key(call) in seen:
            return _REPEAT
        if call.name not in self._tools:
            return f"Error: there is no such tool. The tools are: {', '.join(self._tools)}."
        return None

    def _call(self, call: ToolCall) -> str:
        with self._trace.span("tool", call.name, agent=self._agent, arguments=mask(call.arguments)) as span:
            try:
                # Mask before clipping: half a secret would not be recognized.
                result = clip(mask(self._tools[call.name].call(call.arguments)), MAX_RESULT_TOKENS, _CUT) or "(empty)"
            except ModelError:
                raise  # if a tool's own model call fails, so does the question
            except Exception as error:  # noqa: BLE001 - one failed look-up should not fail the review
                span.error = type(error).__name__
                log.warning("The tool %s failed with %s", call.name, span.error)
                result = "Error: the tool failed."
            span.data["result"] = result
            return result

    def _result(self, call: ToolCall, started: Future[str] | str, began: float) -> str:
        if isinstance(started, str):
            result = started
        else:
            timeout = self._tools[call.name].timeout
            try:
                return started.result(timeout and max(0, began + timeout - time.monotonic()))
            except TimeoutError:
                result = "Error: the tool took too long. Ask for less."
        data = {"agent": self._agent, "arguments": mask(call.arguments), "result": result}
        with self._trace.span("tool", mask(call.name), **data):
            return result


def _call_key(call: ToolCall) -> tuple[str, str]:
    try:
        return call.name, json.dumps(json.loads(call.arguments), sort_keys=True)
    except (ValueError, RecursionError):
        return call.name, call.arguments
