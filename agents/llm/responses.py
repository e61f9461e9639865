"""OpenAI's Responses API: the only one on which its newer models both reason and call tools."""

from collections.abc import Iterable

from agents.llm.dialect import Dialect, Quirk
from agents.llm.faults import ErrorKind, RequestError, from_answer
from agents.llm.messages import Finish, ModelReply, Request, ToolCall, count, declared
from agents.llm.schema import Json

PATH = "responses"


def body(request: Request, model: str, dialect: Dialect) -> Json:
    tools = () if dialect.has(Quirk.NO_TOOLS) else request.tools
    user, rounds = request.turns(model, "responses", tools=bool(tools))
    items: list[Json] = [
        {"role": "system", "content": dialect.instructions(request)},
        {"role": "user", "content": user},
    ]
    for each in rounds:
        items += each.reply.replay
        items += ({"type": "function_call_output", "call_id": c.id, "output": told} for c, told in each.observations)
    sent: Json = {"model": model, "input": items, "store": False}
    if tools:
        sent["tools"] = [{"type": "function", "strict": False} | declared(tool) for tool in tools]
        if not dialect.has(Quirk.NO_ENCRYPTED_REASONING):  # nothing is stored, so the reasoning travels with us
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


def reply(answer: Json, model: str) -> ModelReply:
    if answer.get("error") or answer.get("status") not in ("completed", "incomplete"):
        raise from_answer(200, {"error": answer.get("error") or {"status": answer.get("status")}}, {})
    output = answer["output"]
    messages = (item for item in output if item["type"] == "message" and item.get("phase") != "commentary")
    parts = [part for message in messages for part in message["content"]]
    calls = [item for item in output if item["type"] == "function_call"]
    usage = answer.get("usage") or {}
    return ModelReply(
        model=model,
        api="responses",
        content="".join(part["text"] for part in parts if part["type"] == "output_text"),
        calls=tuple(ToolCall(id=call["call_id"], name=call["name"], arguments=call["arguments"]) for call in calls),
        finish=_finish(answer, parts),
        replay=tuple(output) if calls else (),
        input_tokens=count(usage.get("input_tokens")),
        output_tokens=count(usage.get("output_tokens")),
    )


def _finish(answer: Json, parts: list[Json]) -> Finish:
    reason = (answer.get("incomplete_details") or {}).get("reason")
    if reason == "content_filter" or any(part["type"] == "refusal" for part in parts):
        return "refused"
    return "length" if answer["status"] == "incomplete" else "stop"


def assemble(events: Iterable[Json]) -> Json:
    """A stream's last event holds the whole response."""
    for event in events:
        if event.get("type") == "error":
            return {"error": event.get("error") or event}
        if event.get("type") in ("response.completed", "response.incomplete", "response.failed"):
            return dict(event["response"])
    raise RequestError(ErrorKind.GARBLED, "the stream ended early")
