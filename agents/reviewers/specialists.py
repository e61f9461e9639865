"""The reviewers that a deep review's supervisor can call on."""

from dataclasses import dataclass

from agents.reviewers.custom import custom_reviewers
from agents.reviewers.prompt import prompt
from agents.reviewers.quality import QUALITY
from agents.reviewers.reviewer import Reviewer
from agents.reviewers.security import SECURITY
from config import RepoConfig


@dataclass(frozen=True)
class Specialist:
    reviewer: Reviewer
    description: str
    """All that the supervisor knows of it."""
    source: str
    """Of its findings. It starts with the agent that reads every push, and will say when they are fixed."""


def specialists(config: RepoConfig) -> list[Specialist]:
    """A repository's own agent takes the place of a built-in specialist of the same name."""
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
