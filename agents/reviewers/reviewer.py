"""Runs one agent over a change, batch by batch, and turns its answers into findings."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from agents.findings.duplicates import distance
from agents.findings.grounding import find_again, place
from agents.llm.model import Model, ModelError, TooLong
from agents.plan.plan import Plan
from agents.prompts.batching import Files, Risk, pack, risk, size
from agents.prompts.compose import joined, named, quoted, section
from agents.reviewers.answer import Assessment, Claim
from agents.reviewers.definitions import Reviewer
from agents.reviewers.prompt_builder import MIN_BATCH_TOKENS, PromptBuilder, batch_tokens
from agents.types.change import FileChange
from agents.types.finding import Finding, Place
from agents.types.history import CachedFileReview, History
from agents.types.message import Message, text
from agents.types.replace import replace
from agents.types.review import AgentReport, UnreviewedPart
from agents.verdict.findings import stops
from agents.workflow import Step, fall_back, step
from agents.workflow.flow import concurrently
from config import RepoConfig
from config.fields import Severity

MAX_SPLITS = 4
"""How often a batch that is too long is halved. A server that refuses a sixteenth of it will refuse anything."""


@dataclass(frozen=True)
class BatchResult:
    paths: tuple[str, ...]
    findings: tuple[Finding, ...] = ()
    unplaced: tuple[Finding, ...] = ()
    """Findings whose quote does not exist."""
    unrated: tuple[Finding, ...] = ()
    """Findings on real code whose severity is missing or not understood."""
    score: float = 10
    note: str = ""
    model: str = ""
    failure: UnreviewedPart | None = None


@dataclass(frozen=True)
class BatchReader:
    reviewer: Reviewer
    prompt_builder: PromptBuilder
    plan: Plan
    config: RepoConfig
    history: History
    model: Model

    def read_all(self, batches: Sequence[Files], splits: int = MAX_SPLITS) -> list[BatchResult]:
        """Reviews the batches at the same time. One that is too long is split, and gives several results."""
        results = concurrently(lambda batch: self._read_or_split(batch, splits), batches)
        return [result for each in results for result in each]

    def _read_or_split(self, files: Files, splits: int) -> list[BatchResult]:
        try:
            return [self._read(files)]
        except ModelError as error:
            tokens = min(sum(map(size, files)) // 2, batch_tokens(self.model.window))
            parts = pack(files, max(tokens, MIN_BATCH_TOKENS)) if splits and isinstance(error, TooLong) else []
            if len(parts) < 2:
                return [self._failed(BatchResult(tuple(dict.fromkeys(file.path for file in files))), error)]
        return self.read_all(parts, splits - 1)

    def _read(self, files: Files) -> BatchResult:
        """Reviews a batch. Asks once more if a finding is unrated, or blocks and quotes no real code, then gives up."""
        first = self._ask(files)
        if not self._problem(first):
            return first
        try:
            second = self._ask(files, first)
        except ModelError as error:
            return self._failed(first, error)
        cause = self._problem(second)
        failure = UnreviewedPart(cause=cause, source=self.reviewer.name, paths=second.paths) if cause else None
        return replace(second, findings=first.findings + second.findings, failure=failure)

    def _ask(self, files: Files, first: BatchResult | None = None) -> BatchResult:
        """Asks the model. An answer with a problem is not cached, so that the next review asks again."""

        def cacheable(assessment: Assessment) -> bool:
            return not self._problem(self._result(assessment, files, first))

        question = self.prompt_builder.question(self.reviewer, files, self._correction(first) if first else "")
        answer = self.model.ask(replace(question, cacheable=cacheable))
        return replace(self._result(answer.value, files, first), model=answer.model)

    def _result(self, assessment: Assessment, files: Files, first: BatchResult | None) -> BatchResult:
        """Places an answer's findings. One that `first` left unrated stays unrated unless its lines get a new one."""
        findings, unplaced, unrated = [], [], []
        for claim in assessment.findings:
            claimed = self._finding(claim, files[0].path)
            if (finding := place(claimed, self.plan)) is None:
                unplaced.append(claimed)
            elif claim.rating is None:
                unrated.append(finding)
            else:
                findings.append(finding)
        if first:
            rated_before = {(finding.path, finding.line, finding.title) for finding in first.findings}
            new = [finding for finding in findings if (finding.path, finding.line, finding.title) not in rated_before]
            unrated += [old for old in first.unrated if all(distance(old, finding) for finding in new)]
        return BatchResult(
            paths=tuple(dict.fromkeys(file.path for file in files)),
            findings=tuple(findings),
            unplaced=tuple(unplaced),
            unrated=tuple(unrated),
            score=assessment.score,
            note=assessment.summary,
        )

    def _problem(self, result: BatchResult) -> Message | None:
        if invented := self._invented(result):
            return text(
                "Asked twice, the model gave a blocking finding about code that is not there: {title}",
                title=invented[0].title,
            )
        if result.unrated:
            return text(
                "Asked twice, the model did not say how severe this finding is: {title}",
                title=result.unrated[0].title,
            )
        return None

    def _correction(self, first: BatchResult) -> str:
        return joined(
            section(
                "Your last answer quoted code that is not there. Answer again: quote these exactly, or drop them",
                map(_headline, self._invented(first)),
            ),
            section(
                "Your last answer gave these no valid severity. Answer again with critical, high, medium or low",
                map(_headline, first.unrated),
            ),
        )

    def _invented(self, result: BatchResult) -> list[Finding]:
        return [finding for finding in result.unplaced if stops(finding, self.config)]

    def _failed(self, result: BatchResult, error: ModelError) -> BatchResult:
        failure = UnreviewedPart(
            cause=error.cause, source=self.reviewer.name, paths=result.paths, retry_after=error.retry_after
        )
        return replace(result, failure=failure)

    def _finding(self, claim: Claim, default_path: str) -> Finding:
        conventions = {convention.id for convention in self.history.conventions}
        cited = (cite.rpartition(":") for cite in claim.cites)
        return Finding(
            path=claim.path or default_path,
            line=claim.line,
            end_line=claim.line,
            quote=claim.quote,
            severity=claim.rating or Severity.CRITICAL,  # Until it is rated, it may be a blocker.
            category=claim.category,
            title=" ".join((claim.title or claim.detail or claim.category).split())[:200],
            detail=claim.detail[:4_000],
            behaviour=claim.behaviour,
            suggestion=claim.suggestion or None,
            source=self.reviewer.name,
            cwe=claim.cwe or None,
            id=claim.earlier or "",
            citations=tuple(
                Place(path=path, line=int(line), at="default" if self.config.guidelines.matches(path) else "head")
                for path, _, lines in cited
                if path and (line := lines.partition("-")[0].strip()[:9]).isdecimal()
            ),
            conventions=tuple(cite for cite in claim.cites if cite in conventions),
        )


def reviewer_step(reviewer: Reviewer) -> Step:
    def assigned(plan: Plan) -> list[FileChange]:
        return [file for file in plan.files if any(map(reviewer.match.matches, file.names))]

    def read(
        plan: Plan, config: RepoConfig, history: History, model: Model, prompt_builder: PromptBuilder
    ) -> AgentReport:
        return _report(BatchReader(reviewer, prompt_builder, plan, config, history, model), assigned(plan))

    def crashed(plan: Plan, error: Exception) -> AgentReport:
        return crash_report(reviewer.name, assigned(plan), error)

    return fall_back(step(read, reviewer.name), to=crashed)


def crash_report(source: str, files: Iterable[FileChange], error: Exception) -> AgentReport:
    cause = text("It met an internal error ({error}). The operator's log has the details.", error=type(error).__name__)
    return AgentReport(
        source, unreviewed=(UnreviewedPart(cause=cause, source=source, paths=tuple(file.path for file in files)),)
    )


def _report(reader: BatchReader, files: Sequence[FileChange]) -> AgentReport:
    keys = reader.prompt_builder.cache_keys(reader.reviewer, files)
    cached = reader.history.cached(CachedFileReview, keys)
    batches = _batches([file for file in files if file.path not in cached], reader.model)
    results = reader.read_all(batches)

    fresh = _file_reviews(results)
    cached_findings = (
        find_again(old, old.path, reader.plan) for file_review in cached.values() for old in file_review.findings
    )
    unplaced = sum(len(result.unplaced) for result in results if not result.failure)
    dropped = text(
        "Findings of the {source} agent that were dropped, as the code they quote is not there: {count}.",
        source=reader.reviewer.name,
        count=unplaced,
    )
    return AgentReport(
        source=reader.reviewer.name,
        findings=(*(finding for result in results for finding in result.findings), *filter(None, cached_findings)),
        unreviewed=tuple(_unreviewed(results)),
        notes=(dropped,) if unplaced else (),
        axis=reader.reviewer.axis,
        file_reviews=cached | fresh,
        cache_keys=keys,
        from_cache=frozenset(cached),
    )


def _batches(files: Sequence[FileChange], model: Model) -> list[Files]:
    """Where there is a fast model, low-risk files are kept together so that it can take them."""
    has_fast = model.name("fast") != model.name("main")
    groups: dict[bool, list[FileChange]] = {False: [], True: []}
    for file in files:
        groups[has_fast and risk(file) is Risk.LOW].append(file)
    return [batch for group in groups.values() for batch in pack(group, batch_tokens(model.window))]


def _file_reviews(results: Sequence[BatchResult]) -> dict[str, CachedFileReview]:
    """Returns a review for each file that was read in full. A finding outside its batch goes with the first file."""
    parts = defaultdict(list)
    findings = defaultdict(list)
    for result in results:
        for path in result.paths:
            parts[path].append(result)
        for finding in result.findings:
            findings[finding.path if finding.path in result.paths else result.paths[0]].append(finding)
    return {
        path: CachedFileReview(
            model=read[0].model,
            score=min(part.score for part in read),
            note=read[0].note,
            findings=tuple(findings[path]),
        )
        for path, read in parts.items()
        if not any(part.failure for part in read)
    }


def _unreviewed(results: Sequence[BatchResult]) -> Iterator[UnreviewedPart]:
    """Yields one part for each cause of failure, with all of its paths and the longest wait."""
    by_cause = defaultdict(list)
    for failure in filter(None, (result.failure for result in results)):
        by_cause[failure.cause].append(failure)
    for failures in by_cause.values():
        paths = tuple(dict.fromkeys(path for failure in failures for path in failure.paths))
        yield replace(max(failures, key=lambda failure: failure.retry_after or 0), paths=paths)


def _headline(finding: Finding) -> str:
    return quoted(f"{named(finding.path)}: {finding.title}")
