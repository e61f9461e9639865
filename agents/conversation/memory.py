"""Keeps a conversation's prompt at about the same size, however long the conversation grows.

Recent turns are shown in full and older ones as a rolling summary. A summary may drop what matters later, so the
opening message and the old turns that best match the new message are shown too.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from pydantic import BaseModel

from agents.llm.model import Model, ModelError, Question
from agents.llm.tokens import clip, estimate
from agents.prompts.compose import joined, quoted, section
from agents.retrieval.passages import best_first
from agents.reviewers.answer import Prose
from agents.reviewers.definitions import prompt

TURN_TOKENS = 500
RECENT_TOKENS = 700
"""Above this, turns are summarised until half of it is left, so that most answers need no summary call."""
SUMMARY_TOKENS = 300
OPENING_TOKENS = 150
RECALLED_TOKENS = 200
SUMMARY_INPUT_TOKENS = 2_000
"""The most to summarise in one call. A long thread whose summary was lost takes several calls."""

_CUT = " [cut]"


@dataclass(frozen=True)
class Turn:
    id: int
    """Increases with each turn."""
    speaker: str
    text: str

    def shown(self, tokens: int = TURN_TOKENS) -> str:
        return f"{self.speaker}:\n{quoted(clip(self.text, tokens, _CUT), len(self.text) + len(_CUT))}"


class Memory(BaseModel, frozen=True):
    summary: str = ""
    through: int = 0
    """The id of the last turn that the summary covers."""


class Summary(BaseModel):
    summary: Prose


def condense(memory: Memory, turns: Sequence[Turn], model: Model) -> Memory:
    """Summarises older turns once the recent ones exceed their budget. If the model fails, the next message retries."""
    recent = [turn for turn in turns if turn.id > memory.through]
    if len(_first_turns(recent, RECENT_TOKENS)) == len(recent):
        return memory
    old = recent[: -len(_first_turns(recent[::-1], RECENT_TOKENS // 2))]
    while old:
        part = _first_turns(old, SUMMARY_INPUT_TOKENS)
        user = joined(
            section("The summary so far", [quoted(memory.summary)]), _turns_section("What was said next", part)
        )
        try:
            answer = model.ask(Question("summariser", prompt("summariser"), user, Summary, tier="fast"))
        except ModelError:
            break
        summary = clip(answer.value.summary, SUMMARY_TOKENS, _CUT) or memory.summary
        memory, old = Memory(summary=summary, through=part[-1].id), old[len(part) :]
    return memory


def format_history(memory: Memory, turns: Sequence[Turn], message: Turn) -> str:
    """Formats the earlier conversation for the prompt that answers `message`."""
    recent = _first_turns([turn for turn in reversed(turns) if turn.id > memory.through], RECENT_TOKENS)[::-1]
    opening, old = turns[: len(turns) - len(recent)][:1], turns[1 : len(turns) - len(recent)]
    recalled = _first_turns([old[at] for at in best_first(message.text, [turn.text for turn in old])], RECALLED_TOKENS)
    return joined(
        section("How the conversation began", (turn.shown(OPENING_TOKENS) for turn in opening)),
        section("A summary of what was said earlier", [quoted(memory.summary)]),
        _turns_section("Earlier turns that may bear on the new message", sorted(recalled, key=lambda turn: turn.id)),
        _turns_section("The last turns", recent),
    )


def _first_turns(turns: Sequence[Turn], tokens: int) -> Sequence[Turn]:
    """Returns as many leading turns as fit in `tokens`, and at least one."""
    totals = accumulate(estimate(turn.shown()) for turn in turns)
    return turns[: next((max(count, 1) for count, total in enumerate(totals) if total > tokens), len(turns))]


def _turns_section(title: str, turns: Iterable[Turn]) -> str:
    return section(title, (turn.shown() for turn in turns))
