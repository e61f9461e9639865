"""A small reviewer, for the tests of this folder to ask with."""

from dataclasses import dataclass, field

import pytest
from pydantic import BaseModel, Field

from agents.llm import ModelServer
from agents.llm.model import ModelError, Question
from agents.llm.tools import tool
from agents.workflow.trace import Trace
from tests.fakes.model import Flaw

FLAW = Flaw("cart.py", 1, "total = price - tax")
CLEAN = {"score": 9, "findings": []}


class Found(BaseModel):
    """Never sent."""

    title: str
    line: int
    suggestion: str | None = None


class Report(BaseModel):
    score: float = Field(ge=0, le=10)
    findings: list[Found]


def read_file(path: str) -> str:
    """Read one file."""
    return f"the text of {path}"


READ = tool(read_file)


def question(user=FLAW.quote, *tools, **more):
    return Question("quality", "Review this change.", user, Report, tools, **more)


def code(lines):
    return "\n".join(f"{n}+    amount = order.total(currency) - discount_for(customer, order)" for n in range(lines))


def session(fake, *, trace=None, cache=None, budget=None, **settings):
    return ModelServer(fake.settings(**settings)).session(trace=trace or Trace(), cache=cache, budget=budget)


def error_of(model, asked=None):
    with pytest.raises(ModelError) as caught:
        model.ask(asked or question())
    return caught.value


@dataclass
class Cache:
    stored: dict = field(default_factory=dict)

    def get(self, key):
        return self.stored.get(key)

    def put(self, key, value):
        self.stored[key] = value
