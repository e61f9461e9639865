"""The model, asked through the same client as in a review."""

import secrets
from collections.abc import Generator, Iterator, Sequence

from pydantic import BaseModel

from agents.llm import ModelServer
from agents.llm.dialect import Quirk
from agents.llm.model import ModelError, Question, Tool, TooLong
from agents.llm.tokens import estimate
from agents.llm.tools import tool
from agents.reviewers.prompt_builder import LARGE_WINDOW, MAX_BATCH_TOKENS
from agents.workflow.trace import Span, Trace
from bot.doctor.result import Diagnosis, ok, problem, skipped, warning
from config.settings import Settings, variable

MAX_PROMPT_LENGTH = 4 * MAX_BATCH_TOKENS
"""About the most that a review sends at once. Proving a window beyond it would only cost money."""
SHORTEST_PROMPT = 500
FILLER = "    if order.total > limit: notify(order.owner, reason)\n"
WIDEN = "Raise the server's window (for Ollama, OLLAMA_CONTEXT_LENGTH)"


class NumberAnswer(BaseModel):
    number: str


class ModelTest:
    """Questions to one model. No fallback covers for it."""

    def __init__(self, settings: Settings, name: str) -> None:
        self._server = ModelServer(settings.model_copy(update={"model": name, "fallback_model": None}))
        self._trace = Trace()
        self.number = str(10**6 + secrets.randbelow(9 * 10**6))

    @property
    def calls(self) -> list[Span]:
        """Those of the last question."""
        return [span for span in self._trace.spans if span.kind == "model"]

    @property
    def window(self) -> int:
        """The setting, unless the server has stated a smaller one or was seen to cut to it."""
        return self._server.session(trace=Trace()).window

    def finds_number(self, prompt: str, tools: Sequence[Tool] = ()) -> bool:
        self._trace = Trace()
        question = Question("doctor", "Find the number of the ticket.", prompt, NumberAnswer, tools)
        return self.number in self._server.session(trace=self._trace).ask(question).value.number

    def failure(self, topic: str, what: str, error: ModelError) -> Diagnosis:
        said = next((span.error for span in reversed(self.calls) if span.error), "")
        return problem(topic, f"{what} The last error: {' '.join(said.split())[:300]}" if said else what, str(error))


def check(settings: Settings) -> Generator[Diagnosis, None, None]:
    if not settings.has_model:
        remedy = "Set OPENAI_API_KEY, or OPENAI_BASE_URL for a server of your own, or give them at /setup."
        yield warning(
            "model",
            "None is set, so only the analyzers run and nothing is approved. A service that had one holds its reviews.",
            remedy,
        )
        return
    main = ModelTest(settings, settings.model)
    yield (answered := _answers(main, settings.model, "model"))
    if answered.status == "problem":
        yield skipped("model", "Structured output, tools, the window and the other models wait for an answer.")
        return
    yield _structure(main.calls)
    yield _tools(main)
    yield _window(main, settings.context_tokens)
    yield from _others(settings)


def _answers(trial: ModelTest, name: str, field: str) -> Diagnosis:
    which = f"{name} ({variable(field)})"
    try:
        right = trial.finds_number(f"The number of the ticket is {trial.number}.")
    except ModelError as error:
        return trial.failure("model", f"{which} gave no answer.", error)
    if not right:
        return problem("model", f"{which} could not repeat a number.", "Choose a stronger model.")
    return ok("model", f"{which} answers.")


def _structure(calls: Sequence[Span]) -> Diagnosis:
    answered = [call for call in calls if not call.error and call.name == "doctor"]
    quirks, remedy = answered[-1].data["dialect"], "Choose a server and model that follow a JSON schema."
    if len(answered) > 1:
        return warning("answers", "The first was not the JSON asked for, and cost a second call.", remedy)
    if Quirk.NO_JSON_MODE.name in quirks:
        return warning("answers", "The server has no structured output, so only the prompt asks for JSON.", remedy)
    return ok("answers", f"Structured, by {'JSON mode' if Quirk.NO_SCHEMA.name in quirks else 'JSON schema'}.")


def _tools(trial: ModelTest) -> Diagnosis:
    def look_up_ticket() -> str:
        """Gives the number of the ticket."""
        return trial.number

    try:
        if trial.finds_number("Call look_up_ticket to learn the number.", [tool(look_up_ticket)]):
            return ok("tools", "The model calls a tool and uses its result.")
    except ModelError as error:
        return trial.failure("tools", "A question with a tool failed.", error)
    refused = any(Quirk.NO_TOOLS.name in call.data["dialect"] for call in trial.calls)
    return warning(
        "tools",
        f"{'The server refuses them' if refused else 'The model did not use one'}, so reviewers cannot look code up.",
        "Choose a model that calls tools. vLLM needs --enable-auto-tool-choice, and llama.cpp --jinja.",
    )


def _window(trial: ModelTest, configured: int) -> Diagnosis:
    wanted = min(configured * 3 // 4, MAX_PROMPT_LENGTH)
    try:
        read = _longest_read(trial, wanted)
    except ModelError as error:
        return trial.failure("window", f"A prompt of up to {wanted:,} tokens, as a large review sends, failed.", error)
    if not read:
        return problem("window", f"Not even {min(wanted, 2 * SHORTEST_PROMPT):,} tokens were read whole.", f"{WIDEN}.")
    if trial.window < configured or read < wanted:
        real = trial.window if trial.window < configured else read
        found = f"The model reads {'' if real != read else 'about '}{real:,} tokens, not {configured:,}."
        return problem("window", found, f"{WIDEN}, or set DIFFJURY_CONTEXT_TOKENS={max(real, 1000)}.")
    if configured < LARGE_WINDOW:
        found = f"With {configured:,} tokens, reviewers get no tools and no surrounding code."
        return warning("window", found, f"{WIDEN} and DIFFJURY_CONTEXT_TOKENS to {LARGE_WINDOW} or more.")
    return ok("window", f"A prompt of about {read:,} tokens was read whole. The setting is {configured:,}.")


def _longest_read(trial: ModelTest, tokens: int) -> int:
    """Halves the prompt until its first line comes back, which also finds a cut that no token count shows."""
    while tokens >= SHORTEST_PROMPT:
        filler = FILLER * (tokens * 100 // estimate(FILLER * 100))
        try:
            if trial.finds_number(f"The number of the ticket is {trial.number}.\n\n{filler}\nWhat was its number?"):
                return tokens
        except TooLong:
            pass
        tokens = min(tokens // 2, trial.window * 3 // 4)
    return 0


def _others(settings: Settings) -> Iterator[Diagnosis]:
    for field in ("fast_model", "fallback_model"):
        if (name := getattr(settings, field)) and name != settings.model:
            yield _answers(ModelTest(settings, name), name, field)
    if name := settings.embedding_model:
        try:
            ModelServer(settings).session(trace=Trace()).embed(["ticket"])
        except ModelError as error:
            yield problem("model", f"{name} (DIFFJURY_EMBEDDING_MODEL) gave no vector.", str(error))
        else:
            yield ok("model", f"{name} (DIFFJURY_EMBEDDING_MODEL) answers.")
