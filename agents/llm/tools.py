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

from agents.llm.deadline import start
from agents.llm.messages import ModelReply, ToolCall, ToolRound
from agents.llm.model import TOOL_SECONDS, ModelError, Tool
from agents.llm.schema import Json, compact, describe_errors
from agents.llm.tokens import clip, estimate
from agents.secrets import mask
from agents.workflow.trace import Trace


def tool(function: Callable[..., str], *, timeout: float = TOOL_SECONDS) -> Tool:
    """The name, the parameters and the docstring are what the model sees.

    `Annotated[int, Field(description=...)]` describes one parameter. A `ValueError` is told to the model.
    """
    hints = get_type_hints(function, include_extras=True)
    parameters = inspect.signature(function).parameters.values()
    arguments, schema = _arguments(*(each.replace(annotation=hints[each.name]) for each in parameters))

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
def _arguments(*parameters: inspect.Parameter) -> tuple[type[BaseModel], Json]:
    """Every review has tools of its own, and building a type takes milliseconds."""
    fields: dict[str, Any] = {
        each.name: (each.annotation, ... if each.default is each.empty else each.default) for each in parameters
    }
    arguments = create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)
    return arguments, compact(arguments, strict=False)


log = logging.getLogger(__name__)

MAX_ROUNDS = 6
MAX_CALLS = 8
"""In one round."""
RESULT_TOKENS = 4_000
ALL_RESULTS_TOKENS = 16_000

_STUB_TOKENS = 60
_CUT = "\n[Cut short. Ask for less to see the rest.]"
_TRIMMED = "\n[Trimmed to save room.]"
_REPEAT = "You already made this call, and its result is above. Use it, or give your answer."


class Rounds:
    def __init__(self, agent: str, tools: Sequence[Tool], trace: Trace) -> None:
        self.done: list[ToolRound] = []
        self._agent = agent
        self._tools = {tool.name: tool for tool in tools}
        self._trace = trace

    @property
    def over(self) -> bool:
        """After the last round, or one that asked for nothing new."""
        return len(self.done) >= MAX_ROUNDS or any(set(each.results) == {_REPEAT} for each in self.done)

    def run(self, reply: ModelReply) -> tuple[str, ...]:
        seen = {
            _identity(call) for each in self.done for call, told in each.observations if not told.endswith(_TRIMMED)
        }
        began = time.monotonic()
        started: list[Future[str] | str] = []
        for number, call in enumerate(reply.calls):
            started.append(self._objection(call, number, seen) or start(partial(self._call, call)))
            if number < MAX_CALLS:
                seen.add(_identity(call))
        results = tuple(self._result(call, each, began) for call, each in zip(reply.calls, started, strict=True))
        self.done.append(ToolRound(reply, results))
        return results

    def trim(self, room: int) -> None:
        """Old results shrink to their first lines, oldest first. The newest share what room is left."""
        room = min(room, ALL_RESULTS_TOKENS)
        for age, each in enumerate(self.done, 1 - len(self.done)):
            excess = sum(estimate(other.told) for other in self.done) - room
            if excess <= 0:
                return
            share = 0 if age else (estimate(each.told) - excess) // len(each.results)
            results = tuple(clip(told, max(share, _STUB_TOKENS), _TRIMMED) for told in each.results)
            self.done[age - 1] = replace(each, results=results)

    def _objection(self, call: ToolCall, number: int, seen: set[tuple[str, str]]) -> str | None:
        if number >= MAX_CALLS:
            return f"Error: at most {MAX_CALLS} calls at a time."
        if _identity(call) in seen:
            return _REPEAT
        if call.name not in self._tools:
            return f"Error: there is no such tool. The tools are: {', '.join(self._tools)}."
        return None

    def _call(self, call: ToolCall) -> str:
        with self._trace.span("tool", call.name, agent=self._agent, arguments=mask(call.arguments)) as span:
            try:
                # Masked before it is cut, since half a secret no longer looks like one.
                result = clip(mask(self._tools[call.name].call(call.arguments)), RESULT_TOKENS, _CUT) or "(empty)"
            except ModelError:
                raise  # a tool that asks a model and lets it fail means the question to fail
            except Exception as error:  # noqa: BLE001 - a review can do without one look-up
                span.error = type(error).__name__
                log.warning("The tool %s failed with %s", call.name, span.error)
                result = "Error: the tool failed."
            span.data["result"] = result
            return result

    def _result(self, call: ToolCall, started: Future[str] | str, began: float) -> str:
        if isinstance(started, str):
            told = started
        else:
            try:
                return started.result(max(0, began + self._tools[call.name].timeout - time.monotonic()))
            except TimeoutError:
                told = "Error: the tool took too long. Ask for less."
        data = {"agent": self._agent, "arguments": mask(call.arguments), "result": told}
        with self._trace.span("tool", mask(call.name), **data):
            return told


def _identity(call: ToolCall) -> tuple[str, str]:
    try:
        return call.name, json.dumps(json.loads(call.arguments), sort_keys=True)
    except (ValueError, RecursionError):
        return call.name, call.arguments
