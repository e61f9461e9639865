"""Checks the model, through the same client that reviews use."""

import secrets
from collections.abc import Generator, Iterator, Sequence
from urllib.parse import urlsplit

from pydantic import BaseModel

from agents.llm import ModelServer
from agents.llm.dialect import Quirk, base_url
from agents.llm.model import ModelError, Question, Tool, TooLong
from agents.llm.tokens import estimate
from agents.llm.tools import tool
from agents.reviewers.prompt_builder import LARGE_WINDOW, MAX_BATCH_TOKENS
from agents.types.replace import replace
from agents.workflow.trace import Span, Trace
from bot.doctor.result import Diagnosis, ok, problem, skipped, warning
from config.settings import Settings

MAX_PROMPT_TOKENS = 4 * MAX_BATCH_TOKENS
"""About the largest prompt that a review sends. Testing a larger one would only cost money."""
MIN_PROMPT_TOKENS = 500
FILLER = "    if order.total > limit: notify(order.owner, reason)\n"
RAISE_WINDOW = "Raise the server's window (for Ollama, OLLAMA_CONTEXT_LENGTH)"

RETRY_SECONDS = 60
"""Seconds for which a test waits out a rate limit."""
PAGE_RETRY_SECONDS, PAGE_TIMEOUT = 3, 45
"""While someone waits for a page: the seconds to wait out a rate limit, and to wait for an answer."""
NO_MODEL_REMEDY = "Give a key or a server at /setup/model, or in OPENAI_API_KEY or OPENAI_BASE_URL."


class NumberAnswer(BaseModel):
    number: str


class ModelTest:
    """Asks one model test questions. It falls back on no other model, as that would hide a failure."""

    def __init__(self, settings: Settings, name: str, retry_seconds: float = RETRY_SECONDS) -> None:
        # When the fallback model is the one tested, it stays set, so that an error names DIFFJURY_FALLBACK_MODEL.
        fallback = name if name == settings.fallback_model != settings.model else None
        self._server = ModelServer(replace(settings, model=name, fallback_model=fallback), give_up_after=retry_seconds)
        self._trace = Trace()
        self.number = str(10**6 + secrets.randbelow(9 * 10**6))

    @property
    def calls(self) -> list[Span]:
        """The model calls made for the last question."""
        return [span for span in self._trace.spans if span.kind == "model"]

    @property
    def window(self) -> int:
        """The configured context window, or a smaller one that the server reported or truncated to."""
        return self._server.session(trace=Trace()).window

    def finds_number(self, prompt: str, tools: Sequence[Tool] = ()) -> bool:
        self._trace = Trace()
        question = Question("doctor", "Find the number of the ticket.", prompt, NumberAnswer, tools)
        return self.number in self._server.session(trace=self._trace).ask(question).value.number

    def failure(self, topic: str, what: str, error: ModelError) -> Diagnosis:
        last_error = next((span.error for span in reversed(self.calls) if span.error), "")
        message = f"{what} The last error: {' '.join(last_error.split())[:300]}" if last_error else what
        return problem(topic, message, str(error), "change_model")


def check(settings: Settings) -> Generator[Diagnosis, None, None]:
    if not settings.has_model:
        yield warning(
            "model",
            "None is set, so only the analyzers run and nothing is approved. A service that had one holds its reviews.",
            NO_MODEL_REMEDY,
        )
        return
    main = ModelTest(settings, settings.model)
    yield (answered := _answers(main, settings.model, settings.place("model")))
    if answered.status == "problem":
        yield skipped("model", "The other model tests need an answer first.")
        return
    yield _structure(main.calls)
    yield _tools(main)
    yield _window(main, settings)
    yield from _other_models(settings)


def check_quickly(settings: Settings) -> Iterator[Diagnosis]:
    """Asks each model for one short, structured answer. Reviews work without the fallback, so it only warns."""
    settings = replace(settings, model_timeout=min(settings.model_timeout or PAGE_TIMEOUT, PAGE_TIMEOUT))
    needed = settings.model, settings.fast_model
    for name in dict.fromkeys(filter(None, (*needed, settings.fallback_model))):
        test = ModelTest(settings, name, PAGE_RETRY_SECONDS)
        try:
            test.finds_number(f"The number of the ticket is {test.number}.")
        except ModelError as error:
            failure = test.failure("model", f"{name}, on {server_name(settings)}, gave no answer.", error)
            yield failure if name in needed else warning("model", failure.message, failure.remedy)
            return
        yield ok("model", f"{name} answered the test, on {server_name(settings)}.")


def server_name(settings: Settings) -> str:
    return urlsplit(base_url(settings)).netloc.rpartition("@")[2]


def _answers(test: ModelTest, name: str, place: str) -> Diagnosis:
    which = f"{name} ({place})"
    try:
        right = test.finds_number(f"The number of the ticket is {test.number}.")
    except ModelError as error:
        return test.failure("model", f"{which} gave no answer.", error)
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


def _tools(test: ModelTest) -> Diagnosis:
    def look_up_ticket() -> str:
        """Gives the number of the ticket."""
        return test.number

    try:
        if test.finds_number("Call look_up_ticket to learn the number.", [tool(look_up_ticket)]):
            return ok("tools", "The model calls a tool and uses its result.")
    except ModelError as error:
        return test.failure("tools", "A question with a tool failed.", error)
    refused = any(Quirk.NO_TOOLS.name in call.data["dialect"] for call in test.calls)
    return warning(
        "tools",
        f"{'The server refuses them' if refused else 'The model did not use one'}, so reviewers cannot look code up.",
        "Choose a model that calls tools. vLLM needs --enable-auto-tool-choice, and llama.cpp --jinja.",
    )


def _window(test: ModelTest, settings: Settings) -> Diagnosis:
    configured, place = settings.context_tokens, settings.place("context_tokens")
    wanted = min(configured * 3 // 4, MAX_PROMPT_TOKENS)
    try:
        read = _longest_read(test, wanted)
    except ModelError as error:
        return test.failure("window", f"A prompt of up to {wanted:,} tokens, as a large review sends, failed.", error)
    if not read:
        return problem(
            "window", f"Not even {min(wanted, 2 * MIN_PROMPT_TOKENS):,} tokens were read whole.", f"{RAISE_WINDOW}."
        )
    if test.window < configured or read < wanted:
        real = test.window if test.window < configured else read
        message = f"The model reads {'' if real != read else 'about '}{real:,} tokens, not {configured:,}."
        return problem("window", message, f"{RAISE_WINDOW}, or set {place} to {max(real, 1000)}.")
    if configured < LARGE_WINDOW:
        message = f"With {configured:,} tokens, reviewers get no tools and no surrounding code."
        return warning("window", message, f"{RAISE_WINDOW} and {place} to {LARGE_WINDOW} or more.")
    return ok("window", f"A prompt of about {read:,} tokens was read whole. The setting is {configured:,}.")


def _longest_read(test: ModelTest, tokens: int) -> int:
    """Halves the prompt until the model can repeat its first line. This also detects silent truncation."""
    while tokens >= MIN_PROMPT_TOKENS:
        filler = FILLER * (tokens * 100 // estimate(FILLER * 100))
        try:
            if test.finds_number(f"The number of the ticket is {test.number}.\n\n{filler}\nWhat was its number?"):
                return tokens
        except TooLong:
            pass
        tokens = min(tokens // 2, test.window * 3 // 4)
    return 0


def _other_models(settings: Settings) -> Iterator[Diagnosis]:
    for field in ("fast_model", "fallback_model"):
        if (name := getattr(settings, field)) and name != settings.model:
            yield _answers(ModelTest(settings, name), name, settings.place(field))
    if name := settings.embedding_model:
        try:
            ModelServer(settings, give_up_after=RETRY_SECONDS).session(trace=Trace()).embed(["ticket"])
        except ModelError as error:
            yield problem("model", f"{name} (DIFFJURY_EMBEDDING_MODEL) gave no vector.", str(error))
        else:
            yield ok("model", f"{name} (DIFFJURY_EMBEDDING_MODEL) answers.")
