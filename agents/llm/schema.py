"""Structured answers: the JSON schema that a model is given, and the parsing of what it writes back."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, ValidationError

from agents.llm.model import T

Json = dict[str, Any]

# Bounds, patterns and formats are left out, because some servers refuse each of them. Validation still checks them.
_KEPT_KEYWORDS = ("type", "enum", "description")


@lru_cache(maxsize=256)
def strict_schema(answer: type[BaseModel]) -> Json:
    """Returns the schema for OpenAI's strict mode: every field is required, and no others are allowed."""
    return compact(answer, strict=True)


def compact(model: type[BaseModel], *, strict: bool) -> Json:
    """Returns a short schema to send with every call: references inlined, and no titles, defaults or docstrings."""
    root = model.model_json_schema()

    def plain(node: Json) -> Json:
        if "$ref" in node:
            target = root["$defs"][node["$ref"].rpartition("/")[2]]
            return plain(_without_description(target) | {key: node[key] for key in node.keys() - {"$ref"}})
        kept = {key: node[key] for key in _KEPT_KEYWORDS if key in node}
        if "const" in node:
            kept["enum"] = [node["const"]]
        if options := node.get("anyOf") or node.get("oneOf"):
            kept["anyOf"] = [plain(option) for option in options]
        if "items" in node:
            kept["items"] = plain(node["items"])
        if "properties" in node:
            kept["properties"] = {name: plain(field) for name, field in node["properties"].items()}
            kept["required"] = list(node["properties"]) if strict else node.get("required", [])
            if strict:
                kept["additionalProperties"] = False
        return kept

    return plain(_without_description(root))


def outline(schema: Json) -> str:
    """Writes only the shape of a schema, in a third of the tokens: `{"score":number,"tags":[string]}`."""
    if "anyOf" in schema:
        return "|".join(map(outline, schema["anyOf"]))
    if "enum" in schema:
        return "|".join(map(json.dumps, schema["enum"]))
    if "items" in schema:
        return f"[{outline(schema['items'])}]"
    if "properties" in schema:
        return "{" + ",".join(f'"{name}":{outline(field)}' for name, field in schema["properties"].items()) + "}"
    return str(schema.get("type", "any"))


def dumps(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def encode(value: object) -> bytes:
    """Encodes as JSON. A lone surrogate, which no server or database accepts, becomes a question mark."""
    return dumps(value).encode(errors="replace")


def _without_description(node: Json) -> Json:
    return {key: value for key, value in node.items() if key != "description"}


_OBJECT_OR_THINKING_TAG = re.compile(
    r'\{\s*"(?P<key>[^"\n]*)"|[<\[](?P<closing>/?)(?:think(?:ing)?|thought|reasoning|THINK)[>\]]'
)
# Models leave line breaks unescaped in strings. NaN becomes null, which a number's field then refuses.
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda name: None)


class InvalidAnswer(Exception):
    """An answer that cannot be used. The message tells the model what to fix."""


@dataclass(frozen=True)
class _InvalidJson:
    first_key: str
    problem: str


def parse_answer(content: str, answer: type[T]) -> T:
    """Finds and validates the one JSON answer in a reply, ignoring code fences, prose and thinking.

    Anything ambiguous raises `InvalidAnswer`, because a wrong guess could look like a clean review.
    """
    fields = {field.alias or name for name, field in answer.model_fields.items()}
    candidates: list[Json] = []
    for found in _objects(content):
        if isinstance(found, _InvalidJson):
            if found.first_key in fields:
                raise InvalidAnswer(f"It is not valid JSON: {found.problem}.")
        elif fields & found.keys() and found not in candidates:
            candidates.append(found)
    if not candidates:
        raise InvalidAnswer("It holds no JSON object of the shape asked for.")
    if len(candidates) > 1:
        raise InvalidAnswer("It holds several JSON objects. Give exactly one.")
    try:
        return answer.model_validate(json.loads(encode(candidates[0])))
    except ValidationError as error:
        raise InvalidAnswer(describe_errors(error)) from None


def describe_errors(error: ValidationError) -> str:
    return "; ".join(f"{'.'.join(map(str, each['loc'])) or 'JSON'}: {each['msg']}" for each in error.errors()[:8])


def _objects(content: str) -> list[Json | _InvalidJson]:
    """Returns the outermost JSON objects after the model's thinking, whose opening tag may be missing.

    Tags inside an object are skipped, so a tag that a finding quotes is not mistaken for the model's own.
    """
    found: list[Json | _InvalidJson] = []
    position, thinking = 0, False
    while match := _OBJECT_OR_THINKING_TAG.search(content, position):
        position = match.end()
        if match["key"] is None:
            thinking = not match["closing"]
            if not thinking:
                found.clear()
            continue
        try:
            value, position = _DECODER.raw_decode(content, match.start())
        except json.JSONDecodeError as error:
            value, position = _InvalidJson(match["key"], error.msg), max(position, error.pos)
        except (RecursionError, ValueError):
            raise InvalidAnswer("It is nested too deeply, or holds an enormous number.") from None
        if not thinking:
            found.append(value)
    return found
