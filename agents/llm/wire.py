"""Writes requests and reads replies in the chat completions API and the Responses API, as a `Dialect` asks."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from agents.llm.dialect import Dialect, Quirk
from agents.llm.errors import MALFORMED_CALL, ErrorKind, RequestError, classify
from agents.llm.messages import (
    ApiName,
    Finish,
    ModelReply,
    Request,
    TokenCounts,
    ToolCall,
    token_count,
    tool_declaration,
)
from agents.llm.schema import Json, dumps


def openai_fields(request: Request, dialect: Dialect, safety_identifier: str) -> Json:
    """Returns the fields that only OpenAI's servers are known to understand. Others may refuse an unknown field.

    With an identifier, a policy refusal counts against one person and not the whole organisation. Writing a prompt to
    the cache costs a quarter more, and only a tool loop's next turn reads it, so nothing is cached until a loop begins.
    """
    fields: Json = {}
    if dialect.api == "responses" or dialect.has(Quirk.OPENAI_FIELDS):
        if not dialect.has(Quirk.NO_SAFETY_IDENTIFIER):
            fields["safety_identifier"] = safety_identifier
        if not dialect.has(Quirk.NO_CACHE_OPTIONS) and not (request.tools and request.rounds):
            fields["prompt_cache_options"] = {"mode": "explicit"}
    return fields


def token_counts(answer: Json) -> TokenCounts:
    """Reads the usage in either API's form.

    Some servers count cached tokens apart from the input, and Gemini counts thinking only in the total.
    """
    usage = answer.get("usage") or {}
    read, written = ("prompt", "completion") if "prompt_tokens" in usage else ("input", "output")
    input_tokens = token_count(usage.get(f"{read}_tokens")) or 0
    cached = token_count((usage.get(f"{read}_tokens_details") or {}).get("cached_tokens")) or 0
    input_tokens += cached if cached > input_tokens else 0
    output_tokens, total = token_count(usage.get(f"{written}_tokens")), token_count(usage.get("total_tokens"))
    if total and input_tokens:
        output_tokens = max(output_tokens or 0, total - input_tokens)
    return TokenCounts(input_tokens=input_tokens or None, cached_input_tokens=cached, output_tokens=output_tokens)


# The chat completions API, with the variations of the servers that imitate it.

_TEMPERATURE = 0.2  # Ollama's default is 1, and Zhipu refuses 0
_REPLAYED = ("content", "reasoning", "reasoning_content", "reasoning_details", "extra_content")
_STREAMED_IN_PIECES = ("content", "refusal", "reasoning", "reasoning_content", "reasoning_details", "arguments")
# Gateways pass on the finish reason of the server behind them: `model_length`, `MAX_TOKENS`, `SAFETY`.
_CUT_OFF = re.compile(r"length|max_\w*tokens|token_limit")
_REFUSED = re.compile(r"filter|sensitive|refus|safety|recitation|prohibited|block|guardrail")
_FAILURES = {
    "model_context_window_exceeded": ErrorKind.OVERFLOW,
    "error": ErrorKind.GARBLED,
    "abort": ErrorKind.GARBLED,
    "network_error": ErrorKind.GARBLED,
    "insufficient_system_resource": ErrorKind.GARBLED,
}


def _chat_body(request: Request, model: str, dialect: Dialect) -> Json:
    tools = () if dialect.has(Quirk.NO_TOOLS) else request.tools
    sent: Json = {"model": model, "messages": _chat_messages(request, model, dialect, tools=bool(tools))}
    # Never tools and a format together: some servers refuse the pair, and on others the format's grammar
    # silently rules out every tool call.
    if tools:
        sent["tools"] = [{"type": "function", "function": tool_declaration(tool)} for tool in tools]
    elif not dialect.has(Quirk.NO_SCHEMA):
        schema = {"name": "answer", "strict": True, "schema": request.schema}
        sent["response_format"] = {"type": "json_schema", "json_schema": schema}
    elif not dialect.has(Quirk.NO_JSON_MODE):
        sent["response_format"] = {"type": "json_object"}
    if not dialect.has(Quirk.NO_TEMPERATURE):
        sent["temperature"] = _TEMPERATURE
    if not dialect.has(Quirk.NO_LIMIT):
        # Try the older name first. Servers refuse it with an error, but often ignore the newer one silently.
        limit = "max_completion_tokens" if dialect.has(Quirk.NO_MAX_TOKENS) else "max_tokens"
        sent[limit] = dialect.answer_tokens(request)
    if dialect.has(Quirk.NO_THINKING):
        sent["enable_thinking"] = False
    if dialect.streams:
        sent["stream"] = True
        if not dialect.has(Quirk.NO_STREAM_USAGE):
            sent["stream_options"] = {"include_usage": True}
    return sent


def _chat_messages(request: Request, model: str, dialect: Dialect, *, tools: bool) -> list[Json]:
    system = dialect.instructions(request)
    user, rounds = request.turns(model, "chat", tools=tools)
    messages: list[Json] = [{"role": "system", "content": system}, {"role": "user", "content": user}]
    if dialect.has(Quirk.NO_SYSTEM_ROLE):
        messages = [{"role": "user", "content": f"{system}\n\n{user}"}]
    for each in rounds:
        messages += each.reply.replay
        messages += ({"role": "tool", "tool_call_id": call.id, "content": result} for call, result in each.observations)
    return messages


def _chat_reply(answer: Json, model: str) -> ModelReply:
    if answer.get("error") or not answer.get("choices"):
        raise classify(200, answer, {})
    choice = answer["choices"][0]
    if choice.get("error"):
        raise classify(200, choice, {})
    reason = (choice.get("finish_reason") or "").lower()
    if reason in _FAILURES or re.search(MALFORMED_CALL, reason):
        raise RequestError(_FAILURES.get(reason, ErrorKind.GARBLED), f"finish_reason: {reason}")
    message = choice["message"]
    calls = [_normalize_call(call, number) for number, call in enumerate(message.get("tool_calls") or ())]
    kept = {name: message[name] for name in _REPLAYED if message.get(name) is not None}
    return ModelReply(
        model=model,
        api="chat",
        content=_text(message.get("content")),
        calls=tuple(ToolCall(id=call["id"], **call["function"]) for call in calls),
        finish="refused" if message.get("refusal") else _chat_finish(reason),
        replay=({"role": "assistant", **kept, "tool_calls": calls},) if calls else (),
        **token_counts(answer).model_dump(),
    )


def _chat_finish(reason: str) -> Finish:
    return "refused" if _REFUSED.search(reason) else "length" if _CUT_OFF.search(reason) else "stop"


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content or ""


def _normalize_call(call: Json, number: int) -> Json:
    """Fills in a tool call. Some servers leave out the id, or give the arguments as an object."""
    arguments = call["function"].get("arguments") or "{}"
    function = {
        "name": call["function"].get("name") or "",
        "arguments": arguments if isinstance(arguments, str) else dumps(arguments),
    }
    extra = {name: value for name, value in call.items() if name != "index" and value is not None}
    return extra | {"id": call.get("id") or f"call_{number}", "type": "function", "function": function}


def _join_chat_stream(events: Iterable[Json]) -> Json:
    """Joins a stream's chunks into the response that a request without streaming would get."""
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
            _merge_chunk(call, piece)
        _merge_chunk(message, delta)
    if not reason:
        raise RequestError(ErrorKind.GARBLED, "the stream ended early")
    return {"choices": [{"message": message | {"tool_calls": calls}, "finish_reason": reason}], "usage": usage}


def _merge_chunk(whole: Json, piece: Json) -> None:
    for name, value in piece.items():
        if isinstance(value, dict):
            _merge_chunk(whole.setdefault(name, {}), value)
        elif not whole.get(name) and value is not None:
            whole[name] = value
        elif value and name in _STREAMED_IN_PIECES:
            whole[name] += value


# OpenAI's Responses API: the only one on which its newer models both reason and call tools.


def _responses_body(request: Request, model: str, dialect: Dialect) -> Json:
    tools = () if dialect.has(Quirk.NO_TOOLS) else request.tools
    user, rounds = request.turns(model, "responses", tools=bool(tools))
    items: list[Json] = [
        {"role": "system", "content": dialect.instructions(request)},
        {"role": "user", "content": user},
    ]
    for each in rounds:
        items += each.reply.replay
        items += (
            {"type": "function_call_output", "call_id": c.id, "output": result} for c, result in each.observations
        )
    sent: Json = {"model": model, "input": items, "store": False}
    if tools:
        sent["tools"] = [{"type": "function", "strict": False} | tool_declaration(tool) for tool in tools]
        if not dialect.has(Quirk.NO_ENCRYPTED_REASONING):  # the server stores nothing, so we send it back
            sent["include"] = ["reasoning.encrypted_content"]
    if not dialect.has(Quirk.NO_SCHEMA):
        sent["text"] = {"format": {"type": "json_schema", "name": "answer", "strict": True, "schema": request.schema}}
    elif not dialect.has(Quirk.NO_JSON_MODE):
        sent["text"] = {"format": {"type": "json_object"}}
    if not dialect.has(Quirk.NO_LIMIT):
        sent["max_output_tokens"] = dialect.answer_tokens(request)
    if dialect.streams:
        sent["stream"] = True
    return sent


def _responses_reply(answer: Json, model: str) -> ModelReply:
    if answer.get("error") or answer.get("status") not in ("completed", "incomplete"):
        raise classify(200, {"error": answer.get("error") or {"status": answer.get("status")}}, {})
    output = answer["output"]
    messages = (item for item in output if item["type"] == "message" and item.get("phase") != "commentary")
    parts = [part for message in messages for part in message["content"]]
    calls = [item for item in output if item["type"] == "function_call"]
    return ModelReply(
        model=model,
        api="responses",
        content="".join(part["text"] for part in parts if part["type"] == "output_text"),
        calls=tuple(ToolCall(id=call["call_id"], name=call["name"], arguments=call["arguments"]) for call in calls),
        finish=_responses_finish(answer, parts),
        replay=tuple(output) if calls else (),
        **token_counts(answer).model_dump(),
    )


def _responses_finish(answer: Json, parts: list[Json]) -> Finish:
    reason = (answer.get("incomplete_details") or {}).get("reason")
    if reason == "content_filter" or any(part["type"] == "refusal" for part in parts):
        return "refused"
    return "length" if answer["status"] == "incomplete" else "stop"


def _join_responses_stream(events: Iterable[Json]) -> Json:
    """Returns the whole response, which is in the stream's last event."""
    for event in events:
        if event.get("type") == "error":
            return {"error": event.get("error") or event}
        if event.get("type") in ("response.completed", "response.incomplete", "response.failed"):
            return dict(event["response"])
    raise RequestError(ErrorKind.GARBLED, "the stream ended early")


@dataclass(frozen=True)
class WireFormat:
    """How to write requests and read replies for one API."""

    path: str
    body: Callable[[Request, str, Dialect], Json]
    reply: Callable[[Json, str], ModelReply]
    join_stream: Callable[[Iterable[Json]], Json]


WIRE_FORMATS: dict[ApiName, WireFormat] = {
    "chat": WireFormat("chat/completions", _chat_body, _chat_reply, _join_chat_stream),
    "responses": WireFormat("responses", _responses_body, _responses_reply, _join_responses_stream),
}
