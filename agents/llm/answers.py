"""Finding the answer in what a model wrote. In doubt there is none: a wrong guess could pass for a clean review."""

import json
import re
from dataclasses import dataclass

from pydantic import ValidationError

from agents.llm.model import T
from agents.llm.schema import Json, encode

_LANDMARK = re.compile(r'\{\s*"(?P<key>[^"\n]*)"|[<\[](?P<closing>/?)(?:think(?:ing)?|thought|reasoning|THINK)[>\]]')
# Models leave line breaks unescaped in strings. NaN becomes null, which a number's field then refuses.
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda name: None)


class InvalidAnswer(Exception):
    """The message says what is wrong, for the model to repair."""


@dataclass(frozen=True)
class _Broken:
    first_key: str
    problem: str


def read(content: str, answer: type[T]) -> T:
    """Sees through fences, prose and thinking."""
    fields = {field.alias or name for name, field in answer.model_fields.items()}
    candidates: list[Json] = []
    for found in _objects(content):
        if isinstance(found, _Broken):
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
        raise InvalidAnswer(mistakes(error)) from None


def mistakes(error: ValidationError) -> str:
    return "; ".join(f"{'.'.join(map(str, each['loc'])) or 'JSON'}: {each['msg']}" for each in error.errors()[:8])


def _objects(content: str) -> list[Json | _Broken]:
    """The outermost objects after the model's thinking, of which only the closing tag may be there.

    Objects are stepped over whole, so a tag that a finding quotes is not taken for the model's own.
    """
    found: list[Json | _Broken] = []
    position, thinking = 0, False
    while landmark := _LANDMARK.search(content, position):
        position = landmark.end()
        if landmark["key"] is None:
            thinking = not landmark["closing"]
            if not thinking:
                found.clear()
            continue
        try:
            value, position = _DECODER.raw_decode(content, landmark.start())
        except json.JSONDecodeError as error:
            value, position = _Broken(landmark["key"], error.msg), max(position, error.pos)
        except (RecursionError, ValueError):
            raise InvalidAnswer("It is nested too deeply, or holds an enormous number.") from None
        if not thinking:
            found.append(value)
    return found
