"""The bot's side of a conversation. The model's words are inert, and every link is made from a checked place."""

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
    blocks,
    bullets,
    counted,
    dotted,
    link,
    small,
)
from bot.render.summary import LINES_SHOWN


def response_comment(
    response: Response, author: str, translator: MarkdownTranslator, links: Links, *, to_author: bool
) -> str:
    places = ", ".join(map(links.place, response.citations))
    question = text("**A question for {author}:** {question}", author=author, question=response.question)
    return blocks(
        prose(response.answer),
        translator.say(text("See {places}"), places=places) if places and response.answer else None,
        response.question and translator.say(question),
        _outcome(response.appeal, translator, links, to_author) if response.appeal else None,
        proposal(response.proposal, translator) if response.proposal else None,
    )


def proposal(convention: ProposedConvention, translator: MarkdownTranslator) -> str:
    confirm = text(
        "Nothing is stored unless someone with write access replies `/review remember {id}`.", id=convention.id
    )
    return blocks(
        translator.say(text("**Shall I remember this for later reviews?**")),
        f"> {_stated(convention, translator)}",
        translator.say(confirm),
    )


def remembered(convention: ProposedConvention, translator: MarkdownTranslator) -> str:
    undo = text("`/review forget {id}` removes it.", id=convention.id)
    return blocks(
        translator.say(text("Remembered:")), f"> {_stated(convention, translator)}", small(translator.say(undo))
    )


def forgotten(convention: Convention, translator: MarkdownTranslator) -> str:
    return blocks(translator.say(text("Forgotten:")), f"> {_stated(convention, translator)}")


def conventions_list(conventions: Sequence[Convention], translator: MarkdownTranslator) -> str:
    if not conventions:
        return translator.say(
            text("Nothing is remembered for this repository. `/review remember TEXT` adds a convention.")
        )
    return blocks(translator.say(text("Remembered for this repository:")), _listed(conventions, translator))


def not_forgotten(candidates: Sequence[Convention], translator: MarkdownTranslator) -> str:
    if not candidates:
        return translator.say(text("Nothing was forgotten: no convention matches. `/review remember` lists their ids."))
    which = text("Nothing was forgotten. If you mean one of these, give its id: `/review forget ID`.")
    return blocks(translator.say(which), _listed(candidates, translator))


def deep_review_report(
    review: Review, new: Collection[str] | None, translator: MarkdownTranslator, links: Links
) -> str:
    added = [f for f in review.findings if f.source != f.base_agent and (new is None or f.id in new)]
    lines = [dotted(headline(finding, translator), links.lines(finding)) for finding in added[:LINES_SHOWN]]
    deep_review_notes = " ".join(map(translator.say, review.deep_review_notes))
    if not review.read_deeply:
        return blocks(translator.say(text("**The deep review read nothing.**")), deep_review_notes)
    return blocks(
        translator.say(text("**The deep review added:**") if added else text("**The deep review added no finding.**")),
        bullets(counted(lines, len(added), translator)),
        deep_review_notes,
    )


def _outcome(appeal: Appeal, translator: MarkdownTranslator, links: Links, on_authors_word: bool) -> str:
    if isinstance(appeal, Upheld):
        stands = text("**The finding stands.** {why} A maintainer can reply `/review dismiss`.", why=appeal.why)
        return translator.say(stands)
    refutation = text("**Withdrawn.** The verifier checked {place}: {reason}", reason=appeal.reason)
    quote = fenced(clip(appeal.quote, 2_000), appeal.place.path.rpartition(".")[2])
    hold = text("It was blocking, and goes on the author's word, so a maintainer must still approve.")
    return blocks(
        translator.say(refutation, place=links.place(appeal.place)),
        quote,
        translator.say(hold) if on_authors_word and appeal.was_blocking else None,
    )


def _listed(conventions: Sequence[Convention], translator: MarkdownTranslator) -> str:
    lines = (dotted(code(each.id), _stated(each, translator), link(inline(each.by), each.url)) for each in conventions)
    return bullets(counted(as_many_as_fit(lines, LIMIT - 5_000), len(conventions), translator))


def _stated(convention: ProposedConvention | Convention, translator: MarkdownTranslator) -> str:
    if convention.match:
        return translator.say(
            text("For `{pattern}`: {convention}", pattern=convention.match, convention=convention.text)
        )
    return inline(convention.text)
