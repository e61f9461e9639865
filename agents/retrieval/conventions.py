"""Validates the conventions that a team teaches the reviewer, and picks those that apply to a change."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Self

from pydantic import BaseModel, TypeAdapter, ValidationError

from agents.retrieval.passages import best_first
from agents.secrets import PROSE, mask
from agents.types.change import digest
from agents.types.history import Convention
from agents.types.message import UserFacingError, text
from config.fields import Patterns, cause_of

MAX_SHOWN = 20
MAX_TEXT_LENGTH = 500
MAX_PATTERN_LENGTH = 200


class InvalidConvention(UserFacingError, ValueError):
    """A `ValueError`, so that a tool reports it to the model that proposed the convention."""


class ProposedConvention(BaseModel, frozen=True):
    """A convention that nobody with write access has confirmed yet."""

    text: str
    match: str | None = None

    @classmethod
    def of(cls, wording: str, pattern: str = "") -> Self:
        """Masks secrets and joins the text into one line, so it cannot imitate another part of a prompt."""
        line = " ".join(mask(wording, PROSE).replace("\0", "").split())
        if not 0 < len(line) <= MAX_TEXT_LENGTH:
            raise InvalidConvention(text("A convention takes 1 to {limit} characters.", limit=MAX_TEXT_LENGTH))
        return cls(text=line, match=_checked(pattern) if pattern.strip() else None)

    @property
    def id(self) -> str:
        """A hash of the content, so that the same convention is stored only once."""
        return digest(self.text.casefold(), self.match)[:6]

    def signed(self, by: str, url: str) -> Convention:
        return Convention(id=self.id, text=self.text, match=self.match, by=by, url=url)


def conventions_for(conventions: Sequence[Convention], paths: Sequence[str]) -> list[Convention]:
    return [each for each in conventions if not each.match or any(map(_pattern(each.match).matches, paths))]


def most_relevant(conventions: Sequence[Convention], subject: str) -> Sequence[Convention]:
    """Keeps at most `MAX_SHOWN`: first those that share words with the subject, then path rules, then the newest."""
    if len(conventions) <= MAX_SHOWN:
        return conventions
    preferred = sorted(conventions, key=lambda each: bool(each.match))[::-1]
    related = (preferred[at] for at in best_first(subject, [each.text for each in preferred]))
    return list(dict.fromkeys([*related, *preferred]))[:MAX_SHOWN]


def show_convention(convention: Convention) -> str:
    return f"{convention.id}{f' (for {convention.match})' if convention.match else ''}: {convention.text}"


@lru_cache(maxsize=1_000)
def _pattern(match: str) -> Patterns:
    return Patterns([match])


def _checked(pattern: str) -> str:
    if len(pattern) > MAX_PATTERN_LENGTH or len(pattern.split()) > 1 or pattern.strip().startswith(("!", "#")):
        raise InvalidConvention(text("The path must be one gitignore pattern, such as `src/api/` or `*.sql`."))
    try:
        return TypeAdapter(Patterns).validate_python([pattern])[0]
    except ValidationError as error:
        problem = cause_of(error.errors()[0])
        raise InvalidConvention(text("That path cannot be used: {problem}.", problem=problem)) from None
