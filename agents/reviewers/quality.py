"""The agent that asks whether the change works."""

from agents.reviewers.prompt import prompt
from agents.reviewers.reviewer import Reviewer

QUALITY = Reviewer("quality", prompt("quality"), scores="quality", tools=("code", "documents"))
