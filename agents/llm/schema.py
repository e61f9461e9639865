"""What a model is told about a type. It is sent with every call, so it holds nothing that the model does not need."""

import json
from functools import lru_cache
from typing import Any

from pydantic import BaseModel

Json = dict[str, Any]

# Bounds, patterns and formats are left to validation: each is refused by some server's grammar.
_KEPT = ("type", "enum", "description")


@lru_cache(maxsize=256)
def strict_schema(answer: type[BaseModel]) -> Json:
    """As OpenAI's strict mode wants it: every field required, and no others allowed."""
    return compact(answer, strict=True)


def compact(model: type[BaseModel], *, strict: bool) -> Json:
    """With references written out, and without titles, defaults and class docstrings."""
    root = model.model_json_schema()

    def plain(node: Json) -> Json:
        if "$ref" in node:
            target = root["$defs"][node["$ref"].rpartition("/")[2]]
            return plain(_undocumented(target) | {key: node[key] for key in node.keys() - {"$ref"}})
        kept = {key: node[key] for key in _KEPT if key in node}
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

    return plain(_undocumented(root))


def outline(schema: Json) -> str:
    """The shape alone, in a third of the tokens: `{"score":number,"tags":[string]}`."""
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
    """JSON can spell half a surrogate pair, which no server or database takes. It becomes a question mark."""
    return dumps(value).encode(errors="replace")


def _undocumented(node: Json) -> Json:
    return {key: value for key, value in node.items() if key != "description"}
