"""Puts prompts together. The part that never changes comes first, so that providers can cache it."""

from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from agents.prompts.listing import quoted
from agents.types.change import Change


@cache
def prompt(name: str) -> str:
    return files("agents.reviewers").joinpath("prompts", f"{name}.md").read_text("utf-8").strip()


def joined(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def section(title: str, items: Iterable[str]) -> str:
    body = "\n".join(item for item in items if item)
    return body and f"# {title}\n{body}"


def title_and_description(change: Change, most: int = 4_000) -> str:
    return section("Title and description", [quoted(change.title), quoted(change.description, most)])


def language_instruction(language: str) -> str:
    if language == "auto":
        return "Write prose in the language of the pull request's title and description."
    return "" if language == "en" else f"Write prose in this language: {language}."
