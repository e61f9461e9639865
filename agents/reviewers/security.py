"""The agent that asks how the change could be abused."""

from agents.reviewers.prompt import prompt
from agents.reviewers.reviewer import Reviewer

SECURITY = Reviewer("security", prompt("security"), scores="security")
