"""What a model is shown of a conversation, which costs about the same however long that grows.

The last turns go word for word and the rest as a rolling summary. A summary cannot know what will matter later, so
the opening message and the old turns that best match the new one are brought back as well.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from pydantic import BaseModel

from agents.llm.model import Model, ModelError, Question
from agents.llm.tokens import clip, estimate
from agents.prompts.compose import joined, prompt, quoted, section
from agents.retrieval.passages import best_first
from agents.reviewers.answer import Prose

TURN_TOKENS = 500
RECENT_TOKENS = 700
"""Past this, turns are folded into the summary until half of it is left, so that most answers take one call."""
SUMMARY_TOKENS = 300
OPENING_TOKENS = 150
RECALLED_TOKENS = 200
FOLDED_TOKENS = 2_000
"""In one call, as when a long thread's summary was lost."""

_CUT = " [cut]"


@dataclass(frozen=True)
class Turn:
    id: int
    """Later turns have larger ones."""
    speaker: str
    text: str

    def shown(self, tokens: int = TURN_TOKENS) -> str:
        return f"{self.speaker}:\n{quoted(clip(self.text, tokens, _CUT), len(self.text) + len(_CUT))}"


class Memory(BaseModel, frozen=True):
    summary: str = ""
    through: int = 0
    """The id of the last turn that it covers."""


class Summary(BaseModel):
    summary: Prose


def condense(memory: Memory, turns: Sequence[Turn], model: Model) -> Memory:
    """If the model fails, the turns stay unfolded, and the next message tries again."""
    recent = [turn for turn in turns if turn.id > memory.through]
    if len(_within(recent, RECENT_TOKENS)) == len(recent):
        return memory
    old = recent[: -len(_within(recent[::-1], RECENT_TOKENS // 2))]
    while old:
        part = _within(old, FOLDED_TOKENS)
        user = joined(section("The summary so far", [quoted(memory.summary)]), _listed("What was said next", part))
        try:
            answer = model.ask(Question("summariser", prompt("summariser"), user, Summary, tier="fast"))
        except ModelError:
            break
        summary = clip(answer.value.summary, SUMMARY_TOKENS, _CUT) or memory.summary
        memory, old = Memory(summary=summary, through=part[-1].id), old[len(part) :]
    return memory


def recollection(memory: Memory, turns: Sequence[Turn], message: Turn) -> str:
    recent = _within([turn for turn in reversed(turns) if turn.id > memory.through], RECENT_TOKENS)[::-1]
    opening, old = turns[: len(turns) - len(recent)][:1], turns[1 : len(turns) - len(recent)]
    recalled = _within([old[at] for at in best_first(message.text, [turn.text for turn in old])], RECALLED_TOKENS)
    return joined(
        section("How the conversation began", (turn.shown(OPENING_TOKENS) for turn in opening)),
        section("A summary of what was said earlier", [quoted(memory.summary)]),
        _listed("Earlier turns that may bear on the new message", sorted(recalled, key=lambda turn: turn.id)),
        _listed("The last turns", recent),
    )


def _within(turns: Sequence[Turn], tokens: int) -> Sequence[Turn]:
    """As many of the first turns as fit, and at least one."""
    totals = accumulate(estimate(turn.shown()) for turn in turns)
    return turns[: next((max(count, 1) for count, total in enumerate(totals) if total > tokens), len(turns))]


def _listed(title: str, turns: Iterable[Turn]) -> str:
    return section(title, (turn.shown() for turn in turns))
