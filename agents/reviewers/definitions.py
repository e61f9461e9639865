"""The agents' prompts, and the reviewing agents: quality, security, a repository's own, and the specialists."""

from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

from agents.prompts.compose import joined
from agents.retrieval import ToolCategory
from agents.types.finding import Axis
from config import RepoConfig
from config.fields import Patterns


@cache
def prompt(name: str) -> str:
    """Returns the text of a file in `prompts/`."""
    return files("agents.reviewers").joinpath("prompts", f"{name}.md").read_text("utf-8").strip()


@dataclass(frozen=True)
class Reviewer:
    name: str
    prompt: str
    """What it looks for. The instructions on how to report are the same for all agents, and are added later."""
    axis: Axis | None = None
    """The score that its opinion counts toward."""
    match: Patterns = field(default_factory=lambda: Patterns(["**"]))
    tools: tuple[ToolCategory, ...] = ("code",)
    related_code: bool = True
    """Whether its first request has code from other files. Without, it looks up what it needs."""
    focus: str = ""
    """The supervisor's question, in a deep review."""


QUALITY = Reviewer("quality", prompt("quality"), axis="quality", tools=("code", "documents"))


SECURITY = Reviewer("security", prompt("security"), axis="security", related_code=False)


def custom_reviewers(config: RepoConfig) -> list[Reviewer]:
    return [
        Reviewer(
            agent.name, joined(prompt("custom"), agent.instructions), match=agent.match, tools=("code", "documents")
        )
        for agent in config.agents
    ]


@dataclass(frozen=True)
class Specialist:
    reviewer: Reviewer
    description: str
    """All that the supervisor knows of it."""
    source: str
    """The `source` of its findings. The first part names the regular agent that will check whether they are fixed."""


def specialists(config: RepoConfig) -> list[Specialist]:
    """Lists the deep review's specialists. A repository's own agent replaces a built-in one of the same name."""
    built_in = [
        Specialist(QUALITY, "Finds wrong logic, unhandled errors, races, leaks and broken callers.", "quality/deep"),
        Specialist(SECURITY, "Follows an attacker's input: injection, access control, leaked data.", "security/deep"),
        Specialist(
            Reviewer("tests", prompt("tests")),
            "Finds tests that are missing, weakened, flaky or cannot fail.",
            "quality/tests",
        ),
        Specialist(
            Reviewer("performance", prompt("performance")),
            "Finds queries in loops, poor scaling, unbounded memory and blocking calls.",
            "quality/performance",
        ),
    ]
    own = [
        Specialist(
            reviewer, f"Reads {', '.join(agent.match)[:200]}, for: {agent.instructions[:300]}", f"{agent.name}/deep"
        )
        for agent, reviewer in zip(config.agents, custom_reviewers(config), strict=True)
    ]
    return list({each.reviewer.name: each for each in (*built_in, *own)}.values())
