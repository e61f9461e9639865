"""Works out a backtest's figures from its reviews. Nothing here calls a model or reads the repository."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import fmean, median
from typing import get_args

import yaml

from agents import History, reconsider
from agents.analyzers import credentials
from agents.types.finding import Finding
from agents.types.message import Message
from agents.types.replace import replace
from agents.types.review import Usage
from agents.verdict.findings import blocks
from bot.backtest.replay import Replayed, ReplayStatus
from bot.evaluation.runs import SavedFinding
from config import RepoConfig
from config.fields import Severity

_MAX_NOISY_SHOWN = 5
_NEXT_LEVEL = {Severity.LOW: Severity.MEDIUM, Severity.MEDIUM: Severity.HIGH, Severity.HIGH: Severity.CRITICAL}


@dataclass(frozen=True)
class StatusGroup:
    status: ReplayStatus
    changes: int
    reasons: dict[str, int]
    """How many of the changes had each reason, commonest first. A change can have several."""


@dataclass(frozen=True)
class Noise:
    """A rule or a path with findings on changes that were never blamed."""

    name: str
    findings: int
    blocking: int
    changes: int
    config: str
    """The YAML that would quiet it. Empty if it is as quiet as it can be."""


@dataclass(frozen=True)
class BlockRate:
    block_on: Severity
    blocked: int
    blamed_and_blocked: int


@dataclass(frozen=True)
class Spread:
    """One measure for a change, and for a month of changes. None where it is unknown."""

    median: float | None = None
    mean: float | None = None
    largest: float | None = None
    month: float | None = None


@dataclass(frozen=True)
class Backtest:
    repository: str
    changes: Sequence[Replayed]
    """Newest first."""
    changes_a_month: float | None
    config: RepoConfig
    model: str | None
    """None if only the analyzers ran."""
    is_estimate: bool = False

    @cached_property
    def reviewed(self) -> list[Replayed]:
        return [change for change in self.changes if change.review]

    @property
    def blamed(self) -> list[Replayed]:
        return [change for change in self.changes if change.fixes]

    @property
    def blocked(self) -> list[Replayed]:
        return [change for change in self.changes if change.status == "blocked"]

    @property
    def held_by_findings(self) -> list[tuple[Replayed, list[SavedFinding]]]:
        """The changes that a rare regression holds, with those findings."""
        held = (change for change in self.changes if change.status == "held")
        return [(change, found) for change in held if (found := [each for each in change.findings if each.holding])]

    @property
    def usage(self) -> Usage:
        """What this run spent or, in an estimate, what a run would."""
        return sum((change.usage if self.is_estimate else change.spent for change in self.changes), Usage())

    @cached_property
    def outcomes(self) -> list[StatusGroup]:
        groups = {status: [each for each in self.changes if each.status == status] for status in get_args(ReplayStatus)}
        return [
            StatusGroup(
                status, len(group), dict(Counter(r for change in group for r in _reasons(change)).most_common())
            )
            for status, group in groups.items()
            if group or status in ("held", "blocked")
        ]

    @cached_property
    def block_rates(self) -> list[BlockRate]:
        """Decides each verdict again from the same findings. A `block_on` under `paths` stays as it is."""
        rates = []
        for level in Severity:
            config = replace(self.config, verdict=replace(self.config.verdict, block_on=level))
            blocked = [
                change
                for change in self.reviewed
                if change.review
                and change.findings
                and reconsider(change.review, config, History()).verdict.outcome == "request_changes"
            ]
            rates.append(BlockRate(level, len(blocked), sum(bool(change.fixes) for change in blocked)))
        return rates

    @cached_property
    def noisy_rules(self) -> list[Noise]:
        """An agent's findings have no rule, so they are counted by agent and severity."""
        return self._noisiest(
            lambda finding: (finding.rule or _agents_rule(finding), _quiet_rule(finding, self.config))
        )

    @cached_property
    def noisy_paths(self) -> list[Noise]:
        """The paths with most findings, apart from those about secrets and dependencies.

        `ignore` has no effect on a secret, and ignoring a lock file would turn off all checks of its packages.
        """

        def group_of(finding: Finding) -> tuple[str, dict[str, object]] | None:
            is_left_out = finding.rule in credentials.RULE_IDS or finding.is_about_dependencies
            return None if is_left_out else (finding.path, _quiet_path(finding.path))

        return self._noisiest(group_of)

    def _noisiest(self, group_of: Callable[[Finding], tuple[str, dict[str, object]] | None]) -> list[Noise]:
        groups: dict[str, list[tuple[str, Finding]]] = defaultdict(list)
        configs = {}
        for change in self.changes:
            for finding in change.review.findings if change.review and not change.fixes else ():
                if not finding.same_as and (group := group_of(finding)):
                    name, configs[group[0]] = group
                    groups[name].append((change.commit.id, finding))
        return [
            Noise(
                name,
                findings=len(found),
                blocking=sum(blocks(finding, self.config) for _, finding in found),
                changes=len({commit for commit, _ in found}),
                config=_as_yaml(configs[name]),
            )
            for name, found in sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))[:_MAX_NOISY_SHOWN]
        ]

    @cached_property
    def spreads(self) -> dict[str, Spread]:
        measured = [each for each in self.changes if not each.failure] if self.is_estimate else self.reviewed
        return {
            "tokens": self._spread(change.usage.tokens for change in measured),
            "cost": self._spread(change.usage.cost for change in measured),
            "seconds": self._spread(change.seconds for change in measured if change.seconds is not None),
        }

    def _spread(self, measures: Iterable[float | None]) -> Spread:
        values = list(measures)
        known = [value for value in values if value is not None]
        if not known or len(known) < len(values):
            return Spread()
        month = self.changes_a_month and fmean(known) * self.changes_a_month
        return Spread(median(known), fmean(known), max(known), month)


def _reasons(change: Replayed) -> list[str]:
    if not change.review:
        return [change.failure] if change.failure else []
    if change.status == "blocked":
        causes = [each.rule or f"A {each.category} finding" for each in change.findings if each.blocking]
        return list(dict.fromkeys(causes)) or ["A score under the threshold"]
    return list(dict.fromkeys(map(_kind_of, change.review.verdict.reasons)))


def _kind_of(reason: Message) -> str:
    """Words a reason without its paths and numbers, so that like reasons are counted together."""
    if isinstance(cause := reason.values.get("cause"), Message):
        return _kind_of(cause)
    return re.sub(r"`?\{[^{}]*\}`?", "…", re.sub(r": \{\w+\}\.$", ".", reason.template))


def _agents_rule(finding: Finding) -> str:
    return f"{finding.base_agent} agent, {finding.severity}"


def _quiet_rule(finding: Finding, config: RepoConfig) -> dict[str, object]:
    """Turns an analyzer's rule off. An agent's findings can only be kept from blocking, and folded into the summary."""
    if finding.rule:
        return {"analyzers": {"disable": [finding.rule]}}
    severity, quiet = finding.severity, dict[str, object]()
    if above := _NEXT_LEVEL.get(severity):
        if severity.reaches(config.verdict.block_on):
            quiet["verdict"] = {"block_on": str(above)}
        if severity.reaches(config.comments.min_severity):
            quiet["comments"] = {"min_severity": str(above)}
    return quiet


def _quiet_path(path: str) -> dict[str, object]:
    """A character that is special in a pattern, as in `app/[id].tsx`, is matched by a wildcard."""
    return {"ignore": ["/" + re.sub(r"[\\*\[\]{}\x00-\x1f]", "?", path)]}


def _as_yaml(config: dict[str, object]) -> str:
    """Writes a line for each key."""
    one_line = partial(yaml.safe_dump, default_flow_style=True, allow_unicode=True, width=math.inf)
    return "".join(f"{key}: {one_line(value)}" for key, value in config.items()).strip()
