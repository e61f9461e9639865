"""A repository's rules, as `.diffjury.yml` states them."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from config.patterns import Patterns
from config.severity import Severity

Mode = Literal["approve", "gate", "advise"]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True)


class AutoReview(Section):
    enabled: bool = True
    drafts: bool = False
    branches: Patterns = Patterns(["**"])
    skip_authors: tuple[str, ...] = ()
    skip_labels: tuple[str, ...] = ("no-review",)
    push_delay: float = 0


class PathRule(Section):
    match: Patterns
    instructions: str = ""
    block_on: Severity | None = None


class Weights(Section):
    quality: float = 1
    security: float = 1


class VerdictRules(Section):
    mode: Mode = "approve"
    threshold: float = 7.0
    block_on: Severity = Severity.HIGH
    weights: Weights = Weights()
    approve_forks: bool = False
    human_paths: Patterns = Patterns([".github/**", ".diffjury.y*ml", ".gitattributes", "CODEOWNERS"])


class Comments(Section):
    min_severity: Severity = Severity.MEDIUM
    max: int = Field(15, ge=0)


class Analyzers(Section):
    disable: tuple[str, ...] = ()


class CustomAgent(Section):
    name: str
    match: Patterns = Patterns(["**"])
    instructions: str


class RepoConfig(Section):
    auto_review: AutoReview = AutoReview()
    ignore: Patterns = Patterns()
    language: str = "en"
    instructions: str = ""
    paths: tuple[PathRule, ...] = ()
    guidelines: Patterns = Patterns(["AGENTS.md", "CLAUDE.md", "CONTRIBUTING.md", ".github/copilot-instructions.md"])
    verdict: VerdictRules = VerdictRules()
    comments: Comments = Comments()
    analyzers: Analyzers = Analyzers()
    agents: tuple[CustomAgent, ...] = ()
