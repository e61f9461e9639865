"""The bot's fixed wording, in a repository's language."""

from functools import cache

from agents.types.message import Phrasebook, Text, phrasebook
from bot.render.escape import clip, code, inline, visible


@cache
def all_phrases(language: str) -> Phrasebook:
    return {**phrasebook(language), **phrasebook(language, "bot.render")}


class Voice:
    def __init__(self, language: str) -> None:
        self._phrases = all_phrases(language)

    def say(self, sentence: Text, /, **markdown: str) -> str:
        """The template is our own Markdown and its values are made inert. `markdown` adds values that already are."""
        plain = {name: self._plain(value) for name, value in sentence.values.items()}
        inert = {name: self._inert(value) for name, value in sentence.values.items()} | markdown
        parts = self._phrases.get(sentence.template, sentence.template).split("`")
        return "".join(
            code(part.format_map(plain)) if index % 2 else part.format_map(inert) for index, part in enumerate(parts)
        )

    def plain(self, sentence: Text, limit: int = 250) -> str:
        """For where GitHub shows no Markdown: a check's title, a button."""
        return clip(visible(" ".join(sentence.render(self._phrases).replace("`", "").split())), limit)

    def _plain(self, value: Text | str | float) -> str | float:
        return value.render(self._phrases) if isinstance(value, Text) else value

    def _inert(self, value: Text | str | float) -> str | float:
        if isinstance(value, Text):
            return self.say(value)
        return inline(value) if isinstance(value, str) else value
