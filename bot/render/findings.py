"""The summary's account of the findings: a line for each that matters, and the whole of each that has no comment."""

from collections.abc import Sequence
from dataclasses import dataclass

from agents.types.finding import Finding
from agents.types.history import Dismissal
from agents.types.message import Message, text
from agents.types.review import Review
from agents.verdict import blocks as is_blocking
from bot.render.comment import dismissed_by, finding_entry, headline, title
from bot.render.escape import code
from bot.render.layout import as_many_as_fit, blocks, bullets, dotted, folded
from bot.render.links import Links, link
from bot.render.translator import MarkdownTranslator
from config.repo import RepoConfig

LINES_SHOWN = 15


@dataclass(frozen=True)
class ReviewProgress:
    """What the pull request's past adds to a review."""

    new: frozenset[str] | None = None
    """The ids of the findings that this round raised. None in the first, when all are."""
    inline: frozenset[str] = frozenset()
    """The ids of the findings that have a comment of their own."""
    fixed: tuple[Finding, ...] = ()
    """In earlier rounds."""
    dismissed: tuple[Dismissal, ...] = ()
    retry_in: float | None = None
    """Seconds until the bot tries again by itself, if it will."""
    remarks: tuple[Message, ...] = ()
    listening: bool = True
    """Whether anything will hear a command. The command line and an Action do not."""


def leaders(review: Review) -> list[Finding]:
    """One finding for each root cause."""
    present = {finding.id for finding in review.findings}
    return [finding for finding in review.findings if finding.same_as not in present]


def findings_section(
    review: Review, config: RepoConfig, translator: MarkdownTranslator, links: Links, round: ReviewProgress
) -> str:
    def stands_out(finding: Finding) -> bool:
        wanted = finding.severity.reaches(config.comments.min_severity)
        return wanted or finding.id in round.inline or is_blocking(finding, config)

    found = leaders(review)
    fixed = list({finding.id: finding for finding in (*review.fixed, *round.fixed)}.values())
    if not (found or fixed or round.dismissed):
        return ""
    first = [finding for finding in found if stands_out(finding)][:LINES_SHOWN]
    lines = as_many_as_fit((_line(finding, translator, links, round) for finding in first), 8000)
    listed = {finding.id for finding in first[: len(lines)]}
    rest = [finding for finding in found if finding.id not in listed or finding.id not in round.inline]
    return blocks(
        dotted(f"**{translator.say(text('Findings'))}**", *map(translator.say, _tally(found, fixed, round))),
        bullets(lines),
        _in_full(rest, translator, links, round),
        _closed(fixed, round.dismissed, translator, links),
    )


def counted(items: Sequence[str], total: int, translator: MarkdownTranslator) -> list[str]:
    """Says how many were left out."""
    return (
        [*items, translator.say(text("and {count} more", count=total - len(items)))] if total > len(items) else [*items]
    )


def _tally(found: Sequence[Finding], fixed: Sequence[Finding], round: ReviewProgress) -> list[Message]:
    new = sum(finding.id in (round.new or ()) for finding in found)
    old = len(found) - new
    withdrawn = sum(dismissal.proof is not None for dismissal in round.dismissed)
    dismissed = len(round.dismissed) - withdrawn
    counts = [
        (new, text("{count} new", count=new)),
        (old, text("{count} open", count=old) if round.new is None else text("{count} still open", count=old)),
        (len(fixed), text("{count} fixed", count=len(fixed))),
        (withdrawn, text("{count} withdrawn", count=withdrawn)),
        (dismissed, text("{count} dismissed", count=dismissed)),
    ]
    return [sentence for count, sentence in counts if count]


def _line(finding: Finding, translator: MarkdownTranslator, links: Links, round: ReviewProgress) -> str:
    where = links.lines(finding)
    if finding.also:
        where = translator.say(text("{items} and {count} more", count=len(finding.also)), items=where)
    new = f" · *{translator.say(text('new'))}*" if finding.id in (round.new or ()) else ""
    labels = dotted(where, code(finding.id) if finding.id else None)
    return f"{headline(finding, translator, links.threads.get(finding.id))}{new}<br><sup>{labels}</sup>"


def _in_full(findings: Sequence[Finding], translator: MarkdownTranslator, links: Links, round: ReviewProgress) -> str:
    """Most severe first: in full while there is room, then by a line each, and then by their number."""
    wanting = [finding for finding in findings if finding.id not in round.inline]
    entries = as_many_as_fit((finding_entry(finding, translator, links) for finding in wanting), 16_000)
    told = {id(finding) for finding in wanting[: len(entries)]}
    others = [finding for finding in findings if id(finding) not in told]
    lines = as_many_as_fit((_line(finding, translator, links, round) for finding in others), 8000)
    body = "\n\n---\n\n".join(filter(None, [*entries, bullets(counted(lines, len(others), translator))]))
    if links.repository_url:
        return folded(translator.say(text("More findings and detail ({count})", count=len(findings))), body)
    return folded(translator.say(text("In detail")), body, opened=True)


def _closed(
    fixed: Sequence[Finding], dismissed: Sequence[Dismissal], translator: MarkdownTranslator, links: Links
) -> str:
    closed = [(finding, text("Fixed.")) for finding in fixed]
    closed += [(dismissal.finding, dismissed_by(dismissal)) for dismissal in dismissed]
    lines = (
        dotted(link(title(finding), links.threads.get(finding.id)), code(finding.path), translator.say(how))
        for finding, how in closed
    )
    label = translator.say(text("No longer open ({count})", count=len(closed)))
    return folded(label, bullets(counted(as_many_as_fit(lines, 3000), len(closed), translator)))
