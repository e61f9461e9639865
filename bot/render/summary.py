"""The one comment that tells the whole review: the verdict and its reason first, the detail folded away."""

import math
import re

from agents.types.message import Message, text
from agents.types.review import Review
from bot.render.coverage import coverage_section
from bot.render.escape import inline, prose
from bot.render.findings import ReviewProgress, counted, findings_section
from bot.render.layout import as_many_as_fit, blocks, bullets, dotted, fit, small
from bot.render.links import Links
from bot.render.scores import scores_section
from bot.render.translator import MarkdownTranslator
from config.repo import RepoConfig

__all__ = ["ReviewProgress", "summary", "verdict_name", "with_warning"]

SIGNS = {"approve": "✅", "request_changes": "❌", "hold": "✋"}
NO_LINKS, FIRST_ROUND = Links(), ReviewProgress()
WARNING = re.compile(r"\A### ⚠️ .*\s+---\s+")


def summary(review: Review, config: RepoConfig, links: Links = NO_LINKS, round: ReviewProgress = FIRST_ROUND) -> str:
    translator, coverage = MarkdownTranslator(review.language), review.coverage
    sign = SIGNS["approve" if review.nothing_to_review else review.verdict.outcome]
    return fit(
        blocks(
            f"### {sign} {translator.say(verdict_name(review, config))}",
            *map(translator.say, review.verdict.reasons[:1]),
            _sentences(review.verdict.reasons[1:], translator),
            *map(translator.say, [*_next_step(review, links, round), *round.remarks]),
            scores_section(review.scores, config.verdict, coverage, translator) if review.scored else None,
            findings_section(review, config, translator, links, round),
            _titled(text("What it changes"), prose(review.overview, 2000), translator),
            _titled(text("Asked for and not done"), _unmet(review, translator), translator),
            _titled(text("Notes"), _sentences(review.notes, translator), translator),
            coverage_section(coverage, translator),
            _footer(translator, links, round),
        )
    )


def with_warning(body: str, warning: Message, language: str) -> str:
    """A posted summary under a warning, which takes the place of any earlier one."""
    return blocks(f"### ⚠️ {MarkdownTranslator(language).say(warning)}", "---", WARNING.sub("", body))


def verdict_name(review: Review, config: RepoConfig) -> Message:
    """Claims only what the mode lets the bot do."""
    mode = config.verdict.mode
    match review.verdict.outcome:
        case "approve":
            return text("Approved") if mode == "approve" else text("Passed")
        case "request_changes":
            return text("Changes suggested") if mode == "advise" else text("Changes requested")
        case "hold" if review.nothing_to_review:
            return text("Nothing to review")
        case "hold" if review.verdict.conclusion == "neutral":
            return text("Read by the analyzers only, with no model")
        case "hold":
            return text("Review incomplete") if review.coverage.gaps else text("Waiting for a person")


def _next_step(review: Review, links: Links, round: ReviewProgress) -> list[Message]:
    if round.retry_in is not None:
        return [_retry(round.retry_in)]
    if not links.repository_url or review.verdict.outcome != "hold" or review.verdict.conclusion == "neutral":
        return []
    if not round.listening:
        return [text("Run this review again once that is put right, or once another writer has approved.")]
    if review.coverage.gaps:
        return [text("It will not try again by itself. Comment `/review` to retry, or have a maintainer approve.")]
    return [text("An approving review by someone with write access, other than the author, lifts this hold.")]


def _retry(seconds: float) -> Message:
    minutes = math.ceil(seconds / 60)
    if minutes <= 1:
        return text("It will try again by itself within a minute.")
    if minutes < 120:
        return text("It will try again by itself in about {count} minutes.", count=minutes)
    return text("It will try again by itself in about {count} hours.", count=round(minutes / 60))


def _sentences(sentences: tuple[Message, ...], translator: MarkdownTranslator) -> str:
    return bullets(counted(as_many_as_fit(map(translator.say, sentences[:10]), 4000), len(sentences), translator))


def _unmet(review: Review, translator: MarkdownTranslator) -> str:
    lines = (dotted(f"#{unmet.issue}", inline(unmet.ask, 300), inline(unmet.why, 500)) for unmet in review.unmet)
    return bullets(counted(as_many_as_fit(lines, 3000), len(review.unmet), translator))


def _titled(title: Message, body: str, translator: MarkdownTranslator) -> str:
    return body and blocks(f"**{translator.say(title)}**", body)


def _footer(translator: MarkdownTranslator, links: Links, round: ReviewProgress) -> str | None:
    if not links.head:
        return None
    commit = translator.say(text("For commit {commit}", commit=links.head[:7]))
    return small(dotted(commit, translator.say(text("`/review help` lists the commands")) if round.listening else None))
