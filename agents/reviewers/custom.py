"""The agents that a repository declares in its config."""

from agents.reviewers.prompt import joined, prompt
from agents.reviewers.reviewer import Reviewer
from config import RepoConfig


def custom_reviewers(config: RepoConfig) -> list[Reviewer]:
    return [
        Reviewer(
            agent.name, joined(prompt("custom"), agent.instructions), match=agent.match, tools=("code", "documents")
        )
        for agent in config.agents
    ]
