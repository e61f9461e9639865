"""Finds and words the reasons to block or hold a change, before people's approvals set any aside."""

from collections.abc import Iterator, Sequence

from agents.types.finding import Finding
from agents.types.message import Message, listing, text
from agents.types.replace import replace
from agents.types.review import Coverage, ReviewFacts, UnreviewedPart
from agents.verdict.findings import blocks
from agents.verdict.scores import scores
from config import RepoConfig


def reasons_to_block(findings: Sequence[Finding], facts: ReviewFacts, config: RepoConfig) -> Iterator[Message]:
    scored = scores([f for f in findings if not f.is_about_dependencies], facts.opinions, config.verdict.weights)
    blocking = [finding for finding in findings if blocks(finding, config)]
    blocking_ids = {finding.id for finding in blocking}
    titles = [finding.title for finding in blocking if finding.same_as not in blocking_ids]
    if len(titles) == 1:
        yield text("One finding blocks this change: {title}", title=titles[0])
    elif titles:
        yield text("{count} findings block this change, first of all: {title}", count=len(titles), title=titles[0])
    elif findings and scored.overall < config.verdict.threshold:
        threshold = config.verdict.threshold
        yield text(
            "The score of {score:g} is under the threshold of {threshold:g}.", score=scored.overall, threshold=threshold
        )


def why_it_holds(finding: Finding) -> Message:
    if finding.only_in_history:
        return text(
            "An earlier commit has a secret in {path}. Rotate it, then confirm with `/review dismiss {id}`.",
            path=finding.path,
            id=finding.id,
        )
    return text("It breaks a rare case that worked before, so a person must decide: {title}", title=finding.title)


def reasons_to_hold(facts: ReviewFacts, withdrawn: Sequence[Finding]) -> tuple[Message, ...]:
    appeals = (
        text("A serious finding was withdrawn on the author's word, so a person must look: {title}", title=f.title)
        for f in withdrawn
    )
    return tuple(dict.fromkeys([*_coverage_reasons(facts.coverage), *facts.hold_reasons, *appeals]))


def _coverage_reasons(coverage: Coverage) -> Iterator[Message]:
    yield from map(_describe, _merged(coverage.unreviewed))
    waiting: dict[Message, list[str]] = {}
    for file in coverage.waiting:
        waiting.setdefault(file.reason, []).append(file.path)
    for reason, paths in waiting.items():
        yield text("No review of {paths}. {cause}", paths=listing(paths), cause=reason)


def _merged(unreviewed: Sequence[UnreviewedPart]) -> list[UnreviewedPart]:
    """Merges parts with the same cause and paths, so that an outage which stopped every agent is reported once."""
    merged: dict[tuple[Message, tuple[str, ...]], UnreviewedPart] = {}
    for part in unreviewed:
        key = part.cause, part.paths
        merged[key] = part if merged.get(key, part).source == part.source else replace(part, source=None)
    return list(merged.values())


def _describe(part: UnreviewedPart) -> Message:
    if part.paths and part.source:
        return text(
            "No {source} review of {paths}. {cause}", source=part.source, paths=listing(part.paths), cause=part.cause
        )
    if part.paths:
        return text("No review of {paths}. {cause}", paths=listing(part.paths), cause=part.cause)
    return part.cause


def why_nothing_was_reviewed(facts: ReviewFacts) -> Message | None:
    coverage = facts.coverage
    if coverage.needed_no_reading:
        return text("No changed file needs reading.") if coverage.skipped else text("There are no changes to review.")
    if coverage.analyzers_only:
        return text("Only the analyzers ran, and they alone never approve.")
    return None
