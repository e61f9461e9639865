"""Messages for people, stored as a template and its values.

The template is ours and can be translated. The values come from users and models, so the code that shows a message
escapes them for its output format.
"""

import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib.resources import files

from pydantic import BaseModel

Translations = Mapping[str, str]


class Message(BaseModel, frozen=True):
    template: str
    values: dict[str, "Message | str | int | float"] = {}

    def render(self, phrases: Translations | None = None, escape: Callable[[str], str] = str) -> str:
        def shown(value: "Message | str | float") -> str | float:
            if isinstance(value, Message):
                return value.render(phrases, escape)
            return escape(value) if isinstance(value, str) else value

        template = (phrases or {}).get(self.template, self.template)
        return template.format_map({name: shown(value) for name, value in self.values.items()})

    def __str__(self) -> str:
        return self.render()

    def __hash__(self) -> int:
        return hash((self.template, *self.values.items()))


class UserFacingError(Exception):
    """An error whose `cause` is fit to show to a pull request's author."""

    def __init__(self, cause: Message) -> None:
        super().__init__(str(cause))
        self.cause = cause


def text(template: str, /, **values: Message | str | float) -> Message:
    """Makes a message. `template` must be an English literal, because it is also the key of its translations."""
    return Message(template=template, values=values)


def listing(names: Sequence[str], limit: int = 3) -> Message | str:
    shown = ", ".join(names[:limit])
    return shown if len(names) <= limit else text("{names} and {count} more", names=shown, count=len(names) - limit)


def is_chinese(prose: str) -> bool:
    has_kana = re.search(r"[\u3040-\u30ff]", prose)
    return len(re.findall(r"[\u4e00-\u9fff]", prose)) > len(re.findall(r"[A-Za-z]+", prose)) / 2 and not has_kana


def language_for(setting: str, title: str, description: str) -> str:
    """Returns the review's language. `auto` becomes `zh` for a Chinese pull request, and otherwise stays `auto`."""
    return "zh" if setting == "auto" and is_chinese(f"{title} {description}") else setting


@cache
def translations(language: str, package: str = "agents") -> Translations:
    """A package's translations, from its `locales` folder. A language without any gets English."""
    name = f"{language.lower().partition('-')[0]}.toml"
    candidates = (file for file in files(package).joinpath("locales").iterdir() if file.name == name)
    return next((tomllib.loads(file.read_text("utf-8")) for file in candidates), {})
