"""Holds the fake to GitHub's published OpenAPI description, through the models that githubkit generates from it."""

from datetime import datetime
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

from pydantic import BaseModel

BLANKS = {str: "", int: 0, float: 0.0, bool: False, datetime: "2024-01-01T00:00:00Z", list: [], dict: {}}


def conforming(name, data):
    """`data`, with a blank for each required field that it leaves out. Raises ValueError if it strays."""
    whole = _completed(_model(name), data, fill=True)
    _model(name).model_validate(whole)
    return whole


def check_request(name, data):
    """Stricter than GitHub, which ignores a field that it does not know: here a misspelling fails."""
    _model(name).model_validate(_completed(_model(name), data, fill=False))


@cache
def _model(name):
    from githubkit_schemas.latest import models  # half a second, which only the tests that use the fake pay

    return getattr(models, name)


@cache
def _fields(model):
    return {field.alias or name: field for name, field in model.model_fields.items()}


@cache
def _blanks(model):
    return {name: _blank(field.annotation) for name, field in _fields(model).items() if field.is_required()}


def _completed(annotation, value, fill):
    if isinstance(value, list):
        item = next(get_args(option)[0] for option in _options(annotation) if get_origin(option) is list)
        return [_completed(item, each, fill) for each in value]
    models = [option for option in _options(annotation) if _is_model(option)] if isinstance(value, dict) else []
    if not models:
        return value
    model = min(models, key=lambda model: len(value.keys() - _fields(model).keys()))
    fields = _fields(model)
    if (unknown := value.keys() - fields.keys()) and model.model_config.get("extra") != "allow":
        raise ValueError(f"{model.__name__} has no field {sorted(unknown)}")
    given = {
        key: _completed(fields[key].annotation, item, fill) if key in fields else item for key, item in value.items()
    }
    return _blanks(model) | given if fill else given


def _blank(annotation):
    options = _options(annotation)
    if NoneType in options:
        return None
    if _is_model(first := options[0]):
        return _blanks(first)
    return get_args(first)[0] if get_origin(first) is Literal else BLANKS[get_origin(first) or first]


def _options(annotation):
    if get_origin(annotation) is Annotated:
        return _options(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [option for member in get_args(annotation) for option in _options(member)]
    return [annotation]


def _is_model(annotation):
    return get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, BaseModel)
