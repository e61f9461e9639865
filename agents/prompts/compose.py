"""Formats code and prose for a model, and joins the parts into a prompt.

Each line of untrusted text starts with a line number or a bar, so it cannot be mistaken for one of our headings.
A prompt starts with the part that never changes, so that providers can cache it.
"""

import json
from collections.abc import Iterable, Sequence

from agents.types.change import Change, FileChange, Line
from agents.types.packages import PackageChange
from agents.types.workspace import Excerpt

BREAK = "␤"
"""Stands for a character that ends a line for some readers but not for git."""

_BREAKS = str.maketrans(dict.fromkeys("\r\v\f\x1c\x1d\x1e\x85\u2028\u2029", BREAK) | {"\0": "␀"})
_MAX_CONTEXT_LENGTH = 400


def visible(line: str) -> str:
    """Replaces characters that could start a new line with visible symbols."""
    return line if line.isprintable() else line.removesuffix("\r").translate(_BREAKS)


def quoted(prose: str, limit: int = 4_000) -> str:
    """Shortens untrusted prose to `limit` characters, and starts each line with a bar."""
    return "\n".join(f"| {line}" for line in prose[:limit].splitlines())


def named(path: str) -> str:
    """Returns a path for a prompt, escaped as JSON if it has unprintable characters."""
    return path if path.isprintable() else json.dumps(path)


def numbered(line: Line) -> str:
    shown = line.text[:_MAX_CONTEXT_LENGTH] if line.sign == " " else line.text
    return f"{line.new or line.old}{line.sign} {visible(shown)}"


def heading(file: FileChange) -> str:
    facts: list[str] = [file.status]
    if file.old_path:
        facts = [f"{file.status} from {named(file.old_path)}"]
    if file.status == "added" and not file.hunks:
        facts.append("empty")
    if file.kind == "symlink":
        facts.append("a symbolic link")
    if file.old_mode and file.new_mode and file.old_mode != file.new_mode:
        facts.append(f"mode {file.old_mode} to {file.new_mode}")
    return f"## {named(file.path)} ({', '.join(facts)})"


def show_change(file: FileChange) -> str:
    lines = [heading(file)]
    for hunk in file.hunks:
        lines.append(f"@@ {visible(hunk.heading)}".rstrip())
        lines.extend(map(numbered, hunk.lines))
    return "\n".join(lines)


def show_excerpt(excerpt: Excerpt) -> str:
    lines = enumerate(excerpt.text.removesuffix("\n").split("\n"), excerpt.line)
    return "\n".join([f"## {named(excerpt.path)}", *(f"{number}  {visible(line)}" for number, line in lines)])


def show_packages(packages: Sequence[PackageChange], limit: int) -> list[str]:
    """Returns a line for each of the first package changes, and a count of the rest."""
    lines = [
        quoted(f"{each.name}: {each.kind}{', major' * each.major}, {each.old or '-'} to {each.new or '-'}")
        for each in packages[:limit]
    ]
    return [*lines, f"And {len(packages) - limit} more."] if len(packages) > limit else lines


def joined(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def section(title: str, items: Iterable[str]) -> str:
    body = "\n".join(item for item in items if item)
    return body and f"# {title}\n{body}"


def title_and_description(change: Change, limit: int = 4_000) -> str:
    return section("Title and description", [quoted(change.title), quoted(change.description, limit)])


def language_instruction(language: str) -> str:
    if language == "auto":
        return "Write prose in the language of the pull request's title and description."
    return "" if language == "en" else f"Write prose in this language: {language}."
