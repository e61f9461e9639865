"""`/review deep`: the only place where a model directs the work. It chooses who reads what, and nothing else.

Specialists cannot call other specialists. Their findings go straight to `merge_findings`, so the supervisor can
neither drop a finding nor invent one.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from threading import Lock

from agents.findings.duplicates import without_known
from agents.findings.grounding import find_again
from agents.findings.tracking import DEEP_REVIEW, path_now
from agents.llm.model import MAX_ROUNDS, Model, ModelError, Question, Tool
from agents.llm.tools import tool
from agents.plan.plan import Plan, ReviewOptions
from agents.prompts.batching import Files, pack, risk, size
from agents.prompts.compose import joined, named, quoted, section, title_and_description
from agents.reviewers.answer import Done
from agents.reviewers.definitions import Specialist, prompt, specialists
from agents.reviewers.prompt_builder import PromptBuilder, batch_tokens
from agents.reviewers.reviewer import BatchReader, BatchResult
from agents.secrets import PROSE, Masker
from agents.types.change import Change
from agents.types.finding import Finding
from agents.types.history import History
from agents.types.message import Message, listing, text
from agents.types.replace import replace
from agents.types.review import AgentReport
from config import RepoConfig

NAME = "supervisor"
MAX_CONSULTATIONS = 12
MAX_TOKENS = 200_000
"""The deep review's token budget. A specialist is not started if its estimate would exceed it."""
MAX_FINDINGS_LISTED = 10


@dataclass(frozen=True)
class DeepReviewResult:
    findings: tuple[Finding, ...]
    notes: tuple[Message, ...]
    """Who read what, and what failed. A failure causes no hold, because the ordinary review reads every file."""
    read_any: bool = False


def is_deep(options: ReviewOptions) -> bool:
    return options.focus is not None


def supervisor(
    options: ReviewOptions,
    change: Change,
    plan: Plan,
    config: RepoConfig,
    history: History,
    model: Model,
    prompt_builder: PromptBuilder,
    reports: list[AgentReport],
) -> DeepReviewResult:
    if not plan.files:
        return DeepReviewResult((), (text("There is no file to read."),))
    carried = (find_again(finding, path_now(finding, plan), plan) for finding in history.findings)
    known = [*(finding for report in reports for finding in report.findings), *filter(None, carried)]
    consultations = _Consultations(plan, config, history, model, prompt_builder)
    max_files = batch_tokens(model.window) // 40
    riskiest = sorted(plan.files, key=risk, reverse=True)[:max_files]
    user = joined(
        title_and_description(plan.change, 1_000),
        section(
            "Changed files, riskiest first", (f"{named(f.path)} +{len(f.added)} -{len(f.removed)}" for f in riskiest)
        ),
        section("Already found", dict.fromkeys(map(_headline, known[: max_files // 4]))),
        section("The requester's focus", [quoted(Masker.of(change).mask(options.focus or "", PROSE), 1_000)]),
    )
    system = prompt(NAME).format(rounds=MAX_ROUNDS, consultations=MAX_CONSULTATIONS)
    try:
        model.ask(Question(NAME, system, user, Done, [consultations.tool(each) for each in specialists(config)]))
    except ModelError as error:
        consultations.failures[error.cause].add(NAME)
    return DeepReviewResult(
        without_known(consultations.findings, known),
        tuple(dict.fromkeys(consultations.notes())),
        bool(consultations.read),
    )


def supervisor_crashed() -> DeepReviewResult:
    return DeepReviewResult((), (text("The deep review met an internal error. The operator's log has the details."),))


def deep_findings(deep_review: DeepReviewResult) -> AgentReport:
    """Reports the deep review's findings. With no score and no unreviewed parts, only they affect the verdict."""
    return AgentReport(DEEP_REVIEW, findings=deep_review.findings)


class _Consultations:
    """Offers the specialists as tools, enforces their limits and collects their results. Thread-safe."""

    def __init__(
        self, plan: Plan, config: RepoConfig, history: History, model: Model, prompt_builder: PromptBuilder
    ) -> None:
        self._plan, self._config, self._history, self._model = plan, config, history, model
        self._prompt_builder = prompt_builder
        self.findings: list[Finding] = []
        self.failures: dict[Message, set[str]] = defaultdict(set)
        """The agents that failed, by cause, so that each cause is reported once."""
        self._limits: list[Message] = []
        self.read: dict[str, set[str]] = defaultdict(set)
        self._spent_before = model.usage.tokens
        self._count = self._reserved = 0
        self._lock = Lock()

    def tool(self, specialist: Specialist) -> Tool:
        def consult(paths: list[str], question: str = "") -> str:
            return self._consult(specialist, paths, question)

        plain = tool(consult, timeout=None)
        return replace(plain, name=f"ask_{specialist.reviewer.name}", description=specialist.description)

    def notes(self) -> Iterator[Message]:
        for name, paths in sorted(self.read.items()):
            yield text("The {agent} agent read {paths}.", agent=name, paths=listing(sorted(paths), 5))
        if not (self.read or self.failures or self._limits):
            yield text("The supervisor called no specialist.")
        for cause, names in self.failures.items():
            if len(names) == 1:
                yield text("The {agent} agent failed. {cause}", agent=min(names), cause=cause)
            else:
                yield text("These agents failed: {agents}. {cause}", agents=listing(sorted(names), 5), cause=cause)
        yield from self._limits

    def _consult(self, specialist: Specialist, paths: Sequence[str], question: str) -> str:
        reviewer = replace(specialist.reviewer, focus=question)
        files = [f for f in self._plan.files if f.path in paths and any(map(reviewer.match.matches, f.names))]
        if not files:
            raise ValueError("none of those is a changed file that this specialist reads.")
        batches = pack(files, batch_tokens(self._model.window))
        reserved = self._reserve(batches)
        try:
            reader = BatchReader(reviewer, self._prompt_builder, self._plan, self._config, self._history, self._model)
            results = reader.read_all(batches)
        finally:
            with self._lock:
                self._reserved -= reserved
        return "\n".join(line for result in results for line in self._record(specialist, result))

    def _reserve(self, batches: Sequence[Files]) -> int:
        """Reserves and returns an estimate of the tokens needed: twice the diff, plus a prompt. Raises at a limit."""
        tokens = sum(2 * sum(map(size, batch)) + 2_000 for batch in batches)
        with self._lock:
            if self._count >= MAX_CONSULTATIONS:
                self._limits.append(text("The limit of {limit} readings was reached.", limit=MAX_CONSULTATIONS))
                raise ValueError("there are no calls left. Finish.")
            if self._model.usage.tokens - self._spent_before + self._reserved + tokens > MAX_TOKENS:
                self._limits.append(text("A reading was left out to keep within {limit:,} tokens.", limit=MAX_TOKENS))
                raise ValueError("too few tokens are left for that. Name fewer files, or finish.")
            self._count += 1
            self._reserved += tokens
        return tokens

    def _record(self, specialist: Specialist, result: BatchResult) -> list[str]:
        """Keeps a specialist's findings, and returns a short summary of them for the supervisor."""
        name = specialist.reviewer.name
        with self._lock:
            self.findings += [replace(each, source=specialist.source, id="") for each in result.findings]
            if result.failure:
                self.failures[result.failure.cause].add(name)
                return ["The specialist failed."]
            self.read[name].update(result.paths)
        listed = map(_headline, result.findings[:MAX_FINDINGS_LISTED])
        return [quoted(result.note, 400), f"Findings: {len(result.findings)}", *listed]


def _headline(finding: Finding) -> str:
    return quoted(f"{named(finding.path)}:{finding.line}, {finding.severity}: {finding.title}", 300)
