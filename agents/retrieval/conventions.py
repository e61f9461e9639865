"""Conventions that a repository's writers have taught the reviewer, and which of them bear on a piece of work."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Self

from pydantic import BaseModel, TypeAdapter, ValidationError

from agents.retrieval.terms import best_first
from agents.secrets import mask
from agents.types.change import digest
from agents.types.history import Learning
from agents.types.message import Explained, text
from config.fields import Patterns, cause_of

MOST_SHOWN = 20
LONGEST_TEXT = 500
LONGEST_PATTERN = 200


class Unfit(Explained, ValueError):
    """A tool tells a `ValueError` to the model that proposed the convention."""


class Convention(BaseModel, frozen=True):
    """What a learning says, before any writer has put their name to it."""

    text: str
    match: str | None = None

    @classmethod
    def of(cls, wording: str, pattern: str = "") -> Self:
        """One masked line, which can pass for no other part of a prompt. Raises `Unfit`."""
        line = " ".join(mask(wording).replace("\0", "").split())
        if not 0 < len(line) <= LONGEST_TEXT:
            raise Unfit(text("A convention takes 1 to {limit} characters.", limit=LONGEST_TEXT))
        return cls(text=line, match=_checked(pattern) if pattern.strip() else None)

    @property
    def id(self) -> str:
        """From its content, so that saying it twice stores it once."""
        return digest(self.text.casefold(), self.match)[:6]

    def signed(self, by: str, url: str) -> Learning:
        return Learning(id=self.id, text=self.text, match=self.match, by=by, url=url)


def applying(learnings: Sequence[Learning], paths: Sequence[str]) -> list[Learning]:
    return [each for each in learnings if not each.match or any(map(_pattern(each.match).matches, paths))]


def most_relevant(learnings: Sequence[Learning], subject: str) -> Sequence[Learning]:
    """Of too many, those that share most words with the subject; then those for particular paths; then the newest."""
    if len(learnings) <= MOST_SHOWN:
        return learnings
    preferred = sorted(learnings, key=lambda each: bool(each.match))[::-1]
    related = (preferred[at] for at in best_first(subject, [each.text for each in preferred]))
    return list(dict.fromkeys([*related, *preferred]))[:MOST_SHOWN]


def show_learning(learning: Learning) -> str:
    return f"{learning.id}{f' (for {learning.match})' if learning.match else ''}: {learning.text}"


@lru_cache(maxsize=1_000)
def _pattern(match: str) -> Patterns:
    return Patterns([match])


def _checked(pattern: str) -> str:
    if len(pattern) > LONGEST_PATTERN or len(pattern.split()) > 1 or pattern.strip().startswith(("!", "#")):
        raise Unfit(text("The path must be one gitignore pattern, such as `src/api/` or `*.sql`."))
    try:
        return TypeAdapter(Patterns).validate_python([pattern])[0]
    except ValidationError as error:
        problem = cause_of(error.errors()[0])
        raise Unfit(text("That path cannot be used: {problem}.", problem=problem)) from None
