"""Plain functions as tools for a model."""

import inspect
import re
from collections.abc import Callable
from typing import Any, get_type_hints

from pydantic import ConfigDict, ValidationError, create_model

from agents.llm.answers import mistakes
from agents.llm.model import TOOL_SECONDS, Tool
from agents.llm.schema import compact


def tool(function: Callable[..., str], *, timeout: float = TOOL_SECONDS) -> Tool:
    """The name, the parameters and the docstring are what the model sees.

    `Annotated[int, Field(description=...)]` describes one parameter. A `ValueError` is told to the model.
    """
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {
        name: (hints[name], ... if parameter.default is parameter.empty else parameter.default)
        for name, parameter in inspect.signature(function).parameters.items()
    }
    arguments = create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)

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
    return Tool(function.__name__, description, compact(arguments, strict=False), call, timeout)
