"""The bot's replies in Markdown. Model text is escaped, and links point only to verified places in the code."""

from collections.abc import Collection, Sequence

from agents.conversation.responder import Appeal, Response, Upheld
from agents.retrieval.conventions import ProposedConvention
from agents.types.history import Convention
from agents.types.message import text
from agents.types.review import Review
from bot.render.comment import headline
from bot.render.escape import clip, code, fenced, inline, prose
from bot.render.markdown import (
    LIMIT,
    Links,
    MarkdownTranslator,
    as_many_as_fit,
    bullets,
    dotted,
    link,
    paragraphs,
    small,
    with_remainder,
)
from bot.render.summary import MAX_LISTED_FINDINGS


def response_comment(
    response: Response, author: str, translator: MarkdownTranslator, links: Links, *, to_author: bool
) -> str:
    places = ", ".join(map(links.place, response.citations))
    question = text("**A question for {author}:** {question}", author=author, question=response.question)
    return paragraphs(
        prose(response.answer),
        translator.say(text("See {places}"), places=places) if places and response.answer else None,
        response.question and translator.say(question),
        _appeal_result(response.appeal, translator, links, to_author) if response.appeal else None,
        proposal_comment(response.proposal, translator) if response.proposal else None,
    )


def proposal_comment(convention: ProposedConvention, translator: MarkdownTranslator) -> str:
    confirm = text(
        "Nothing is stored unless someone with write access replies `/review remember {id}`.", id=convention.id
    )
    return paragraphs(
        translator.say(text("**Shall I remember this for later reviews?**")),
        f"> {_convention_text(convention, translator)}",
        translator.say(confirm),
    )


def remembered(convention: ProposedConvention, translator: MarkdownTranslator) -> str:
    undo = text("`/review forget {id}` removes it.", id=convention.id)
    return paragraphs(
        translator.say(text("Remembered:")),
        f"> {_convention_text(convention, translator)}",
        small(translator.say(undo)),
    )


def forgotten(convention: Convention, translator: MarkdownTranslator) -> str:
    return paragraphs(translator.say(text("Forgotten:")), f"> {_convention_text(convention, translator)}")


def conventions_list(conventions: Sequence[Convention], translator: MarkdownTranslator) -> str:
    if not conventions:
        return translator.say(
            text("Nothing is remembered for this repository. `/review remember TEXT` adds a convention.")
        )
    return paragraphs(
        translator.say(text("Remembered for this repository:")), _convention_bullets(conventions, translator)
    )


def not_forgotten(candidates: Sequence[Convention], translator: MarkdownTranslator) -> str:
    if not candidates:
        return translator.say(text("Nothing was forgotten: no convention matches. `/review remember` lists their ids."))
    which = text("Nothing was forgotten. If you mean one of these, give its id: `/review forget ID`.")
    return paragraphs(translator.say(which), _convention_bullets(candidates, translator))


def deep_review_report(
    review: Review, new: Collection[str] | None, translator: MarkdownTranslator, links: Links
) -> str:
    added = [f for f in review.findings if f.source != f.base_agent and (new is None or f.id in new)]
    lines = [dotted(headline(finding, translator), links.lines(finding)) for finding in added[:MAX_LISTED_FINDINGS]]
    deep_review_notes = " ".join(map(translator.say, review.deep_review_notes))
    if not review.read_deeply:
        return paragraphs(translator.say(text("**The deep review read nothing.**")), deep_review_notes)
    return paragraphs(
        translator.say(text("**The deep review added:**") if added else text("**The deep review added no finding.**")),
        bullets(with_remainder(lines, len(added), translator)),
        deep_review_notes,
    )


def _appeal_result(appeal: Appeal, translator: MarkdownTranslator, links: Links, by_author: bool) -> str:
    if isinstance(appeal, Upheld):
        stands = text("**The finding stands.** {why} A maintainer can reply `/review dismiss`.", why=appeal.why)
        return translator.say(stands)
    refutation = text("**Withdrawn.** The verifier checked {place}: {reason}", reason=appeal.reason)
    quote = fenced(clip(appeal.quote, 2_000), appeal.place.path.rpartition(".")[2])
    hold = text("It stopped the change, and is withdrawn on the author's word, so a maintainer must still approve.")
    return paragraphs(
        translator.say(refutation, place=links.place(appeal.place)),
        quote,
        translator.say(hold) if by_author and appeal.was_blocking else None,
    )


def _convention_bullets(conventions: Sequence[Convention], translator: MarkdownTranslator) -> str:
    lines = (
        dotted(code(each.id), _convention_text(each, translator), link(inline(each.by), each.url))
        for each in conventions
    )
    return bullets(with_remainder(as_many_as_fit(lines, LIMIT - 5_000), len(conventions), translator))


def _convention_text(convention: ProposedConvention | Convention, translator: MarkdownTranslator) -> str:
    if convention.match:
        return translator.say(
            text("For `{pattern}`: {convention}", pattern=convention.match, convention=convention.text)
        )
    return inline(convention.text)
