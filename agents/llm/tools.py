"""Plain functions as tools for a model."""

import inspect
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from agents.llm.answers import mistakes
from agents.llm.model import TOOL_SECONDS, Tool
from agents.llm.schema import Json, compact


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
            return f"Error: bad arguments. {mistakes(error)}"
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
