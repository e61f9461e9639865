"""Reads the dashboard's search form."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, date, datetime, time
from typing import get_args

from bot.store.database import DAY
from bot.store.pull_state import PullStatus
from bot.store.summaries import Search

FIELDS = ("q", "repository", "number", "author", "verdict", "state", "from", "to")
MAX_WORDS = 10
_NUMBER = r"(?P<number>[0-9]{1,9})"
_LINK = re.compile(rf"(?<![\w.-])(?P<repository>[\w.-]+/[\w.-]+)/(?:pulls?|issues)/{_NUMBER}\b")
_REFERENCE = re.compile(rf"(?P<repository>[\w./-]*)#{_NUMBER}")
_REPOSITORY_LINK = re.compile(r"https?://[^/\s]+/(?P<repository>[\w.-]+/[\w.-]+?)(?:\.git)?(?:/\S*)?")


def read_search(form: Mapping[str, str]) -> Search:
    """Raises `ValueError`, with a message for the operator, if a field cannot be read."""
    given = {name: form.get(name, "").replace("\0", "").strip() for name in FIELDS}
    if given["verdict"] not in ("", *get_args(PullStatus)):
        raise ValueError(f"There is no verdict “{given['verdict']}”.")
    until = _midnight(given["to"])
    words, number = re.findall(r'[^\s"“”]+', given["q"])[:MAX_WORDS], _number(given["number"])
    search = Search(
        repository=_repository(given["repository"]),
        number=number,
        author=given["author"].removeprefix("@"),
        status=given["verdict"],
        open={"open": True, "closed": False}.get(given["state"]),
        since=_midnight(given["from"]),
        before=None if until is None else until + DAY,
    )
    for word in words:
        if named := _REFERENCE.fullmatch(word):
            search = replace(search, repository=named["repository"] or search.repository, number=int(named["number"]))
        else:
            search = replace(search, words=(*search.words, _repository(word).removeprefix("@")))
    return search


def linked_pull(query: str) -> Search | None:
    """The search for the pull request that a pasted link names. Other words and fields do not narrow it."""
    link = _LINK.search(query)
    return Search(repository=link["repository"], number=int(link["number"])) if link else None


def _repository(typed: str) -> str:
    link = _REPOSITORY_LINK.fullmatch(typed)
    return link["repository"] if link else typed


def _number(typed: str) -> int | None:
    if typed and not re.fullmatch(f"#?{_NUMBER}", typed):
        raise ValueError(f"“{typed}” is not a pull request's number.")
    return int(typed.removeprefix("#")) if typed else None


def _midnight(day: str) -> float | None:
    try:
        return datetime.combine(date.fromisoformat(day), time(), UTC).timestamp() if day else None
    except ValueError:
        raise ValueError(f"“{day}” is not a date. Write it as 2025-12-31.") from None
