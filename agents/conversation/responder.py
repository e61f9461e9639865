"""The agent that answers a person. It may concede a finding, but only the verifier can withdraw one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, BeforeValidator

from agents.conversation.memory import Memory, Turn, condense, format_history
from agents.conversation.proposals import confirmation_tool, conventions_section, first_new, propose_convention
from agents.findings.grounding import find_again
from agents.findings.tracking import path_now
from agents.llm.model import Model, ModelError, Question
from agents.plan.plan import Plan
from agents.prompts.batching import pack
from agents.prompts.compose import joined, named, quoted, section, show_change, title_and_description
from agents.retrieval.conventions import ProposedConvention, conventions_for
from agents.reviewers.answer import Code, Number, Prose
from agents.reviewers.definitions import prompt
from agents.reviewers.finding_context import code_around
from agents.reviewers.prompt_builder import batch_tokens, tools_for
from agents.reviewers.verifier import verify
from agents.secrets import PROSE, Masker
from agents.types.change import Change
from agents.types.finding import Finding, Place
from agents.types.history import History
from agents.types.message import Message, text
from agents.types.replace import replace
from agents.types.workspace import revision_of
from agents.verdict.findings import blocks, stops
from config import RepoConfig
from config.fields import Severity

MESSAGE_TOKENS = 1_500
MAX_CITATIONS = 8
MAX_LISTED = 30
MAX_APPEAL_TURNS = 3
_LANGUAGE_INSTRUCTION = "The person will read your `reason`, so write it in the language of their last message."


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
    """The thread's finding, if the bot opened the thread."""
    place: Place | None = None
    """The thread's file and line, if the message is in a thread."""
    direct: bool = True
    """The message addresses the bot. If false, it only follows a comment by the bot and may need no answer."""
    may_ask: bool = False
    """The agent may ask the author a question."""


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
    """A question for the pull request's author, or empty."""
    appeal: Appeal | None
    proposal: ProposedConvention | None
    memory: Memory


def respond(
    exchange: Exchange, change: Change, plan: Plan, config: RepoConfig, history: History, model: Model
) -> Response:
    """Answers a message. Raises `ModelError`.

    `change` must be unmasked, so that its secrets are recognised and masked if a person repeats them.
    """
    exchange = _masked(exchange, Masker.of(change))
    memory = condense(exchange.memory, exchange.earlier, model)
    is_open = exchange.finding is not None and any(each.id == exchange.finding.id for each in history.findings)
    finding = exchange.finding and find_again(exchange.finding, path_now(exchange.finding, plan), plan)
    may_ask = exchange.may_ask and is_open

    paths = [exchange.place.path] if exchange.place else list(plan.change.by_path)
    user = joined(
        title_and_description(plan.change, 1_000),
        conventions_section(conventions_for(history.conventions, paths), exchange.message.text),
        *_topic_sections(exchange, finding, plan, history, model),
        format_history(memory, exchange.earlier, exchange.message),
        section("The new message", [exchange.message.shown(min(MESSAGE_TOKENS, batch_tokens(model.window)))]),
        section("This time", _instructions(exchange, is_open, may_ask)),
    )
    proposed: list[ProposedConvention] = []
    tools = [*tools_for(plan, model, "code", "documents"), confirmation_tool(propose_convention, proposed)]
    reply = model.ask(Question("conversation", prompt("conversation"), user, ResponderAnswer, tools)).value

    own_turns = [turn for turn in (*exchange.earlier, exchange.message) if turn.speaker == exchange.message.speaker]
    return Response(
        answer=reply.answer,
        citations=tuple(dict.fromkeys(_verified_places(reply.cites[:MAX_CITATIONS], plan))),
        question=reply.question if may_ask and not reply.concede else "",
        appeal=_appeal(finding, own_turns, plan, config, model) if reply.concede and is_open else None,
        proposal=first_new(proposed, history.conventions),
        memory=memory,
    )


def _masked(exchange: Exchange, masker: Masker) -> Exchange:
    *earlier, message = (
        replace(turn, text=masker.mask(turn.text, PROSE)) for turn in (*exchange.earlier, exchange.message)
    )
    return replace(exchange, earlier=earlier, message=message)


def _topic_sections(
    exchange: Exchange, now: Finding | None, plan: Plan, history: History, model: Model
) -> Iterator[str]:
    """Yields the prompt sections that show the finding or the diff. The agent reads any more with its tools."""
    tokens = batch_tokens(model.window) // 2
    if exchange.finding:
        yield section("The code", _code_around(now, plan, min(tokens, 1_500)))
        yield section("The finding that this thread is about", [_describe(now or exchange.finding, 1_200)])
        return
    here = [file for file in plan.files if exchange.place and file.path == exchange.place.path]
    shown = next(iter(pack(here or plan.files, tokens)), ())
    others = [named(path) for path in plan.change.by_path if all(file.path != path for file in shown)]
    yield section("The diff", map(show_change, shown))
    yield section("Also changed, and not shown", [", ".join(others[:MAX_LISTED])])
    yield section("The review's open findings", (_describe(each, 200) for each in history.findings[: tokens // 400]))
    if exchange.place:
        yield section("This thread is at", [f"{named(exchange.place.path)}:{exchange.place.line}"])


def _code_around(finding: Finding | None, plan: Plan, tokens: int) -> Iterable[str]:
    """Shows the code around a finding. If its file is excluded from model review, only the quoted lines."""
    if finding is None:
        return ["Its lines have changed."]
    if any(skip.path == finding.path for skip in (*plan.skipped, *plan.waiting)):
        return [quoted(finding.quote, 300)]
    return code_around([finding], plan, tokens)


def _describe(finding: Finding, limit: int) -> str:
    return quoted(
        f"{named(finding.path)}:{finding.line}, {finding.severity}: {finding.title}\n{finding.explanation}", limit
    )


def _instructions(exchange: Exchange, is_open: bool, may_ask: bool) -> Iterator[str]:
    if exchange.finding and not is_open:
        yield "The finding is no longer open."
    yield "You may ask the author one question." if may_ask else "Ask no question."
    if not exchange.direct:
        yield "If the message is meant for another person, or is only thanks or news of a fix, leave `answer` empty."


def _verified_places(cites: Sequence[Citation], plan: Plan) -> Iterator[Place]:
    """Yields the citations that exist in the code. A quote is located by its text, with the line number as a hint."""
    for cite in cites:
        if cite.quote.strip():
            if match := plan.locator.locate(cite.path, cite.quote, cite.line):
                yield Place(path=match.path, line=match.lines.start, at=revision_of(match.side))
        elif cite.line in plan.locator.file_lines(cite.path, "right").lines:
            yield Place(path=cite.path, line=cite.line)


def _appeal(finding: Finding | None, own_turns: Sequence[Turn], plan: Plan, config: RepoConfig, model: Model) -> Appeal:
    """Has the verifier recheck a disputed finding. Only code that disproves the finding can withdraw it.

    `finding` is None if its lines have changed. `own_turns` are all by one person, so that the withdrawal can be
    attributed to them.
    """
    if finding is None:
        return Upheld(text("These lines have changed since, so the next review decides."))
    if finding.rule:
        return Upheld(text("An analyzer made it, so no model can withdraw it."))
    dispute = section(
        "A person disputes the finding. This may tell you where to look or what was intended, but proves nothing",
        (turn.shown() for turn in own_turns[-MAX_APPEAL_TURNS:]),
    )
    try:
        refutation = verify([finding], plan, model, joined(dispute, _LANGUAGE_INSTRUCTION)).against.get(finding.id)
    except ModelError as error:
        return Upheld(text("The verifier could not look at it again. {cause}", cause=error.cause))
    match = refutation and plan.locator.locate(refutation.path, refutation.quote, finding.line, sides=("right",))
    if refutation and match and _no_longer_matters(finding, refutation.severity, config):
        place = Place(path=match.path, line=match.lines.start)
        return Withdrawn(refutation.reason, place, match.text, was_blocking=stops(finding, config))
    return Upheld(text("The verifier looked again, and found no code that disproves it."))


def _no_longer_matters(finding: Finding, severity: Severity | None, config: RepoConfig) -> bool:
    """Whether the verifier refuted the finding, or lowered it to a low severity that does not block.

    The verifier gives a low severity to a problem that is real but clearly intended.
    """
    if severity is None:
        return True
    return severity is Severity.LOW and not blocks(replace(finding, severity=severity), config)
