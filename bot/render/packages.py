"""The table of a change's dependencies, in Markdown."""

from collections.abc import Sequence

from agents.types.message import Message, text
from agents.types.packages import PackageChange
from bot.render.escape import code
from bot.render.markdown import MarkdownTranslator, as_many_as_fit, folded, paragraphs, with_remainder

MAX_SHOWN = 10
_KINDS = {
    "added": text("added"),
    "removed": text("removed"),
    "raised": text("raised"),
    "lowered": text("lowered"),
    "changed": text("changed"),
}


def change_name(package: PackageChange) -> Message:
    kind = _KINDS[package.kind]
    return text("{kind}, major", kind=kind) if package.major else kind


def packages_section(packages: Sequence[PackageChange], translator: MarkdownTranslator) -> str:
    """Show the major changes and fold the rest. Without any major change, a short table is shown whole."""
    if not packages:
        return ""
    major = sum(package.major for package in packages)
    shown = min(major, MAX_SHOWN) if major or len(packages) > MAX_SHOWN else len(packages)
    with_paths = len({package.path for package in packages}) > 1
    label = (
        text("Other package changes ({count})", count=len(packages) - shown)
        if shown
        else text("Package changes ({count})", count=len(packages))
    )
    return paragraphs(
        f"**{translator.say(text('Dependencies'))}**",
        _table(packages[:shown], with_paths, translator),
        folded(translator.say(label), _table(packages[shown:], with_paths, translator)),
    )


def _table(packages: Sequence[PackageChange], with_paths: bool, translator: MarkdownTranslator) -> str:
    if not packages:
        return ""
    headings = [text("Package"), text("Change"), text("From"), text("To"), *([text("File")] if with_paths else [])]
    cells = (
        [_cell(each.name), translator.say(change_name(each)), _cell(each.old), _cell(each.new), _cell(each.path)]
        for each in packages
    )
    rows = as_many_as_fit((" | ".join(["", *row[: len(headings)], ""]).strip() for row in cells), 8000)
    head = [f"| {' | '.join(map(translator.say, headings))} |", "|:--" * len(headings) + "|"]
    return paragraphs("\n".join([*head, *rows]), *with_remainder(rows, len(packages), translator)[len(rows) :])


def _cell(value: str) -> str:
    """A bar ends a cell even inside a code span, so it is replaced with a look-alike."""
    return code(value.replace("|", "¦"), 100) if value else ""
