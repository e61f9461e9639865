"""The one interface between the agents and whatever server answers them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, Protocol, TypeVar

from pydantic import BaseModel

from agents.types.message import Message, UserFacingError
from agents.types.review import Usage

T = TypeVar("T", bound=BaseModel)
Tier = Literal["main", "fast"]

TOOL_SECONDS = 20.0


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema."""
    call: Callable[[str], str]
    """From the model's arguments, as unchecked JSON, to what it is told. The model's mistakes are told, not raised."""
    timeout: float = TOOL_SECONDS


@dataclass(frozen=True)
class Question(Generic[T]):
    agent: str
    system: str
    user: str
    answer: type[T]
    tools: Sequence[Tool] = ()
    tier: Tier = "main"
    cacheable: Callable[[T], bool] = lambda answer: True
    """Whether an answer may be given again from the cache. One that the asker will reject must not be."""


@dataclass(frozen=True)
class Answer(Generic[T]):
    value: T
    model: str


class ModelError(UserFacingError):
    """No usable answer. `cause` holds no key and no address."""

    def __init__(self, cause: Message, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after
        """Set when the fault should pass by itself: the fewest seconds to wait before another try."""


class TooLong(ModelError):
    """The question or its answer did not fit, or the server silently cut it. A smaller question may do."""


class Model(Protocol):
    """One review's use of a model server. Safe to share between threads."""

    @property
    def window(self) -> int:
        """Tokens that a question and its answer can take together, as far as is known by now."""

    @property
    def usage(self) -> Usage: ...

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
        """Called before each paid call, with the most it can cost. Raises `ModelError` if that is too much."""

    def settle(self, reserved: int, spent: int) -> None: ...
