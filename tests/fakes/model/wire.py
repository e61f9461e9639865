"""What the fake model says, in each API's form."""

import json
import re
import zlib

from tests.fakes.model.script import Http


def completion(call, says, dialect, counted):
    turn = len(call.messages)
    calls = [
        {"id": f"call_{turn}_{n}", "type": "function", "function": {"name": name, "arguments": arguments}}
        | dialect.on_tool_call
        for n, (name, arguments) in enumerate(says.calls)
    ]
    message = {"role": "assistant", "content": says.content, "refusal": says.refusal} | dialect.on_message
    usage = None if counted is None else {"prompt_tokens": counted, "completion_tokens": written(says)}
    if not call.body.get("stream"):
        choice = {"index": 0, "message": message | {"tool_calls": calls or None}, "finish_reason": says.finish}
        return Http(200, {"object": "chat.completion", "model": call.model, "choices": [choice], "usage": usage})
    deltas = [message | {"content": ""}, *({"content": piece} for piece in pieces(says.content or ""))]
    for index, each in enumerate(calls):
        deltas.append({"tool_calls": [each | {"index": index, "function": each["function"] | {"arguments": ""}}]})
        for piece in pieces(each["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    chunks = [{"choices": [{"delta": delta, "finish_reason": None}]} for delta in deltas]
    chunks.append({"choices": [{"delta": {}, "finish_reason": says.finish}]})
    if call.body.get("stream_options", {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    return stream(*chunks)


def response(call, says, counted):
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": []}
    if "reasoning.encrypted_content" in call.body.get("include", ()):
        reasoning["encrypted_content"] = "c2VhbGVk"
    output = [reasoning]
    for n, (name, arguments) in enumerate(says.calls):
        call_id = f"call_{len(call.messages)}_{n}"
        output.append({"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments})
    if not says.calls:
        said = {"type": "output_text", "text": says.content or "", "annotations": []}
        part = {"type": "refusal", "refusal": says.refusal} if says.refusal else said
        output.append({"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]})
    reason = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(says.finish)
    whole = {
        "object": "response",
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "error": None,
        "output": output,
        "usage": {"input_tokens": counted, "output_tokens": written(says)},
    }
    if call.body.get("stream"):
        return stream({"type": "response.created"}, {"type": f"response.{whole['status']}", "response": whole})
    return Http(200, whole)


def embeddings(texts):
    """Hashed bags of words: texts that share words are near."""
    rows = []
    for index, text in enumerate(texts):
        vector = [0.0] * 64
        for word in re.findall(r"\w+", text.lower()):
            vector[zlib.crc32(word.encode()) % 64] += 1
        rows.append({"index": index, "embedding": vector})
    return Http(200, {"data": rows, "usage": {"prompt_tokens": sum(map(len, texts)) // 4}})


def stream(*events):
    lines = [": waiting", *(f"data: {json.dumps(event, ensure_ascii=False)}" for event in events), "data: [DONE]"]
    return Http(200, "\n\n".join(lines) + "\n\n", {"Content-Type": "text/event-stream"})


def pieces(text):
    return [text[start : start + 7] for start in range(0, len(text), 7)]


def written(says):
    """Any text is at least one token, as on a real server."""
    content = max(len(says.content) // 4, 1) if says.content else 0
    return content + 10 * len(says.calls) + says.thinking


def filled(schema, value):
    """`value` with the emptiest valid value in each field that it lacks, as constrained decoding would force."""
    if "anyOf" in schema:
        nullable = any(option.get("type") == "null" for option in schema["anyOf"])
        return None if value is None and nullable else filled(schema["anyOf"][0], value)
    if "properties" in schema and isinstance(value, dict | None):
        return {name: filled(part, (value or {}).get(name)) for name, part in schema["properties"].items()}
    if "items" in schema and isinstance(value, list | None):
        return [filled(schema["items"], item) for item in value or ()]
    empty = {"string": "", "boolean": False, "integer": 0, "number": 0}.get(schema.get("type"))
    return schema.get("enum", [empty])[0] if value is None else value
