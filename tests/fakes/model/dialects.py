"""What each kind of server refuses, and how it says so. Modelled on documentation and reports, not on recordings."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tests.fakes.model.script import Http, failure


def is_strict(schema):
    fields = schema.get("properties")
    if schema.get("type") == "object" and (
        schema.get("additionalProperties") is not False or sorted(schema.get("required", ())) != sorted(fields or ())
    ):
        return False
    parts = [*(fields or {}).values(), *schema.get("anyOf", ()), *filter(None, [schema.get("items")])]
    return not schema.keys() & {"allOf", "not", "default"} and all(map(is_strict, parts))


def turns(call):
    return [message for message in call.messages if message.get("tool_calls")]


def common(call):
    if call.schema and not is_strict(call.schema):
        return failure(400, "Invalid schema for response_format: it is not strict", param="response_format")
    if call.format.get("type") == "json_object" and "json" not in call.prompt.lower():
        return failure(400, "The messages must contain the word 'json'", param="messages")
    asked = [each["id"] for turn in turns(call) for each in turn["tool_calls"]]
    asked += [item["call_id"] for item in call.messages if item.get("type") == "function_call"]
    told = [item["tool_call_id"] for item in call.messages if "tool_call_id" in item]
    told += [item["call_id"] for item in call.messages if "output" in item]
    if asked != told:
        return failure(400, "Each call needs exactly one result", param="messages")
    return None


def openai(call):
    if "max_tokens" in call.body:
        message = "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens'."
        return failure(400, message, "unsupported_parameter", param="max_tokens")
    if call.body.get("temperature", 1) != 1:
        return failure(400, "Unsupported value: only the default (1) is supported.", param="temperature")
    if call.tools and "messages" in call.body and call.body.get("reasoning_effort") != "none":
        message = "Function tools with reasoning_effort are not supported in /v1/chat/completions. Use /v1/responses."
        return failure(400, message, param="reasoning_effort")
    if "input" in call.body and call.results and not any(item.get("encrypted_content") for item in call.messages):
        return failure(400, "An item was provided without its required 'reasoning' item.", param="input")
    return None


def azure(call):
    if "/deployments/" in call.path and "api-version" not in call.query:
        return failure(404, "Resource not found", "404")
    if "/deployments/" in call.path and "api-key" not in call.headers:
        return failure(401, "Access denied due to invalid subscription key", "401")
    return openai(call)


def ollama(call):
    return failure(400, f"library/{call.model} does not support tools") if call.tools else None


def vllm(call):
    message = '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'
    return Http(400, {"object": "error", "message": message, "code": 400}) if call.tools else None


def llama_cpp(call):
    return failure(500, "tools param requires --jinja flag", 500) if call.tools else None


def dashscope(call):
    if not call.body.get("stream") and call.body.get("enable_thinking") is not False:
        return failure(400, "parameter.enable_thinking must be set to false for non-streaming calls")
    if call.schema:
        return failure(400, "'response_format.type' must be one of: text, json_object", "invalid_parameter_error")
    if call.body.get("max_tokens", 0) > 8192:
        return failure(400, "Range of max_tokens should be [1, 8192]", "invalid_parameter_error")
    return None


def zhipu(call):
    if call.schema or not 0 < call.body.get("temperature", 0.5) < 1:
        return failure(400, "API 调用参数有误。", "1210")
    return None


def deepseek(call):
    if call.schema:
        return failure(400, "This response_format type is unavailable now")
    if any("reasoning_content" not in turn for turn in turns(call)):
        return failure(400, "Missing `reasoning_content` field in the assistant message")
    return None


def openrouter(call):
    lost = any("reasoning_details" not in turn for turn in turns(call))
    return failure(200, "Provider returned error", 400) if lost else None


def anthropic(call):
    if turns(call) and not call.tools:
        return failure(400, "Requests with tool_use blocks must define `tools`")
    return None


def gemini(call):
    known = {"model", "messages", "tools", "response_format", "temperature", "max_tokens", "stream"}
    if unknown := sorted(call.body.keys() - known):
        return in_array(f'Invalid JSON payload received. Unknown name "{unknown[0]}": Cannot find field.')
    if call.tools and call.format:
        return in_array("Function calling with a response mime type: 'application/json' is unsupported")
    if any("extra_content" not in each for turn in turns(call) for each in turn["tool_calls"]):
        return in_array("Function call is missing a thought_signature")
    return None


def in_array(message):
    return Http(400, [{"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}])


def too_long(message, code=None):
    return lambda window, tokens: failure(400, message.format(window=window, tokens=tokens), code)


@dataclass(frozen=True)
class Dialect:
    refuse: Callable = lambda call: None
    overflow: Callable | None = None
    """The answer to a prompt that is too long. Without one, the prompt is silently cut."""
    reserves_answer: bool = False
    """Whether the limit on the answer counts toward the window."""
    obeys_format: bool = True
    has_responses: bool = False
    wrapping: str = "%s"
    on_message: dict = field(default_factory=dict)
    on_tool_call: dict = field(default_factory=dict)


MAXIMUM = too_long("This model's maximum context length is {window} tokens. However, you requested {tokens} tokens.")
EXCEEDED = too_long("Your input exceeds the context window of this model.", "context_length_exceeded")

DIALECTS = {
    "plain": Dialect(),
    "openai": Dialect(openai, EXCEEDED, has_responses=True),
    "azure": Dialect(azure, EXCEEDED),
    "ollama": Dialect(ollama, on_message={"reasoning": "Hm."}),
    "vllm": Dialect(vllm, MAXIMUM, reserves_answer=True, wrapping='Is it {"score": 10}? No.</think>\n%s'),
    "llama.cpp": Dialect(
        llama_cpp,
        lambda window, tokens: Http(400, {"error": {"type": "exceed_context_size_error", "n_ctx": window}}),
    ),
    "dashscope": Dialect(dashscope, too_long("Range of input length should be [1, {window}]")),
    "zhipu": Dialect(
        zhipu,
        lambda *_: Http(200, {"choices": [{"message": {}, "finish_reason": "model_context_window_exceeded"}]}),
    ),
    "deepseek": Dialect(deepseek, MAXIMUM, reserves_answer=True, on_message={"reasoning_content": "Hm."}),
    "openrouter": Dialect(openrouter, MAXIMUM, obeys_format=False, on_message={"reasoning_details": [{"data": "x"}]}),
    "anthropic": Dialect(
        anthropic,
        too_long("prompt is too long: {tokens} tokens > {window} maximum"),
        obeys_format=False,
        wrapping="Here is my review.\n```json\n%s\n```",
    ),
    "gemini": Dialect(
        gemini,
        lambda window, tokens: in_array(
            f"The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window})."
        ),
        on_tool_call={"extra_content": {"google": {"thought_signature": "c2ln"}}},
    ),
}
