"""A repository's rules, as `.diffjury.yml` states them."""

import re
from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from config.fields import BranchPatterns, Decimal, LanguageCode, Lower, Patterns, Severity, Whole, Words

Mode = Literal["approve", "gate", "advise", "silent"]
AnyCaseSeverity = Annotated[Severity, Lower]
MAX_INSTRUCTIONS, MAX_PATH_RULES = 10_000, 100
Instructions = Annotated[str, Field(max_length=MAX_INSTRUCTIONS)]

HUMAN_PATHS = Patterns(
    [
        ".github/workflows/**",
        ".github/actions/**",
        ".github/**/action.y*ml",
        ".diffjury.y*ml",
        ".gitattributes",
        "CODEOWNERS",
    ]
)
SCOPED_GUIDELINES = Patterns(["**/.cursor/rules/**/*.{mdc,md}", ".github/instructions/**/*.instructions.md"])
"""Guidelines whose front matter names the paths that they are for."""
GUIDELINES = Patterns(
    ["AGENTS.md", "CLAUDE.md", "CONTRIBUTING.md", ".github/copilot-instructions.md", *SCOPED_GUIDELINES]
)
BUILT_IN_AGENTS = ("quality", "security", "verifier", "reporter", "requirements", "analyzer", "supervisor")


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        json_schema_extra={"additionalProperties": False},
    )


class AutoReview(Section):
    enabled: bool = True
    """Review pull requests without being asked."""
    drafts: bool = False
    """Review drafts too."""
    branches: BranchPatterns = BranchPatterns(["**"])
    """Review only pull requests into these branches."""
    skip_authors: Words = ()
    """Skip pull requests by these logins."""
    skip_labels: Words = ("no-review",)
    """Skip pull requests with any of these labels."""
    push_delay: Annotated[float, Field(ge=0, le=3600), Decimal] = 0
    """Seconds to wait after a push, in case another follows."""

    @field_validator("skip_authors")
    @classmethod
    def _bare_logins(cls, logins: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(login.removeprefix("@") for login in logins)


class PathRule(Section):
    match: Patterns
    """The files that this rule is for."""
    instructions: Instructions = ""
    """What the agents are told about these files."""
    block_on: AnyCaseSeverity | None = None
    """Takes the place of `verdict.block_on` for these files."""


class Weights(Section):
    quality: Annotated[float, Field(ge=0, le=1000), Decimal] = 1
    """The weight of the quality score."""
    security: Annotated[float, Field(ge=0, le=1000), Decimal] = 1
    """The weight of the security score."""

    @model_validator(mode="after")
    def _some_weight(self) -> Self:
        if not self.quality + self.security:
            raise ValueError("at least one weight must be above 0")
        return self


class VerdictRules(Section):
    mode: Annotated[Mode, Lower] = "approve"
    """`approve` approves or requests changes, `gate` posts a pass as a comment, `advise` only ever comments.

    `silent` posts only a neutral check, and keeps the result for the dashboard.
    """
    threshold: Annotated[float, Field(ge=0, le=10), Decimal] = 7.0
    """Request changes when the overall score, from 0 to 10, is under this and a finding is open."""
    block_on: AnyCaseSeverity = Severity.HIGH
    """Request changes for any open finding of this severity or above."""
    weights: Weights = Weights()
    """How the two scores make the overall one."""
    approve_forks: bool = False
    """Let a pull request from a fork pass without a person."""
    self_override: bool = False
    """Let an author with write access use `/review approve` on their own pull request, with a reason."""
    human_paths: Patterns = Patterns()
    """More files whose change waits for a person, on top of the defaults. `!pattern` removes a default."""

    @property
    def can_fail(self) -> bool:
        """Whether the verdict decides the check. Otherwise that is always neutral."""
        return self.mode in ("approve", "gate")

    def needs_person(self, path: str) -> bool:
        """Whether a change to this path waits for a person. The defaults apply unless `human_paths` negates them."""
        return self.human_paths.matches(path) or (HUMAN_PATHS.matches(path) and not self.human_paths.takes_back(path))

    @field_validator("threshold")
    @classmethod
    def _out_of_ten(cls, threshold: float) -> float:
        if 0 < threshold < 1:
            raise ValueError(f"scores run from 0 to 10: write {threshold * 10:g} for {threshold:.0%}, or 0 for none")
        return threshold


class Comments(Section):
    min_severity: AnyCaseSeverity = Severity.MEDIUM
    """Findings under this severity fold into the summary."""
    max: Annotated[int, Field(ge=0), Whole] = 15
    """The most inline comments in one review. The rest fold into the summary."""


class Analyzers(Section):
    disable: Words = ()
    """The ids of rules, or the names of analyzers, to turn off."""


class Dependencies(Section):
    advisories: bool = True
    """Look changed packages up in GitHub's advisories. Turn it off on a server that has no access to them."""
    block_on: AnyCaseSeverity | None = None
    """Takes the place of `verdict.block_on` for findings about dependencies."""
    deny: Words = ()
    """Packages that a change may not bring in, such as `left-pad`, `@evil/*` or `colors@1.4.*`."""
    accept: Words = ()
    """The GHSA or CVE ids of advisories that are no finding here."""
    bots: Words = ("dependabot[bot]", "renovate[bot]")
    """Logins that may move a workflow's actions to other versions without a person."""
    private: Words = ()
    """Packages from a private registry, for lock files that do not say so. They are not looked up."""
    mirrors: Words = ()
    """Hosts of registries that serve public packages, which are therefore looked up."""

    def is_bot(self, login: str) -> bool:
        """Whether the login is listed. An App may be listed without its `[bot]`."""
        listed = {bot.removeprefix("@").casefold() for bot in self.bots}
        return not listed.isdisjoint({login.casefold(), login.casefold().removesuffix("[bot]")})


class CustomAgent(Section):
    name: str
    """Up to 40 letters, digits, `-` and `_`. Shown with the agent's findings."""
    match: Patterns = Patterns(["**"])
    """The files that the agent reads."""
    instructions: Annotated[Instructions, Field(min_length=1)]
    """What the agent looks for."""

    @field_validator("name")
    @classmethod
    def _valid_name(cls, value: str) -> str:
        name = "-".join(value.lower().split())
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name):
            raise ValueError("a name is up to 40 ASCII letters, digits, - and _")
        if name in BUILT_IN_AGENTS:
            raise ValueError("a built-in agent has this name")
        return name


class RepoConfig(Section):
    """The rules that diffjury reviews a repository by. Every key is optional."""

    auto_review: AutoReview = AutoReview()
    """Which pull requests are reviewed without being asked."""
    ignore: Patterns = Patterns()
    """Files that may change unread. They are still scanned for secrets."""
    language: LanguageCode = "en"
    """The language of the comments, as a tag or a name. `auto` follows the pull request."""
    instructions: Instructions = ""
    """What the agents are told about this repository."""
    paths: tuple[PathRule, ...] = Field(default=(), max_length=MAX_PATH_RULES)
    """Rules for parts of the repository."""
    guidelines: Patterns = GUIDELINES
    """Documents on the default branch that the agents check a change against."""
    verdict: VerdictRules = VerdictRules()
    """How findings become a verdict."""
    comments: Comments = Comments()
    """Which findings get an inline comment."""
    analyzers: Analyzers = Analyzers()
    """The checks that need no model."""
    dependencies: Dependencies = Dependencies()
    """How changes to dependencies are judged."""
    agents: tuple[CustomAgent, ...] = Field(default=(), max_length=10)
    """Agents of your own, which run beside the built-in ones."""
    locked: Words = ()
    """In the organisation's file: the keys or sections that a repository cannot change, such as `verdict.mode`."""

    @field_validator("agents")
    @classmethod
    def _distinct(cls, agents: tuple[CustomAgent, ...]) -> tuple[CustomAgent, ...]:
        for name, count in Counter(agent.name for agent in agents).items():
            if count > 1:
                raise ValueError(f"two agents are named {name}")
        return agents
