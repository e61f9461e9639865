"""Renders a finding as an inline comment, and marks that comment as fixed or dismissed."""

from collections.abc import Sequence
from typing import Any

from agents.types.finding import Finding, Place
from agents.types.history import Dismissal
from agents.types.message import Message, text
from bot.render import escape
from bot.render.escape import clip, code, fenced, inline, prose
from bot.render.markdown import Links, MarkdownTranslator, bullets, dotted, link, paragraphs, size, small
from bot.render.marks import FindingMark, abridged, marked, read_mark, unmarked
from config.fields import Severity

SEVERITIES = {
    Severity.CRITICAL: text("Critical"),
    Severity.HIGH: text("High"),
    Severity.MEDIUM: text("Medium"),
    Severity.LOW: text("Low"),
}
CATEGORIES = {
    "correctness": text("correctness"),
    "security": text("security"),
    "performance": text("performance"),
    "maintainability": text("maintainability"),
}
MAX_PLACES = 10


def finding_comment(finding: Finding, language: str, links: Links, advice: Message | None = None) -> str:
    """Render an inline comment. For a finding that stops the change, `advice` says how to overrule it."""
    translator = MarkdownTranslator(language)
    body = paragraphs(
        headline(finding, translator, bold=True),
        prose(finding.detail),
        bullets(map(translator.say, finding.before_and_after)),
        _suggestion(finding, translator, max_bytes=20_000, committable=finding.side == "right"),
        _references(finding, translator, links),
        small(translator.say(advice)) if advice else None,
        small(_labels(finding, translator)),
    )
    return marked(body, FindingMark(finding=abridged(finding, detail=500, quote=2000)))


def finding_entry(finding: Finding, translator: MarkdownTranslator, links: Links) -> str:
    """Render a finding for the summary, where a suggestion cannot have a commit button."""
    return paragraphs(
        dotted(headline(finding, translator, bold=True), links.lines(finding)),
        prose(finding.detail, 1500),
        bullets(map(translator.say, finding.before_and_after)),
        _suggestion(finding, translator, max_bytes=3000, committable=False),
        _references(finding, translator, links),
        small(_labels(finding, translator)),
    )


def headline(finding: Finding, translator: MarkdownTranslator, url: str | None = None, *, bold: bool = False) -> str:
    label = f"<b>{title(finding)}</b>" if bold else title(finding)  # ** does not work next to punctuation
    return dotted(f"**{translator.say(SEVERITIES[finding.severity])}**", link(label, url))


def title(finding: Finding) -> str:
    return inline(finding.title, 300)


def mark_fixed(body: str, commit: str, language: str) -> str:
    status = MarkdownTranslator(language).say(text("✅ Fixed in {commit}.", commit=commit[:12]))
    return _with_status(body, status, state="fixed", by=commit)


def mark_dismissed(body: str, dismissal: Dismissal, language: str) -> str:
    mark_fields = FindingMark.of(dismissal).model_dump(exclude={"finding"})
    return _with_status(body, MarkdownTranslator(language).say(dismissed_by(dismissal)), **mark_fields)


def dismissed_by(dismissal: Dismissal) -> Message:
    by, reason = dismissal.by, dismissal.reason
    if dismissal.proof:
        return text("Withdrawn after a reply from {person}. {reason}", person=by, reason=clip(reason, 300))
    if reason.strip():
        return text("Dismissed by {person}: {reason}", person=by, reason=clip(reason, 300))
    return text("Dismissed by {person}.", person=by)


def _with_status(body: str, status: str, **mark_fields: Any) -> str:
    """Put a quoted status line above the comment, replacing any earlier one. No original starts with a quote."""
    original = unmarked(body)
    if original.startswith("> "):
        original = original.partition("\n")[2].lstrip("\r\n")
    shown = paragraphs(f"> {status}", original)
    mark = read_mark(body, FindingMark)
    return marked(shown, FindingMark(finding=mark.finding, **mark_fields)) if mark else shown


def _suggestion(finding: Finding, translator: MarkdownTranslator, *, max_bytes: int, committable: bool) -> str | None:
    if finding.suggestion is None:
        return None
    lines = finding.suggestion.removesuffix("\n")
    if size(escape.visible(lines)) > max_bytes:
        return translator.say(text("The suggested change is too long to show."))
    if committable and (block := escape.suggestion(lines)):
        return block
    if not lines:
        return translator.say(text("Suggested: remove these lines."))
    return paragraphs(translator.say(text("Suggested instead:")), fenced(lines, finding.path.rpartition(".")[2]))


def _references(finding: Finding, translator: MarkdownTranslator, links: Links) -> str:
    lines = []
    if finding.citations:
        lines.append(translator.say(text("See {places}"), places=_places(finding.citations, translator, links)))
    for convention in filter(None, map(links.conventions.get, finding.conventions[:MAX_PLACES])):
        sentence = text("Remembered from {person}: {convention}", convention=clip(convention.text, 300))
        lines.append(translator.say(sentence, person=link(inline(convention.by), convention.url)))
    if finding.also:
        lines.append(translator.say(text("Same cause at {places}"), places=_places(finding.also, translator, links)))
    return bullets(lines) if len(lines) > 1 else "".join(lines)


def _places(places: Sequence[Place], translator: MarkdownTranslator, links: Links) -> str:
    shown = ", ".join(map(links.place, places[:MAX_PLACES]))
    if len(places) <= MAX_PLACES:
        return shown
    return translator.say(text("{items} and {count} more", count=len(places) - MAX_PLACES), items=shown)


def _labels(finding: Finding, translator: MarkdownTranslator) -> str:
    return dotted(
        translator.say(CATEGORIES[finding.category]),
        f"CWE-{finding.cwe}" if finding.cwe else None,
        translator.say(text("rule `{rule}`", rule=finding.rule)) if finding.rule else None,
        None if finding.in_diff else translator.say(text("outside the diff")),
        code(finding.id) if finding.id else None,
    )
