"""The building blocks of a comment: translated messages, links, and layout within GitHub's size limits."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import quote

from agents.types.finding import Finding, Place
from agents.types.history import Convention
from agents.types.message import Message, Translations, text, translations
from bot.render.escape import clip, code, inline, visible

LIMIT = 65_000
"""In bytes. GitHub takes 65,536 characters in a comment and 65,535 bytes in a check run."""

CLOSE_DETAILS = "\n\n</details>"
RENDERED_EXTENSIONS = (".md", ".markdown", ".mdx", ".rst", ".adoc", ".csv", ".tsv", ".ipynb", ".svg")
"""GitHub renders these files, so a link to a line needs `?plain=1`."""


@cache
def all_translations(language: str) -> Translations:
    return {**translations(language), **translations(language, "bot.render")}


class MarkdownTranslator:
    def __init__(self, language: str) -> None:
        self._phrases = all_translations(language)

    def say(self, sentence: Message, /, **markdown: str) -> str:
        """Translate a message to Markdown, escaping its values. `markdown` holds extra values that are already safe."""
        plain = {name: self._plain(value) for name, value in sentence.values.items()}
        escaped = {name: self._escaped(value) for name, value in sentence.values.items()} | markdown
        parts = self._phrases.get(sentence.template, sentence.template).split("`")
        return "".join(
            code(part.format_map(plain)) if index % 2 else part.format_map(escaped) for index, part in enumerate(parts)
        )

    def plain(self, sentence: Message, limit: int = 250) -> str:
        """Translate a message to one line of plain text, for a check's title or a button."""
        return clip(visible(" ".join(sentence.render(self._phrases).replace("`", "").split())), limit)

    def _plain(self, value: Message | str | float) -> str | float:
        return value.render(self._phrases) if isinstance(value, Message) else value

    def _escaped(self, value: Message | str | float) -> str | float:
        if isinstance(value, Message):
            return self.say(value)
        return inline(value) if isinstance(value, str) else value


@dataclass(frozen=True)
class Links:
    """Builds links to the repository's files. With no repository, as on the command line, gives plain labels."""

    repository_url: str | None = None
    head: str | None = None
    base: str | None = None
    """The merge base, or the base branch if that is unknown."""
    threads: Mapping[str, str] = field(default_factory=dict)
    """The URL of each finding's comment, by the finding's id."""
    conventions: Mapping[str, Convention] = field(default_factory=dict)

    def lines(self, finding: Finding) -> str:
        commit = self.head if finding.side == "right" else self.base
        return self._file(commit, finding.path, finding.line, finding.end_line)

    def place(self, place: Place) -> str:
        commit = {"head": self.head, "base": self.base}.get(place.at, "HEAD")
        return self._file(commit, place.path, place.line, place.line)

    def _file(self, commit: str | None, path: str, line: int, end_line: int) -> str:
        label = code(f"{path}:{line}-{end_line}" if end_line > line else f"{path}:{line}" if line else path)
        if not (self.repository_url and commit):
            return label
        query = "?plain=1" if path.lower().endswith(RENDERED_EXTENSIONS) else ""
        anchor = f"#L{line}-L{end_line}" if end_line > line else f"#L{line}" if line else ""
        return link(label, f"{self.repository_url}/blob/{quote(f'{commit}/{path}', errors='replace')}{query}{anchor}")


def link(label: str, url: str | None) -> str:
    return f"[{label}]({quote(url, safe=':/?#=%&')})" if url else label


def size(markdown: str) -> int:
    return len(markdown.encode())


def paragraphs(*parts: str | None) -> str:
    return "\n\n".join(filter(None, parts))


def dotted(*parts: str | None) -> str:
    return " · ".join(filter(None, parts))


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def small(markdown: str) -> str:
    return f"<sub>{markdown}</sub>"


def folded(label: str, body: str, *, opened: bool = False) -> str:
    """Make a collapsible section. `label` is unescaped HTML, so it must not hold text from users or models."""
    return (
        f"<details{' open' if opened else ''}>\n<summary>{label}</summary>\n<p></p>\n\n{body}{CLOSE_DETAILS}"
        if body
        else ""
    )


def as_many_as_fit(items: Iterable[str], max_bytes: int) -> list[str]:
    """Take items until one does not fit. Later items are not consumed."""
    taken = []
    for item in items:
        if (max_bytes := max_bytes - size(item) - 3) < 0:
            break
        taken.append(item)
    return taken


def fit(markdown: str, limit: int = LIMIT) -> str:
    """Shorten Markdown at a line break to fit `limit`.

    A code block is kept or dropped whole, because someone could commit half a suggestion.
    """
    if size(markdown) <= limit:
        return markdown
    lines = markdown.split("\n")
    used, depth, fence = size("\n\n…"), 0, ""
    kept, unclosed = 0, 0
    for number, line in enumerate(lines, 1):
        if fence:
            fence = "" if line.strip() == fence else fence
        elif opening := re.fullmatch(r" ?(`{3,})[^`]*", line):
            fence = opening[1]
        else:
            depth += line.startswith("<details") - line.startswith("</details")
        used += size(line) + 1
        if used + depth * size(CLOSE_DETAILS) > limit:
            break
        if not fence:
            kept, unclosed = number, depth
    return "\n".join(lines[:kept]).rstrip("\n") + "\n\n…" + CLOSE_DETAILS * unclosed


def with_remainder(items: Sequence[str], total: int, translator: MarkdownTranslator) -> list[str]:
    """Append "and N more" if `items` holds fewer than `total`."""
    if total <= len(items):
        return [*items]
    return [*items, translator.say(text("and {count} more", count=total - len(items)))]
