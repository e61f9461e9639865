"""Puts blocks of Markdown together, within GitHub's limits."""

import re
from collections.abc import Iterable

LIMIT = 65_000
"""In bytes. GitHub takes 65,536 characters in a comment and 65,535 bytes in a check run."""

CLOSE = "\n\n</details>"


def size(markdown: str) -> int:
    return len(markdown.encode())


def blocks(*parts: str | None) -> str:
    return "\n\n".join(filter(None, parts))


def dotted(*parts: str | None) -> str:
    return " · ".join(filter(None, parts))


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def small(markdown: str) -> str:
    return f"<sub>{markdown}</sub>"


def folded(label: str, body: str, *, opened: bool = False) -> str:
    """`label` is HTML rather than Markdown, so it may hold only our own words and numbers."""
    return f"<details{' open' if opened else ''}>\n<summary>{label}</summary>\n<p></p>\n\n{body}{CLOSE}" if body else ""


def as_many_as_fit(items: Iterable[str], room: int) -> list[str]:
    """Stops drawing on `items` at the first that does not fit."""
    taken = []
    for item in items:
        if (room := room - size(item) - 3) < 0:
            break
        taken.append(item)
    return taken


def fit(markdown: str, limit: int = LIMIT) -> str:
    """Cuts our own Markdown between lines. A fence is kept whole or dropped: half a suggestion could be committed."""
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
        if used + depth * size(CLOSE) > limit:
            break
        if not fence:
            kept, unclosed = number, depth
    return "\n".join(lines[:kept]).rstrip("\n") + "\n\n…" + CLOSE * unclosed
