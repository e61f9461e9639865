"""The bot's fixed wording, in a repository's language."""

from functools import cache

from agents.types.message import Message, Translations, translations
from bot.render.escape import clip, code, inline, visible


@cache
def all_translations(language: str) -> Translations:
    return {**translations(language), **translations(language, "bot.render")}


class MarkdownTranslator:
    def __init__(self, language: str) -> None:
        self._phrases = all_translations(language)

    def say(self, sentence: Message, /, **markdown: str) -> str:
        """The template is our own Markdown and its values are made inert. `markdown` adds values that already are."""
        plain = {name: self._plain(value) for name, value in sentence.values.items()}
        inert = {name: self._inert(value) for name, value in sentence.values.items()} | markdown
        parts = self._phrases.get(sentence.template, sentence.template).split("`")
        return "".join(
            code(part.format_map(plain)) if index % 2 else part.format_map(inert) for index, part in enumerate(parts)
        )

    def plain(self, sentence: Message, limit: int = 250) -> str:
        """For where GitHub shows no Markdown: a check's title, a button."""
        return clip(visible(" ".join(sentence.render(self._phrases).replace("`", "").split())), limit)

    def _plain(self, value: Message | str | float) -> str | float:
        return value.render(self._phrases) if isinstance(value, Message) else value

    def _inert(self, value: Message | str | float) -> str | float:
        if isinstance(value, Message):
            return self.say(value)
        return inline(value) if isinstance(value, str) else value
