"""The reviewers that need no model."""

from agents.analyzers.analysis import Analysis, analyze
from agents.analyzers.catalogue import rules

__all__ = ["Analysis", "analyze", "rules"]
