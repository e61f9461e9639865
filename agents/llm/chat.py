"""The chat completions API, as the many servers that imitate it speak it."""

import re
from collections.abc import Iterable
from typing import Any

from agents.llm.dialect import Dialect, Quirk
from agents.llm.faults import ErrorKind, RequestError, from_answer
from agents.llm.messages import Finish, ModelReply, Request, ToolCall, count, declared
from agents.llm.schema import Json, dumps

PATH = "chat/completions"

_TEMPERATURE = 0.2  # Ollama's default is 1, and Zhipu refuses 0
_REPLAYED = ("content", "reasoning", "reasoning_content", "reasoning_details", "extra_content")
_IN_PIECES = ("content", "refusal", "reasoning", "reasoning_content", "reasoning_details", "arguments")
# Gateways pass on the words of whatever is behind them: `model_length`, `MAX_TOKENS`, `SAFETY`.
_CUT_OFF = re.compile(r"length|max_\w*tokens|token_limit")
_REFUSED = re.compile(r"filter|sensitive|refus|safety|recitation|prohibited|block|guardrail")
_FAILURES = {
    "model_context_window_exceeded": ErrorKind.OVERFLOW,
    "error": ErrorKind.GARBLED,
    "abort": ErrorKind.GARBLED,
    "network_error": ErrorKind.GARBLED,
    "insufficient_system_resource": ErrorKind.GARBLED,
}


def body(request: Request, model: str, dialect: Dialect) -> Json:
    tools = () if dialect.has(Quirk.NO_TOOLS) else request.tools
    sent: Json = {"model": model, "messages": _messages(request, model, dialect, tools=bool(tools))}
    # Never tools and a format together: some servers refuse the pair, and on others the format's grammar
    # silently rules out every tool call.
    if tools:
        sent["tools"] = [{"type": "function", "function": declared(tool)} for tool in tools]
    elif not dialect.has(Quirk.NO_SCHEMA):
        schema = {"name": "answer", "strict": True, "schema": request.schema}
        sent["response_format"] = {"type": "json_schema", "json_schema": schema}
    elif not dialect.has(Quirk.NO_JSON_MODE):
        sent["response_format"] = {"type": "json_object"}
    if not dialect.has(Quirk.NO_TEMPERATURE):
        sent["temperature"] = _TEMPERATURE
    if not dialect.has(Quirk.NO_LIMIT):
        # The older name first: servers that dislike it say so, while the newer one is often just ignored.
        limit = "max_completion_tokens" if dialect.has(Quirk.NO_MAX_TOKENS) else "max_tokens"
        sent[limit] = dialect.answer_tokens(request)
    if dialect.has(Quirk.NO_THINKING):
        sent["enable_thinking"] = False
    if dialect.streams:
        sent["stream"] = True
        if not dialect.has(Quirk.NO_STREAM_USAGE):
            sent["stream_options"] = {"include_usage": True}
    return sent


def _messages(request: Request, model: str, dialect: Dialect, *, tools: bool) -> list[Json]:
    system = dialect.instructions(request)
    user, rounds = request.turns(model, "chat", tools=tools)
    messages: list[Json] = [{"role": "system", "content": system}, {"role": "user", "content": user}]
    if dialect.has(Quirk.NO_SYSTEM_ROLE):
        messages = [{"role": "user", "content": f"{system}\n\n{user}"}]
    for each in rounds:
        messages += each.reply.replay
        messages += ({"role": "tool", "tool_call_id": call.id, "content": told} for call, told in each.observations)
    return messages


def reply(answer: Json, model: str) -> ModelReply:
    if answer.get("error") or not answer.get("choices"):
        raise from_answer(200, answer, {})
    choice = answer["choices"][0]
    if choice.get("error"):
        raise from_answer(200, choice, {})
    message, reason = choice["message"], (choice.get("finish_reason") or "").lower()
    if reason in _FAILURES:
        raise RequestError(_FAILURES[reason], f"finish_reason: {reason}")
    calls = [_whole(call, number) for number, call in enumerate(message.get("tool_calls") or ())]
    kept = {name: message[name] for name in _REPLAYED if message.get(name) is not None}
    usage = answer.get("usage") or {}
    return ModelReply(
        model=model,
        api="chat",
        content=_text(message.get("content")),
        calls=tuple(ToolCall(id=call["id"], **call["function"]) for call in calls),
        finish="refused" if message.get("refusal") else _finish(reason),
        replay=({"role": "assistant", **kept, "tool_calls": calls},) if calls else (),
        input_tokens=_input_tokens(usage),
        output_tokens=count(usage.get("completion_tokens")),
    )


def _finish(reason: str) -> Finish:
    return "refused" if _REFUSED.search(reason) else "length" if _CUT_OFF.search(reason) else "stop"


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content or ""


def _whole(call: Json, number: int) -> Json:
    """Some servers leave out the id, or give the arguments as an object."""
    arguments = call["function"].get("arguments") or "{}"
    function = {
        "name": call["function"].get("name") or "",
        "arguments": arguments if isinstance(arguments, str) else dumps(arguments),
    }
    extra = {name: value for name, value in call.items() if name != "index" and value is not None}
    return extra | {"id": call.get("id") or f"call_{number}", "type": "function", "function": function}


def _input_tokens(usage: Json) -> int | None:
    """With the cached ones, which most servers count in and some count apart."""
    counted = count(usage.get("prompt_tokens")) or 0
    cached = count((usage.get("prompt_tokens_details") or {}).get("cached_tokens")) or 0
    return (counted + cached if cached > counted else counted) or None


def assemble(events: Iterable[Json]) -> Json:
    """A stream's chunks as the one answer that they stand for."""
    message: Json = {}
    calls: list[Json] = []
    by_index: dict[int | None, Json] = {}
    usage = reason = None
    for event in events:
        usage = event.get("usage") or usage
        choice = (event.get("choices") or [{}])[0]
        if event.get("error") or choice.get("error"):
            return {"error": event.get("error") or choice["error"]}
        reason = choice.get("finish_reason") or reason
        delta = dict(choice.get("delta") or {})
        for piece in delta.pop("tool_calls", None) or ():
            call = by_index.get(piece.get("index"))
            if call is None or piece.get("id") not in (None, "", call.get("id")):  # Gemini's calls share an index
                calls.append(call := {})
                by_index[piece.get("index")] = call
            _extend(call, piece)
        _extend(message, delta)
    if not reason:
        raise RequestError(ErrorKind.GARBLED, "the stream ended early")
    return {"choices": [{"message": message | {"tool_calls": calls}, "finish_reason": reason}], "usage": usage}


def _extend(whole: Json, piece: Json) -> None:
    for name, value in piece.items():
        if isinstance(value, dict):
            _extend(whole.setdefault(name, {}), value)
        elif not whole.get(name) and value is not None:
            whole[name] = value
        elif value and name in _IN_PIECES:
            whole[name] += value
