"""One reviewer reads one batch, until it has an answer that holds or a reason why not."""

from dataclasses import dataclass, replace

from agents.context.batching import Files, pack, size
from agents.context.listing import named, quoted
from agents.duplicates import distance
from agents.finding import Finding, Place
from agents.grounding import place
from agents.history import History
from agents.llm.model import Model, ModelError, TooLong
from agents.plan import Plan
from agents.review import Gap
from agents.reviewers.answer import Assessment, Claim
from agents.reviewers.briefing import SMALLEST_BATCH, Briefing, batch_tokens
from agents.reviewers.prompt import joined, section
from agents.reviewers.reviewer import Reviewer
from agents.verdict import blocks
from agents.wording import Text, text
from agents.workflow.flow import concurrently
from config import RepoConfig
from config.severity import Severity

MOST_SPLITS = 4
"""Each halves the batch at least. A server that refuses a sixteenth of it will refuse anything."""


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
        """Asks once more about findings that can be neither posted nor ignored. If any is left, the batch is a gap."""
        first = self._ask(files)
        if not self._objection(first):
            return first
        try:
            second = self._ask(files, first)
        except ModelError as error:
            return self._failed(first, error)
        cause = self._objection(second)
        gap = Gap(cause=cause, source=self.reviewer.name, paths=second.paths) if cause else None
        return replace(second, findings=first.findings + second.findings, gap=gap)

    def _ask(self, files: Files, first: BatchResult | None = None) -> BatchResult:
        """An answer with an objection is not cached, so that the next review asks the model again."""

        def cacheable(assessment: Assessment) -> bool:
            return not self._objection(self._result(assessment, files, first))

        question = self.briefing.question(self.reviewer, files, self._correction(first) if first else "")
        answer = self.model.ask(replace(question, cacheable=cacheable))
        return replace(self._result(answer.value, files, first), model=answer.model)

    def _result(self, assessment: Assessment, files: Files, first: BatchResult | None) -> BatchResult:
        """A finding that the first answer left unrated stays so until the second rates one on its lines."""
        findings, unplaced, unrated = [], [], []
        for claim in assessment.findings:
            claimed = self._finding(claim, files[0].path)
            if (finding := place(claimed, self.plan)) is None:
                unplaced.append(claimed)
            elif claim.severity is None:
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

    def _objection(self, result: BatchResult) -> Text | None:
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
            severity=claim.severity or Severity.CRITICAL,  # Until it is rated, it may be a blocker.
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


def _headline(finding: Finding) -> str:
    return quoted(f"{named(finding.path)}: {finding.title}")
