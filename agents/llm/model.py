"""The one interface between the agents and whatever server answers them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, Protocol, TypeVar

from pydantic import BaseModel

from agents.types.message import Message, UserFacingError
from agents.types.review import Usage

T = TypeVar("T", bound=BaseModel)
Tier = Literal["main", "fast"]

TOOL_SECONDS = 20.0
MAX_ROUNDS = 6


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema."""
    call: Callable[[str], str]
    """Takes the model's arguments as unchecked JSON, and returns a result or an error message for the model."""
    timeout: float | None = TOOL_SECONDS
    """None for a tool that asks the model. Its calls have their own timeouts, which leave out time in the queue."""


@dataclass(frozen=True)
class Question(Generic[T]):
    agent: str
    system: str
    user: str
    answer: type[T]
    tools: Sequence[Tool] = ()
    tier: Tier = "main"
    cacheable: Callable[[T], bool] = lambda answer: True
    """Whether an answer may be cached. Return False for one that the caller will reject."""
    max_rounds: int = MAX_ROUNDS
    """Rounds of tool calls, after which the model must answer."""


@dataclass(frozen=True)
class Answer(Generic[T]):
    value: T
    model: str


class Progress(NamedTuple):
    answered: int
    asked: int
    """The questions that are answered or under way."""


class ModelError(UserFacingError):
    """No usable answer. `cause` holds no key and no address."""

    def __init__(self, cause: Message, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after
        """For a transient error, the minimum number of seconds to wait before trying again."""


class TooLong(ModelError):
    """The question or its answer did not fit, or the server silently cut it. A smaller question may work."""


class Model(Protocol):
    """One review's use of a model server. Safe to share between threads."""

    @property
    def window(self) -> int:
        """The tokens that a question and its answer can use together. It may shrink as calls fail."""

    @property
    def usage(self) -> Usage: ...

    @property
    def progress(self) -> Progress: ...

    @property
    def embedding_model(self) -> str | None: ...

    def name(self, tier: Tier) -> str: ...

    def ask(self, question: Question[T]) -> Answer[T]:
        """Raises `ModelError`."""

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        """Raises `ModelError`."""


class AnswerCache(Protocol):
    """Validated answers, by a hash of the request."""

    def get(self, key: str) -> str | None: ...

    def put(self, key: str, value: str) -> None: ...


class Budget(Protocol):
    def reserve(self, tokens: int) -> None:
        """Reserves the most that a call can cost. Raises `ModelError` if the budget does not cover it."""

    def settle(self, reserved: int, spent: int) -> None: ...
