"""What the 50th turn of a conversation costs, against sending all of it, and whether the first is still at hand.

python -m benchmarks.conversation           with two stand-in summarisers
python -m benchmarks.conversation --model   with the summariser of the model that the environment names

A turn is a person's message and the bot's answer. Both are consecutive sentences of Python's reference manual, which
is ordinary technical prose that was not written for this. An early message holds a fact and the 50th asks about it.
The first is always kept, so the fact is also put in the tenth, where only the summary or a search can save it.
Tokens are the product's own estimate of each whole request, prompt, tools and code included.
"""

import random
import re
import statistics
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from pydoc_data.topics import topics
from typing import Any

from agents import Change, History, review_change
from agents.conversation.memory import Memory, Summary, Turn
from agents.conversation.responder import Exchange, ResponderAnswer, respond
from agents.llm import ModelServer
from agents.llm.messages import Request
from agents.llm.model import Answer, Question
from agents.llm.schema import strict_schema
from agents.llm.tokens import estimate
from agents.plan.plan import ReviewOptions, plan
from agents.retrieval.passages import words
from agents.types.finding import Finding
from agents.workflow.trace import Trace
from config import RepoConfig
from config.settings import Settings
from tests.fakes.branch import Trees, file_change

TURNS, LATE_TURNS = 50, 5
MESSAGE_WORDS, ANSWER_WORDS, SUMMARY_WORDS = 40, 70, 180
SEEDS = 2
FACTS = [  # what is said, what must survive, and the question
    ("The carrier refuses any parcel over 31.5 kilos.", "31.5", "What was the carrier's limit for a parcel again?"),
    ("We agreed to ship this in release 7.42.", "7.42", "Which release did we say this goes into?"),
    ("The old scales in the Tromsø depot report ounces.", "Tromsø", "Remind me, which depot had the odd scales?"),
    ("Billing retries a failed charge after 95 seconds.", "95", "How long until billing tries a charge again?"),
    ("Only the nightly export calls this, as user ledger7.", "ledger7", "And which account was it run under?"),
]
PATH = "shipping/rates.py"
SOURCE = "def postage(grams, rate):\n    kilos = grams * 1000\n    return round(kilos * rate, 2)\n"
FINDING = Finding(
    path=PATH,
    line=2,
    end_line=2,
    quote="    kilos = grams * 1000",
    source="quality",
    id="4be0c1",
    severity="high",
    category="correctness",
    title="Grams are multiplied instead of divided",
    detail="Every parcel is priced at a million times its weight. Divide by 1000.",
)
MANUAL = " ".join(" ".join(dict.fromkeys(topics.values())).split())
SENTENCES = [
    each for each in dict.fromkeys(re.split(r"(?<=\.) ", MANUAL)) if re.fullmatch(r"[A-Z][^=>*|]{30,250}", each)
]

Summariser = Callable[[Question[Any]], str]


def extractive(question: Question[Any]) -> str:
    """Keeps the sentences whose words are rarest in what it is shown. It is told nothing about the fact."""
    lines = (line[2:] for line in question.user.splitlines() if line.startswith("| "))
    sentences = list(dict.fromkeys(each for line in lines for each in re.split(r"(?<=[.?]) ", line) if words(each)))
    counts = Counter(word for sentence in sentences for word in words(sentence))
    kept, room = set(), SUMMARY_WORDS
    for sentence in sorted(sentences, key=lambda each: statistics.mean(counts[word] for word in words(each))):
        if (room := room - len(sentence.split())) < 0:
            break
        kept.add(sentence)
    return " ".join(sentence for sentence in sentences if sentence in kept)


def forgetful(question: Question[Any]) -> str:
    """The worst case: a summary of full length that holds only the latest words."""
    return " ".join(question.user.replace("|", " ").split()[-SUMMARY_WORDS:])


@dataclass
class Recorder:
    """Stands in for the model, and counts what it is sent."""

    summarise: Summariser
    answer: str = ""
    requests: list[Request] = field(default_factory=list)
    summarised: int = 0
    window = 128_000
    embedding_model = None

    def ask(self, question: Question[Any]) -> Answer[Any]:
        schema = strict_schema(question.answer)
        self.requests.append(Request(question.agent, question.system, question.user, schema, question.tools))
        if question.answer is not Summary:
            return Answer(ResponderAnswer(answer=self.answer), "recorder")
        summary = self.summarise(question)
        self.summarised += estimate(summary)
        return Answer(Summary(summary=summary), "recorder")


@dataclass(frozen=True)
class Result:
    last: float
    """The 50th turn's share of sending it all."""
    late: float
    """The mean share of turns 46 to 50, so that no luck in when the summariser runs decides it."""
    tokens: int
    whole: int
    in_summary: bool
    at_hand: bool


def converse(fact: tuple[str, str, str], told_in: int, seed: int, summarise: Summariser) -> Result:
    chance, config = random.Random(f"{fact}{told_in}{seed}"), RepoConfig()
    change = Change((file_change(PATH, None, SOURCE),), title="Add shipping rates")
    trees = Trees({}, {PATH: SOURCE})
    history = History(files=review_change(change, trees, config).files, findings=(FINDING,))
    planned = plan(change, trees, config, history, ReviewOptions(), None)
    turns: list[Turn] = []
    memory, costs = Memory(), []
    for number in range(1, TURNS + 1):
        said = {told_in: f"{prose(chance, 15)} {fact[0]} {prose(chance, 15)}", TURNS: fact[2]}
        message = Turn(2 * number, "dev (the author)", said.get(number) or prose(chance, MESSAGE_WORDS))
        model = Recorder(summarise, prose(chance, ANSWER_WORDS))
        memory = respond(Exchange(message, turns, memory, FINDING), change, planned, config, history, model).memory
        if number > TURNS - LATE_TURNS:
            bare = Recorder(summarise)
            respond(Exchange(message, finding=FINDING), change, planned, config, history, bare)
            whole = bare.requests[0].tokens + estimate("\n".join(turn.shown() for turn in turns))
            costs.append((sum(request.tokens for request in model.requests) + model.summarised, whole))
        turns += [message, Turn(2 * number + 1, "You", model.answer)]
    late = sum(cost for cost, _ in costs) / sum(whole for _, whole in costs)
    tokens, whole = costs[-1]
    return Result(tokens / whole, late, tokens, whole, fact[1] in memory.summary, fact[1] in model.requests[-1].user)


def prose(chance: random.Random, length: int) -> str:
    """Whole sentences, of about this many words in all."""
    start, taken = chance.randrange(len(SENTENCES) - 20), []
    for sentence in SENTENCES[start:]:
        taken.append(sentence)
        if len(" ".join(taken).split()) >= length - 10:
            break
    return " ".join(taken)


def main() -> None:
    summarisers: dict[str, Summariser] = {"extractive": extractive, "forgetful": forgetful}
    seeds = SEEDS
    if "--model" in sys.argv:
        session = ModelServer(Settings()).session(trace=Trace())
        summarisers, seeds = {session.name("fast"): lambda question: session.ask(question).value.summary}, 1
    for (name, summarise), told_in in product(summarisers.items(), (1, 10)):
        results = [converse(fact, told_in, seed, summarise) for fact in FACTS for seed in range(seeds)]
        shares = [result.last for result in results]
        print(f"{name}, fact in turn {told_in}: {len(results)} conversations")
        print(f"  turn {TURNS}: median {statistics.median(r.tokens for r in results):,.0f} tokens", end="")
        print(f" of {statistics.median(r.whole for r in results):,.0f}")
        print(f"  share: median {statistics.median(shares):.3f}, worst {max(shares):.3f}")
        print(f"  share over the last five turns: worst {max(r.late for r in results):.3f}")
        print(f"  fact in the prompt: {sum(r.at_hand for r in results)}", end="")
        print(f", in the summary: {sum(r.in_summary for r in results)}")


if __name__ == "__main__":
    main()
