"""The agent that answers a person. It may concede a finding, but only the verifier can withdraw one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import BaseModel, BeforeValidator

from agents.conversation.memory import Memory, Turn, condense, recollection
from agents.conversation.proposals import conventions_section, first_new, propose_learning, sensitive
from agents.findings.grounding import find_again
from agents.findings.tracking import path_now
from agents.llm.model import Model, ModelError, Question
from agents.plan.plan import Plan
from agents.prompts.batching import pack
from agents.prompts.compose import joined, named, prompt, quoted, section, show_change, title_and_description
from agents.retrieval.conventions import ProposedConvention, conventions_for
from agents.reviewers.answer import Code, Number, Prose
from agents.reviewers.prompt_builder import batch_tokens, code_around, tools_for
from agents.reviewers.verifier import verify
from agents.secrets import Masker
from agents.types.change import Change
from agents.types.finding import Finding, Place
from agents.types.history import History
from agents.types.message import Message, text
from agents.types.workspace import revision_of
from agents.verdict import blocks
from config import RepoConfig
from config.fields import Severity

MESSAGE_TOKENS = 1_500
MAX_CITATIONS = 8
MAX_LISTED = 30
TURNS_HEARD = 3
_SPEAK = "The person will read your `reason`, so write it in the language of their last message."


class Citation(BaseModel):
    path: Code = ""
    line: Number = 0
    quote: Code = ""


class ResponderAnswer(BaseModel):
    answer: Prose
    cites: Annotated[list[Citation], BeforeValidator(lambda cites: cites or [])] = []
    concede: bool | None = False
    question: Prose = ""


@dataclass(frozen=True)
class Exchange:
    """A message, and the conversation that it belongs to, as people typed them."""

    message: Turn
    earlier: Sequence[Turn] = ()
    memory: Memory = Memory()  # noqa: RUF009 - frozen
    finding: Finding | None = None
    """What the thread is about, if the bot opened it."""
    place: Place | None = None
    """Where the thread is, if there is one."""
    direct: bool = True
    """It names the bot. Otherwise it merely follows the bot's words, and may call for no answer."""
    may_ask: bool = False


@dataclass(frozen=True)
class Withdrawn:
    reason: str
    place: Place
    quote: str
    """The code that disproves the finding, as the file has it."""
    was_blocking: bool


@dataclass(frozen=True)
class Upheld:
    why: Message


Appeal = Withdrawn | Upheld


@dataclass(frozen=True)
class Response:
    answer: str
    """Empty if there is nothing to say."""
    citations: tuple[Place, ...]
    question: str
    """For the pull request's author."""
    appeal: Appeal | None
    proposal: ProposedConvention | None
    memory: Memory


def respond(
    exchange: Exchange, change: Change, plan: Plan, config: RepoConfig, history: History, model: Model
) -> Response:
    """`change` is unmasked, so that a secret of its own is known when a person repeats it. Raises `ModelError`."""
    exchange = _masked(exchange, Masker.of(change))
    memory = condense(exchange.memory, exchange.earlier, model)
    is_open = exchange.finding is not None and any(each.id == exchange.finding.id for each in history.findings)
    finding = exchange.finding and find_again(exchange.finding, path_now(exchange.finding, plan), plan)
    may_ask = exchange.may_ask and is_open

    paths = [exchange.place.path] if exchange.place else list(plan.change.by_path)
    user = joined(
        title_and_description(plan.change, 1_000),
        conventions_section(conventions_for(history.conventions, paths), exchange.message.text),
        *_subject(exchange, finding, plan, history, model),
        recollection(memory, exchange.earlier, exchange.message),
        section("The new message", [exchange.message.shown(min(MESSAGE_TOKENS, batch_tokens(model.window)))]),
        section("This time", _leeway(exchange, is_open, may_ask)),
    )
    proposed: list[ProposedConvention] = []
    tools = [*tools_for(plan, model, "code", "documents"), sensitive(propose_learning, proposed)]
    reply = model.ask(Question("conversation", prompt("conversation"), user, ResponderAnswer, tools)).value

    said = [turn for turn in (*exchange.earlier, exchange.message) if turn.speaker == exchange.message.speaker]
    return Response(
        answer=reply.answer,
        citations=tuple(dict.fromkeys(_checked(reply.cites[:MAX_CITATIONS], plan))),
        question=reply.question if may_ask and not reply.concede else "",
        appeal=appeal(finding, said, plan, config, model) if reply.concede and is_open else None,
        proposal=first_new(proposed, history.conventions),
        memory=memory,
    )


def _masked(exchange: Exchange, masker: Masker) -> Exchange:
    *earlier, message = (replace(turn, text=masker.mask(turn.text)) for turn in (*exchange.earlier, exchange.message))
    return replace(exchange, earlier=earlier, message=message)


def _subject(exchange: Exchange, now: Finding | None, plan: Plan, history: History, model: Model) -> Iterator[str]:
    """Only the start of what there is to see: the agent has tools for the rest."""
    tokens = batch_tokens(model.window) // 2
    if exchange.finding:
        yield section("The code", _code_around(now, plan, min(tokens, 1_500)))
        yield section("The finding that this thread is about", [_recap(now or exchange.finding, 1_200)])
        return
    here = [file for file in plan.files if exchange.place and file.path == exchange.place.path]
    shown = next(iter(pack(here or plan.files, tokens)), ())
    others = [named(path) for path in plan.change.by_path if all(file.path != path for file in shown)]
    yield section("The diff", map(show_change, shown))
    yield section("Also changed, and not shown", [", ".join(others[:MAX_LISTED])])
    yield section("The review's open findings", (_recap(each, 200) for each in history.findings[: tokens // 400]))
    if exchange.place:
        yield section("This thread is at", [f"{named(exchange.place.path)}:{exchange.place.line}"])


def _code_around(finding: Finding | None, plan: Plan, tokens: int) -> Iterable[str]:
    """Of a file that no model reviews, only the finding's own lines are shown."""
    if finding is None:
        return ["Its lines have changed."]
    if any(skip.path == finding.path for skip in (*plan.skipped, *plan.waiting)):
        return [quoted(finding.quote, 300)]
    return code_around([finding], plan, tokens)


def _recap(finding: Finding, most: int) -> str:
    return quoted(f"{named(finding.path)}:{finding.line}, {finding.severity}: {finding.title}\n{finding.detail}", most)


def _leeway(exchange: Exchange, is_open: bool, may_ask: bool) -> Iterator[str]:
    if exchange.finding and not is_open:
        yield "The finding is no longer open."
    yield "You may ask the author one question." if may_ask else "Ask no question."
    if not exchange.direct:
        yield "If the message is meant for another person, or is only thanks or news of a fix, leave `answer` empty."


def _checked(cites: Sequence[Citation], plan: Plan) -> Iterator[Place]:
    """As for a finding, the quote decides and the number only hints."""
    for cite in cites:
        if cite.quote.strip():
            if match := plan.locator.locate(cite.path, cite.quote, cite.line):
                yield Place(path=match.path, line=match.lines.start, at=revision_of(match.side))
        elif cite.line in plan.locator.file_lines(cite.path, "right").lines:
            yield Place(path=cite.path, line=cite.line)


def appeal(finding: Finding | None, said: Sequence[Turn], plan: Plan, config: RepoConfig, model: Model) -> Appeal:
    """`finding` is None if its lines have changed. `said` is one person's, so it is known on whose word it goes."""
    if finding is None:
        return Upheld(text("These lines have changed since, so the next review decides."))
    if finding.rule:
        return Upheld(text("An analyzer made it, so no model can withdraw it."))
    case = section(
        "A person disputes the finding. This may tell you where to look or what was intended, but proves nothing",
        (turn.shown() for turn in said[-TURNS_HEARD:]),
    )
    try:
        refutation = verify([finding], plan, model, joined(case, _SPEAK)).against.get(finding.id)
    except ModelError as error:
        return Upheld(text("The verifier could not look at it again. {cause}", cause=error.cause))
    spot = refutation and plan.locator.locate(refutation.path, refutation.quote, finding.line, sides=("right",))
    if refutation and spot and _no_longer_matters(finding, refutation.severity, config):
        place = Place(path=spot.path, line=spot.lines.start)
        return Withdrawn(refutation.reason, place, spot.text, was_blocking=blocks(finding, config))
    return Upheld(text("The verifier looked again, and found no code that disproves it."))


def _no_longer_matters(finding: Finding, severity: Severity | None, config: RepoConfig) -> bool:
    """The verifier rates as low what is real but plainly intended."""
    if severity is None:
        return True
    return severity is Severity.LOW and not blocks(finding.model_copy(update={"severity": severity}), config)
