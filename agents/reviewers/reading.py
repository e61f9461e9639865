"""One reviewer reads a whole change: from memory where it can, and in concurrent batches where it cannot."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from agents.change import FileChange
from agents.context.batching import Files, pack
from agents.context.risk import Risk, risk
from agents.duplicates import NEARBY, distance, same_kind
from agents.finding import Finding
from agents.grounding import find_again
from agents.history import History, Reading
from agents.llm.model import Model
from agents.plan import Plan
from agents.review import Gap
from agents.reviewers.batch import BatchReader, BatchResult
from agents.reviewers.briefing import Briefing, batch_tokens
from agents.reviewers.reviewer import Report, Reviewer
from agents.wording import text
from agents.workflow import Step, fall_back, step
from agents.workflow.flow import concurrently
from config import RepoConfig


def reviewing(reviewer: Reviewer) -> Step:
    def assigned(plan: Plan) -> list[FileChange]:
        return [file for file in plan.files if any(map(reviewer.match.matches, file.names))]

    def read(plan: Plan, config: RepoConfig, history: History, model: Model, briefing: Briefing) -> Report:
        return _report(BatchReader(reviewer, briefing, plan, config, history, model), assigned(plan))

    def crashed(plan: Plan, error: Exception) -> Report:
        return crash_report(reviewer.name, assigned(plan), error)

    return fall_back(step(read, reviewer.name), to=crashed)


def crash_report(source: str, files: Iterable[FileChange], error: Exception) -> Report:
    cause = text("It met an internal error ({error}). The operator's log has the details.", error=type(error).__name__)
    return Report(source, gaps=(Gap(cause=cause, source=source, paths=tuple(file.path for file in files)),))


def readings_to_cache(reports: Sequence[Report], standing: Sequence[Finding]) -> dict[str, Reading]:
    """By key: the new readings, and the open findings that they missed or softened.

    Without those, a second pull request with the same change would get a clean reading from the cache.
    """
    readings = {r.keys[path]: read for r in reports for path, read in r.read.items() if path not in r.remembered}
    reported = {_claim(finding) for report in reports if report.read for finding in report.findings}
    still_open = {_claim(finding) for finding in standing}
    for missed in (finding for finding in standing if not finding.rule and _claim(finding) not in reported):
        # It goes with its own file and agent where they have a reading, and otherwise with any.
        homes = ((report, path) for report in reports for path in report.read)
        if home := max(homes, key=lambda h: (h[1] == missed.path, h[0].source == missed.keeper), default=None):
            report, path = home
            reading = readings.get(report.keys[path], report.read[path])
            others = [f for f in reading.findings if _claim(f) in still_open or not _restates(f, missed)]
            readings[report.keys[path]] = reading.model_copy(update={"findings": (*others, missed)})
    return readings


def _claim(finding: Finding) -> tuple[object, ...]:
    return finding.path, finding.quote, finding.occurrence, finding.title, finding.severity


def _restates(new: Finding, old: Finding) -> bool:
    same_place = (new.path, new.quote) == (old.path, old.quote) or distance(new, old) <= NEARBY
    return same_place and same_kind(new, old) and old.severity.reaches(new.severity)


def _report(reader: BatchReader, files: Sequence[FileChange]) -> Report:
    keys = reader.briefing.memory_keys(reader.reviewer, files)
    memory = reader.history.recall(list(keys.values()))
    remembered = {path: memory[key] for path, key in keys.items() if key in memory}
    batches = _batches([file for file in files if file.path not in remembered], reader.model)
    results = [result for results in concurrently(reader.read, batches) for result in results]

    fresh = _readings(results)
    recalled = (find_again(old, old.path, reader.plan) for reading in remembered.values() for old in reading.findings)
    unplaced = sum(len(result.unplaced) for result in results if not result.gap)
    dropped = text(
        "Findings of the {source} agent that were dropped, as the code they quote is not there: {count}.",
        source=reader.reviewer.name,
        count=unplaced,
    )
    return Report(
        source=reader.reviewer.name,
        findings=(*(finding for result in results for finding in result.findings), *filter(None, recalled)),
        gaps=_gaps(results),
        notes=(dropped,) if unplaced else (),
        scores=reader.reviewer.scores,
        read=remembered | fresh,
        keys=keys,
        remembered=frozenset(remembered),
    )


def _batches(files: Sequence[FileChange], model: Model) -> list[Files]:
    """Where there is a fast model, low-risk files are kept together so that it can take them."""
    has_fast = model.name("fast") != model.name("main")
    groups: dict[bool, list[FileChange]] = {False: [], True: []}
    for file in files:
        groups[has_fast and risk(file) is Risk.LOW].append(file)
    return [batch for group in groups.values() for batch in pack(group, batch_tokens(model.window))]


def _readings(results: Sequence[BatchResult]) -> dict[str, Reading]:
    """By path, for the files of which every part was read. A finding outside its batch is kept with the first file."""
    parts = defaultdict(list)
    findings = defaultdict(list)
    for result in results:
        for path in result.paths:
            parts[path].append(result)
        for finding in result.findings:
            findings[finding.path if finding.path in result.paths else result.paths[0]].append(finding)
    return {
        path: Reading(
            model=read[0].model,
            score=min(part.score for part in read),
            note=read[0].note,
            findings=tuple(findings[path]),
        )
        for path, read in parts.items()
        if not any(part.gap for part in read)
    }


def _gaps(results: Sequence[BatchResult]) -> tuple[Gap, ...]:
    """One for each cause."""
    by_cause = defaultdict(list)
    for gap in filter(None, (result.gap for result in results)):
        by_cause[gap.cause].append(gap)
    return tuple(
        max(gaps, key=lambda gap: gap.retry_after or 0).model_copy(
            update={"paths": tuple(dict.fromkeys(path for gap in gaps for path in gap.paths))}
        )
        for gaps in by_cause.values()
    )
