"""What a test tells the fake model to say, and what it records."""

import json
import math
import time
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Flaw:
    path: str
    line: int
    quote: str
    title: str = "The result is wrong"
    agent: str = "quality"
    severity: str = "high"
    category: str = "correctness"
    detail: str = "Callers get a value that they do not expect."
    suggestion: str | None = None

    def finding(self):
        fields = {name: value for name, value in vars(self).items() if name != "agent"}
        return fields | {"end_line": self.line + self.quote.count("\n")}

    def shown_in(self, prompt):
        return all(line.strip() in prompt for line in self.quote.splitlines())


@dataclass(frozen=True)
class Says:
    content: str | None = None
    finish: str = "stop"
    refusal: str | None = None
    calls: tuple = ()
    """Each is a tool's name and its arguments as JSON."""
    thinking: int = 0
    """Tokens that are paid for and not shown."""

    def __add__(self, other):
        return Says(calls=self.calls + other.calls, finish="tool_calls")


def use(tool, /, **arguments):
    """A tool call. Add several to make them at once."""
    return Says(calls=((tool, json.dumps(arguments)),), finish="tool_calls")


@dataclass(frozen=True)
class Http:
    status: int
    body: object
    """Text, or a value to send as JSON."""
    headers: dict = field(default_factory=dict)
    trickle: float = 0
    """Seconds of blank lines before the body."""


HANG_UP = Http(0, "")


def failure(status, message="Something went wrong", code=None, *, param=None, retry_after=None):
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return Http(status, {"error": {"message": message, "code": code, "param": param}}, headers)


@dataclass
class Call:
    path: str
    query: dict
    headers: dict
    """With names in lower case."""
    body: dict
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None
    status: int | None = None
    billed: int = 0
    """The tokens that its answer reported, in and out."""
    reply_headers: dict = field(default_factory=dict)

    @property
    def agent(self):
        return self.headers.get("x-diffjury-agent", "")

    @property
    def model(self):
        return self.body.get("model")

    @property
    def messages(self):
        return self.body.get("messages") or self.body.get("input") or []

    @property
    def prompt(self):
        return "\n".join(map(text_of, self.messages))

    @property
    def tokens(self):
        return len(self.prompt.encode()) * 2 // 7

    @property
    def room(self):
        """The limit on its answer."""
        limits = map(self.body.get, ("max_tokens", "max_completion_tokens", "max_output_tokens"))
        return next(filter(None, limits), math.inf)

    @property
    def tools(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", ())]

    @property
    def results(self):
        """Of the tool calls so far."""
        return [text_of(each) for each in self.messages if "tool_call_id" in each or "output" in each]

    @property
    def format(self):
        return self.body.get("response_format") or self.body.get("text", {}).get("format") or {}

    @property
    def schema(self):
        return self.format.get("json_schema", self.format).get("schema")


def text_of(message):
    if isinstance(message, str):
        return message
    content = message.get("content") or message.get("output") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
