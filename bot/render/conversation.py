"""The bot's side of a conversation. The model's words are inert, and every link is made from a checked place."""

from collections.abc import Collection, Sequence

from agents.conversation.appeal import Appeal, Upheld
from agents.conversation.responder import Response
from agents.retrieval.conventions import Convention
from agents.types.history import Learning
from agents.types.message import text
from agents.types.review import Review
from bot.render.comment import headline
from bot.render.escape import clip, code, fenced, inline, prose
from bot.render.findings import LINES_SHOWN, counted
from bot.render.layout import LIMIT, as_many_as_fit, blocks, bullets, dotted, small
from bot.render.links import Links, link
from bot.render.translator import Voice


def response_comment(response: Response, author: str, voice: Voice, links: Links, *, to_author: bool) -> str:
    places = ", ".join(map(links.place, response.citations))
    question = text("**A question for {author}:** {question}", author=author, question=response.question)
    return blocks(
        prose(response.answer),
        voice.say(text("See {places}"), places=places) if places and response.answer else None,
        response.question and voice.say(question),
        _outcome(response.appeal, voice, links, to_author) if response.appeal else None,
        proposal(response.proposal, voice) if response.proposal else None,
    )


def proposal(convention: Convention, voice: Voice) -> str:
    confirm = text(
        "Nothing is stored unless someone with write access replies `/review remember {id}`.", id=convention.id
    )
    return blocks(
        voice.say(text("**Shall I remember this for later reviews?**")),
        f"> {_stated(convention, voice)}",
        voice.say(confirm),
    )


def remembered(convention: Convention, voice: Voice) -> str:
    undo = text("`/review forget {id}` removes it.", id=convention.id)
    return blocks(voice.say(text("Remembered:")), f"> {_stated(convention, voice)}", small(voice.say(undo)))


def forgotten(learning: Learning, voice: Voice) -> str:
    return blocks(voice.say(text("Forgotten:")), f"> {_stated(learning, voice)}")


def learnings_list(learnings: Sequence[Learning], voice: Voice) -> str:
    if not learnings:
        return voice.say(text("Nothing is remembered for this repository. `/review remember TEXT` adds a convention."))
    return blocks(voice.say(text("Remembered for this repository:")), _listed(learnings, voice))


def not_forgotten(candidates: Sequence[Learning], voice: Voice) -> str:
    if not candidates:
        return voice.say(text("Nothing was forgotten: no convention matches. `/review remember` lists their ids."))
    which = text("Nothing was forgotten. If you mean one of these, give its id: `/review forget ID`.")
    return blocks(voice.say(which), _listed(candidates, voice))


def deep_account(review: Review, new: Collection[str] | None, voice: Voice, links: Links) -> str:
    added = [f for f in review.findings if f.source != f.keeper and (new is None or f.id in new)]
    lines = [dotted(headline(finding, voice), links.lines(finding)) for finding in added[:LINES_SHOWN]]
    account = " ".join(map(voice.say, review.account))
    if not review.read_deeply:
        return blocks(voice.say(text("**The deep review read nothing.**")), account)
    return blocks(
        voice.say(text("**The deep review added:**") if added else text("**The deep review added no finding.**")),
        bullets(counted(lines, len(added), voice)),
        account,
    )


def _outcome(appeal: Appeal, voice: Voice, links: Links, on_authors_word: bool) -> str:
    if isinstance(appeal, Upheld):
        stands = text("**The finding stands.** {why} A maintainer can reply `/review dismiss`.", why=appeal.why)
        return voice.say(stands)
    ruling = text("**Withdrawn.** The verifier checked {place}: {reason}", reason=appeal.reason)
    quote = fenced(clip(appeal.quote, 2_000), appeal.place.path.rpartition(".")[2])
    hold = text("It was blocking, and goes on the author's word, so a maintainer must still approve.")
    return blocks(
        voice.say(ruling, place=links.place(appeal.place)),
        quote,
        voice.say(hold) if on_authors_word and appeal.was_blocking else None,
    )


def _listed(learnings: Sequence[Learning], voice: Voice) -> str:
    lines = (dotted(code(each.id), _stated(each, voice), link(inline(each.by), each.url)) for each in learnings)
    return bullets(counted(as_many_as_fit(lines, LIMIT - 5_000), len(learnings), voice))


def _stated(convention: Convention | Learning, voice: Voice) -> str:
    if convention.match:
        return voice.say(text("For `{pattern}`: {convention}", pattern=convention.match, convention=convention.text))
    return inline(convention.text)
