"""What form of request a server accepts, and how that is learned from its refusals."""

import operator
import re
import sys
import threading
from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import Flag, auto
from functools import reduce

from cachetools import TTLCache

from agents.llm.errors import POLICY_CODES, ErrorKind, RequestError
from agents.llm.messages import ApiName, Request
from agents.llm.schema import Json, dumps, outline
from config.settings import Settings

MEMORY_SECONDS = 3600
"""How long to remember a dialect. Servers get upgraded, and context windows get raised."""
ANSWER_TOKENS, RAISED_ANSWER_TOKENS = 25_000, 64_000
"""Room for thinking and the answer. OpenAI advises at least the first. The second follows a cut-off answer."""


class Quirk(Flag):
    """A way in which a server differs from the request that we send by default."""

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
    OPENAI_FIELDS = auto()
    NO_SAFETY_IDENTIFIER = auto()
    NO_CACHE_OPTIONS = auto()


@dataclass(frozen=True)
class Dialect:
    """What a model accepts. `|` keeps everything that either side knows, so the order of merging does not matter."""

    window: int = sys.maxsize
    quirks: Quirk = Quirk.NONE
    max_answer_tokens: int = sys.maxsize
    largest_uncut_prompt: int = 0
    """The largest prompt, by our estimate, that was shown not to have been cut."""
    needs_room: bool = False
    """Whether an answer was cut off at `ANSWER_TOKENS`."""
    guessed: Quirk = Quirk.NONE
    """Quirks that no refusal named. They hold for one review only, as its content may have been the cause."""

    def __or__(self, other: "Dialect") -> "Dialect":
        return Dialect(
            min(self.window, other.window),
            self.quirks | other.quirks,
            min(self.max_answer_tokens, other.max_answer_tokens),
            max(self.largest_uncut_prompt, other.largest_uncut_prompt),
            self.needs_room or other.needs_room,
            self.guessed | other.guessed,
        )

    def has(self, quirk: Quirk) -> bool:
        return quirk in self.quirks | self.guessed

    @property
    def api(self) -> ApiName:
        return "responses" if self.has(Quirk.RESPONSES) and not self.has(Quirk.NO_RESPONSES) else "chat"

    @property
    def streams(self) -> bool:
        return self.has(Quirk.STREAM) and not self.has(Quirk.NO_STREAM)

    def answer_tokens(self, request: Request) -> int:
        """Returns the token limit for the answer.

        It leaves a margin: some servers refuse a limit that does not fit the window, and count more tokens than we do.
        """
        margin = max(request.tokens // 4, self.window // 8)
        room = max(self.window - request.tokens - margin, self.window // 8)
        wanted = RAISED_ANSWER_TOKENS if self.needs_room else ANSWER_TOKENS
        return 16 if request.probe else min(room, wanted, self.max_answer_tokens)

    def instructions(self, request: Request) -> str:
        """Returns the system prompt with the answer's shape, since a server may accept a schema and then ignore it."""
        if self.has(Quirk.NO_SCHEMA):
            return f"{request.system}\n\nAnswer with one JSON object that follows this schema: {dumps(request.schema)}"
        return f"{request.system}\n\nAnswer with one JSON object: {outline(request.schema)}"


class KnownDialects:
    """What has been learned about each model of a server. Safe to share between threads."""

    def __init__(self, first_guess: Dialect) -> None:
        self._first_guess = first_guess
        self._learned: TTLCache[str, list[Dialect]] = TTLCache(maxsize=100, ttl=MEMORY_SECONDS)
        self._lock = threading.Lock()

    def get(self, model: str) -> Dialect:
        with self._lock:
            return reduce(operator.or_, self._learned.get(model, []), self._first_guess)

    def learn(self, model: str, dialect: Dialect) -> None:
        with self._lock:  # appending does not extend the entry's life
            self._learned.setdefault(model, []).append(replace(dialect, guessed=Quirk.NONE))


def first_guess(settings: Settings) -> Dialect:
    is_openai = re.match(r"https://(\w+\.)?api\.openai\.com(/|$)", base_url(settings))
    quirks = (Quirk.RESPONSES if is_openai else Quirk.NONE) | (Quirk.STREAM if settings.model_stream else Quirk.NONE)
    is_azure = re.match(r"https://[\w.-]+\.openai\.azure\.(com|us|cn)(/|$)", base_url(settings))
    return Dialect(settings.context_tokens, quirks | (Quirk.OPENAI_FIELDS if is_azure else Quirk.NONE))


def shows_openai(error: RequestError) -> bool:
    """Whether a refusal comes from OpenAI, though perhaps through a gateway."""
    return bool(re.search(POLICY_CODES, error.message))


def base_url(settings: Settings) -> str:
    return (settings.openai_base_url or "https://api.openai.com/v1").strip()


_FORMAT = r"response.?format|json.?(schema|object|mode)|text\.format|structured.output|response.(schema|mime)|grammar"
_TOOLS = r"\btools?\b|tool.(choice|call|use)|function.call"

# If we sent this parameter, and the refusal says this, try these in turn.
_QUIRKS_BY_MESSAGE = (
    ("prompt_cache_options", r"prompt_cache", (Quirk.NO_CACHE_OPTIONS,)),
    ("safety_identifier", r"safety_identifier", (Quirk.NO_SAFETY_IDENTIFIER,)),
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
# If the refusal names no parameter, try these, the most likely first.
_QUIRKS_TO_GUESS = (
    ("prompt_cache_options", Quirk.NO_CACHE_OPTIONS),
    ("response_format", Quirk.NO_SCHEMA),
    ("tools", Quirk.NO_TOOLS),
    ("response_format", Quirk.NO_JSON_MODE),
    ("model", Quirk.NO_TEMPERATURE | Quirk.NO_MAX_TOKENS | Quirk.NO_LIMIT | Quirk.NO_STREAM_USAGE),
    ("safety_identifier", Quirk.NO_SAFETY_IDENTIFIER),
)


def adapt(
    dialect: Dialect, request: Request, sent: Json, error: RequestError, operator_fields: Collection[str]
) -> Dialect | None:
    """Returns the next dialect to try, or None if the error is not about the form of the request."""
    message = error.message.lower()
    if error.kind is ErrorKind.NOT_AN_API and dialect.api == "responses":
        return replace(dialect, quirks=dialect.quirks | Quirk.NO_RESPONSES)
    if error.kind not in (ErrorKind.REJECTED, ErrorKind.SERVER, ErrorKind.NOT_AN_API, ErrorKind.NO_MODEL):
        return None
    if error.kind is ErrorKind.SERVER and not re.search(rf"support|requires|{_FORMAT}", message):
        return None  # a real failure, unlike the refusals that llama.cpp sends as 500 and OpenRouter inside a 200
    if limit := _stated_answer_limit(sent, message):
        return replace(dialect, max_answer_tokens=limit) if limit < dialect.max_answer_tokens else None
    adjustable = sent.keys() - set(operator_fields)
    named = [
        step
        for name, marker, steps in _QUIRKS_BY_MESSAGE
        if name in adjustable and re.search(marker, message)
        for step in steps
    ]
    may_guess = error.kind is ErrorKind.REJECTED and not any(name in message for name in operator_fields)
    guesses = [step for name, step in _QUIRKS_TO_GUESS if may_guess and name in adjustable]
    if not (untried := next((step for step in named + guesses if not dialect.has(step)), None)):
        return None
    # A server that has already run a round of tool calls has tools, whatever it dislikes about this request.
    explained = untried in named and not (untried is Quirk.NO_TOOLS and request.rounds)
    return dialect | (Dialect(quirks=untried) if explained else Dialect(guessed=untried))


def _stated_answer_limit(sent: Json, message: str) -> int | None:
    """Reads the limit from a refusal such as "the valid range of max_tokens is [1, 8192]"."""
    for name in ("max_tokens", "max_completion_tokens", "max_output_tokens"):
        if name in sent and name in message:
            numbers = map(int, re.findall(r"(?<![\w-])(?<!code: )\d{4,6}(?![\w-])", message))
            return max((number for number in numbers if number < sent[name]), default=None)
    return None
