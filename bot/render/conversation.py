"""The bot's side of a conversation. The model's words are inert, and every link is made from a checked place."""

from collections.abc import Collection, Sequence

from agents.conversation.appeal import Appeal, Upheld
from agents.conversation.responder import Response
from agents.history import Learning
from agents.learnings import Convention
from agents.review import Review
from agents.wording import text
from bot.render.findings import counted
from bot.render.inert import clip, code, fenced, inline, prose
from bot.render.layout import LIMIT, as_many_as_fit, blocks, bullets, dotted, small
from bot.render.links import Links, link
from bot.render.voice import Voice


def response_comment(response: Response, author: str, voice: Voice, links: Links) -> str:
    places = ", ".join(map(links.place, response.citations))
    question = text("**A question for {author}:** {question}", author=author, question=response.question)
    return blocks(
        prose(response.answer),
        voice.say(text("See {places}"), places=places) if places and response.answer else None,
        response.question and voice.say(question),
        response.appeal and _outcome(response.appeal, voice, links),
        response.proposal and proposal(response.proposal, voice),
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
    lines = (dotted(code(each.id), _stated(each, voice), link(inline(each.by), each.url)) for each in learnings)
    listed = counted(as_many_as_fit(lines, LIMIT - 5_000), len(learnings), voice)
    return blocks(voice.say(text("Remembered for this repository:")), bullets(listed))


def deep_account(review: Review, new: Collection[str] | None, voice: Voice) -> str:
    added = [f for f in review.findings if f.source != f.keeper and (new is None or f.id in new)]
    headline = text("The deep review has ended. Findings that it added: {count}.", count=len(added))
    return blocks(voice.say(headline), bullets(map(voice.say, review.account)))


def _outcome(appeal: Appeal, voice: Voice, links: Links) -> str:
    if isinstance(appeal, Upheld):
        return voice.say(appeal.why)
    ruling = text("**Withdrawn.** The verifier checked {place}: {reason}", reason=appeal.reason)
    quote = fenced(clip(appeal.quote, 2_000), appeal.place.path.rpartition(".")[2])
    return blocks(voice.say(ruling, place=links.place(appeal.place)), quote)


def _stated(convention: Convention | Learning, voice: Voice) -> str:
    if convention.match:
        return voice.say(text("For `{pattern}`: {convention}", pattern=convention.match, convention=convention.text))
    return inline(convention.text)
