"""One reviewer reads one batch, until it has an answer that holds or a reason why not."""

from dataclasses import dataclass, replace

from agents.context.batching import Files, pack, size
from agents.context.listing import named, quoted
from agents.finding import Finding, Place
from agents.grounding import place
from agents.history import History
from agents.llm.model import Model, ModelError, TooLong
from agents.plan import Plan
from agents.review import Gap
from agents.reviewers.answer import Claim
from agents.reviewers.briefing import SMALLEST_BATCH, Briefing, batch_tokens
from agents.reviewers.prompt import section
from agents.reviewers.reviewer import Reviewer
from agents.verdict import blocks
from agents.wording import text
from agents.workflow.flow import concurrently
from config import RepoConfig

MOST_SPLITS = 4
"""Each halves the batch at least. A server that refuses a sixteenth of it will refuse anything."""


@dataclass(frozen=True)
class BatchResult:
    paths: tuple[str, ...]
    findings: tuple[Finding, ...] = ()
    unplaced: tuple[Finding, ...] = ()
    """Findings whose quote does not exist."""
    score: float = 10
    note: str = ""
    model: str = ""
    gap: Gap | None = None


@dataclass(frozen=True)
class BatchReader:
    reviewer: Reviewer
    briefing: Briefing
    plan: Plan
    config: RepoConfig
    history: History
    model: Model

    def read(self, files: Files, splits: int = MOST_SPLITS) -> list[BatchResult]:
        try:
            return [self._read(files)]
        except ModelError as error:
            tokens = min(sum(map(size, files)) // 2, batch_tokens(self.model.window))
            parts = pack(files, max(tokens, SMALLEST_BATCH)) if splits and isinstance(error, TooLong) else []
            if len(parts) < 2:
                return [self._failed(BatchResult(tuple(dict.fromkeys(file.path for file in files))), error)]
        return [
            result for results in concurrently(lambda part: self.read(part, splits - 1), parts) for result in results
        ]

    def _read(self, files: Files) -> BatchResult:
        """A blocking finding about code that does not exist can be neither posted nor ignored, so it is asked about."""
        first = self._ask(files)
        if not (invented := self._invented(first)):
            return first
        correction = section(
            "Your last answer quoted code that is not there. Answer again: quote these exactly, or drop them",
            (quoted(f"{named(finding.path)}: {finding.title}") for finding in invented),
        )
        try:
            second = self._ask(files, correction)
        except ModelError as error:
            return self._failed(first, error)
        both = replace(second, findings=first.findings + second.findings)
        if not (invented := self._invented(second)):
            return both
        cause = text(
            "Asked twice, the model gave a blocking finding about code that is not there: {title}",
            title=invented[0].title[:200],
        )
        return replace(both, gap=Gap(cause=cause, source=self.reviewer.name, paths=both.paths))

    def _ask(self, files: Files, correction: str = "") -> BatchResult:
        answer = self.model.ask(self.briefing.question(self.reviewer, files, correction))
        claims = [self._finding(claim, files[0].path) for claim in answer.value.findings]
        placed = [(claim, place(claim, self.plan)) for claim in claims]
        return BatchResult(
            paths=tuple(dict.fromkeys(file.path for file in files)),
            findings=tuple(finding for _, finding in placed if finding),
            unplaced=tuple(claim for claim, finding in placed if not finding),
            score=answer.value.score,
            note=answer.value.summary,
            model=answer.model,
        )

    def _invented(self, result: BatchResult) -> list[Finding]:
        return [finding for finding in result.unplaced if blocks(finding, self.config)]

    def _failed(self, result: BatchResult, error: ModelError) -> BatchResult:
        gap = Gap(cause=error.cause, source=self.reviewer.name, paths=result.paths, retry_after=error.retry_after)
        return replace(result, gap=gap)

    def _finding(self, claim: Claim, default_path: str) -> Finding:
        learnings = {learning.id for learning in self.history.learnings}
        cited = (cite.rpartition(":") for cite in claim.cites)
        return Finding(
            path=claim.path or default_path,
            line=claim.line,
            end_line=claim.line,
            quote=claim.quote,
            severity=claim.severity,
            category=claim.category,
            title=" ".join((claim.title or claim.detail or claim.category).split())[:200],
            detail=claim.detail[:4_000],
            suggestion=claim.suggestion or None,
            source=self.reviewer.name,
            cwe=claim.cwe or None,
            id=claim.earlier or "",
            citations=tuple(
                Place(path=path, line=int(line), at="default" if self.config.guidelines.matches(path) else "head")
                for path, _, lines in cited
                if path and (line := lines.partition("-")[0].strip()[:9]).isdecimal()
            ),
            learnings=tuple(cite for cite in claim.cites if cite in learnings),
        )
