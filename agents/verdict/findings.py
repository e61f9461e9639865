"""What one finding leads to under a config: a block, a hold or an inline comment."""

from collections.abc import Sequence

from agents.types.finding import Finding
from agents.types.replace import replace
from config import RepoConfig
from config.fields import Severity


def blocks(finding: Finding, config: RepoConfig) -> bool:
    """Whether a finding is severe enough to block. The last matching `paths` rule with `block_on` sets the level."""
    if finding.is_about_dependencies and config.dependencies.block_on:
        return finding.severity.reaches(config.dependencies.block_on)
    levels = [rule.block_on for rule in config.paths if rule.block_on and rule.match.matches(finding.path)]
    return not finding.only_in_history and finding.severity.reaches(levels[-1] if levels else config.verdict.block_on)


def holds(finding: Finding, config: RepoConfig) -> bool:
    """Whether a finding is a regression on a rare path. A person decides if that is a fair price for the change.

    It applies only where a common regression would block.
    """
    if not finding.is_rare_regression or blocks(finding, config):
        return False
    return blocks(replace(finding, severity=Severity.HIGH), config)


def stops(finding: Finding, config: RepoConfig) -> bool:
    """Whether a finding keeps the change from being approved."""
    return blocks(finding, config) or holds(finding, config)


def worth_a_comment(finding: Finding, config: RepoConfig) -> bool:
    return finding.in_diff and not finding.same_as and finding.severity.reaches(config.comments.min_severity)


def inline_findings(findings: Sequence[Finding], config: RepoConfig) -> tuple[Finding, ...]:
    """Returns the findings that get an inline comment. The rest are listed in the summary."""
    return tuple(finding for finding in findings if worth_a_comment(finding, config))[: config.comments.max]
