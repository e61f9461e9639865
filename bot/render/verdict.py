"""The verdict where GitHub acts on it: the body of the review, and the output of the check run."""

from collections.abc import Sequence

from agents.types.message import Message, text
from agents.types.review import Review
from bot.render.findings import ReviewProgress
from bot.render.layout import blocks, bullets, fit
from bot.render.links import Links
from bot.render.summary import summary, verdict_name
from bot.render.translator import MarkdownTranslator
from bot.types import CheckOutput
from config.repo import RepoConfig


def review_body(review: Review, config: RepoConfig, remarks: Sequence[Message] = ()) -> str:
    """Short, because a review stays as it was posted while the summary moves on. An override is told in full."""
    translator = MarkdownTranslator(review.language)
    opening = translator.say(text("**{verdict}.**", verdict=verdict_name(review, config)))
    first, others = review.verdict.reasons[:1], review.verdict.reasons[1:] if review.verdict.passed_by else ()
    lead = " ".join([opening, *map(translator.say, first)])
    return fit(blocks(lead, bullets(map(translator.say, others)), *map(translator.say, remarks)))


def check_output(review: Review, config: RepoConfig, links: Links, round: ReviewProgress) -> CheckOutput:
    title = verdict_name(review, config)
    if review.verdict.reasons:
        title = text("{verdict}: {reason}", verdict=title, reason=review.verdict.reasons[0])
    return CheckOutput(MarkdownTranslator(review.language).plain(title), summary(review, config, links, round))


def check_notice(language: str, title: Message, body: Message | None = None) -> CheckOutput:
    """For a check with no review behind it: started, passed over, superseded."""
    translator = MarkdownTranslator(language)
    return CheckOutput(translator.plain(title), fit(translator.say(body or title)))
