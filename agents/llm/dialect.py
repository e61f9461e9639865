"""How a server wants to be spoken to, learnt from what it refuses rather than from its name."""

import re
import sys
from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import Flag, auto

from agents.llm.faults import ErrorKind, RequestError
from agents.llm.messages import Api, Request
from agents.llm.schema import Json, dumps, outline
from config.settings import Settings


class Quirk(Flag):
    NONE = 0
    NO_SCHEMA = auto()
    NO_JSON_MODE = auto()
    NO_TOOLS = auto()
    NO_TEMPERATURE = auto()
    NO_MAX_TOKENS = auto()
    NO_LIMIT = auto()
    NO_SYSTEM_ROLE = auto()
    NO_THINKING = auto()
    STREAM = auto()
    NO_STREAM = auto()
    NO_STREAM_USAGE = auto()
    RESPONSES = auto()
    NO_RESPONSES = auto()
    NO_ENCRYPTED_REASONING = auto()


@dataclass(frozen=True)
class Dialect:
    """Knowledge only grows, so what two threads learnt at once can be merged in any order."""

    window: int = sys.maxsize
    quirks: Quirk = Quirk.NONE
    longest_answer: int = 16_384
    read_whole: int = 0
    """The largest prompt, by our estimate, that was shown not to have been cut."""

    def __or__(self, other: "Dialect") -> "Dialect":
        return Dialect(
            min(self.window, other.window),
            self.quirks | other.quirks,
            min(self.longest_answer, other.longest_answer),
            max(self.read_whole, other.read_whole),
        )

    def has(self, quirk: Quirk) -> bool:
        return quirk in self.quirks

    @property
    def api(self) -> Api:
        return "responses" if self.has(Quirk.RESPONSES) and not self.has(Quirk.NO_RESPONSES) else "chat"

    @property
    def streams(self) -> bool:
        return self.has(Quirk.STREAM) and not self.has(Quirk.NO_STREAM)

    def answer_tokens(self, request: Request) -> int:
        """Some servers refuse a limit that the window has no room for, and may count more tokens than we do."""
        margin = max(request.tokens // 4, self.window // 8)
        room = max(self.window - request.tokens - margin, self.window // 8)
        return 16 if request.probe else min(room, self.longest_answer)

    def instructions(self, request: Request) -> str:
        """Even a schema that is accepted may be ignored, so the prompt always gives at least the answer's shape."""
        if self.has(Quirk.NO_SCHEMA):
            return f"{request.system}\n\nAnswer with one JSON object that follows this schema: {dumps(request.schema)}"
        return f"{request.system}\n\nAnswer with one JSON object: {outline(request.schema)}"


def first_guess(settings: Settings) -> Dialect:
    openais_own = re.match(r"https://(\w+\.)?api\.openai\.com(/|$)", base_url(settings))
    quirks = (Quirk.RESPONSES if openais_own else Quirk.NONE) | (Quirk.STREAM if settings.model_stream else Quirk.NONE)
    return Dialect(settings.context_tokens, quirks)


def base_url(settings: Settings) -> str:
    return (settings.openai_base_url or "https://api.openai.com/v1").strip()


_FORMAT = r"response.?format|json.?(schema|object|mode)|text\.format|structured.output|response.(schema|mime)|grammar"
_TOOLS = r"\btools?\b|tool.(choice|call|use)|function.call"

# If we sent this parameter, and the refusal says this, try these in turn.
_NAMED = (
    ("tools", r"/responses|responses api", (Quirk.RESPONSES,)),
    ("messages", r"only (supported )?in v1/responses", (Quirk.RESPONSES,)),
    ("messages", r"enable_thinking must be set to false", (Quirk.NO_THINKING,)),
    ("messages", r"only supports? stream|enable the stream", (Quirk.STREAM,)),
    ("stream_options", r"stream_options|include_usage", (Quirk.NO_STREAM_USAGE,)),
    ("temperature", r"temperature", (Quirk.NO_TEMPERATURE,)),
    ("max_tokens", r"max_tokens", (Quirk.NO_MAX_TOKENS,)),
    ("max_completion_tokens", r"max_completion_tokens", (Quirk.NO_LIMIT,)),
    ("max_output_tokens", r"max_output_tokens", (Quirk.NO_LIMIT,)),
    ("include", r"encrypted.content|param: include", (Quirk.NO_ENCRYPTED_REASONING,)),
    ("response_format", _FORMAT, (Quirk.NO_SCHEMA, Quirk.NO_JSON_MODE)),
    ("text", _FORMAT, (Quirk.NO_SCHEMA, Quirk.NO_JSON_MODE)),
    ("tools", _TOOLS, (Quirk.NO_TOOLS,)),
    ("stream", r"\bstream(ing)?\b", (Quirk.NO_STREAM,)),
    ("messages", r"system.? (role|message)|not support .system|developer instruction", (Quirk.NO_SYSTEM_ROLE,)),
)
# For a refusal that names nothing: the likeliest first.
_BLIND = (
    ("response_format", Quirk.NO_SCHEMA),
    ("tools", Quirk.NO_TOOLS),
    ("response_format", Quirk.NO_JSON_MODE),
    ("model", Quirk.NO_TEMPERATURE | Quirk.NO_MAX_TOKENS | Quirk.NO_LIMIT | Quirk.NO_STREAM_USAGE),
)


def adapt(dialect: Dialect, sent: Json, fault: RequestError, fixed: Collection[str]) -> Dialect | None:
    """The next dialect to try, or None if the fault is not about how we asked. `fixed` are the operator's fields."""
    said = fault.said.lower()
    if fault.kind is ErrorKind.NOT_AN_API and dialect.api == "responses":
        return replace(dialect, quirks=dialect.quirks | Quirk.NO_RESPONSES)
    if fault.kind not in (ErrorKind.REJECTED, ErrorKind.SERVER, ErrorKind.NOT_AN_API, ErrorKind.NO_MODEL):
        return None
    if fault.kind is ErrorKind.SERVER and not re.search(rf"support|requires|{_FORMAT}", said):
        return None  # Not always a crash: llama.cpp refuses with a 500, and OpenRouter inside a 200.
    if longest := _longest_answer(sent, said):
        return replace(dialect, longest_answer=longest) if longest < dialect.longest_answer else None
    ours = sent.keys() - set(fixed)
    steps = [step for name, marker, steps in _NAMED if name in ours and re.search(marker, said) for step in steps]
    if fault.kind is ErrorKind.REJECTED and not any(name in said for name in fixed):
        steps += [step for name, step in _BLIND if name in ours]
    untried = next((step for step in steps if not dialect.has(step)), None)
    return replace(dialect, quirks=dialect.quirks | untried) if untried else None


def _longest_answer(sent: Json, said: str) -> int | None:
    """From a refusal such as "the valid range of max_tokens is [1, 8192]"."""
    for name in ("max_tokens", "max_completion_tokens", "max_output_tokens"):
        if name in sent and name in said:
            numbers = map(int, re.findall(r"(?<![\w-])(?<!code: )\d{4,6}(?![\w-])", said))
            return max((number for number in numbers if number < sent[name]), default=None)
    return None
