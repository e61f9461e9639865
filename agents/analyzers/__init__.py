"""The checks that need no model."""

from agents.analyzers.analysis import Analysis, analyze, scan_for_secrets
from agents.analyzers.catalog import rules

__all__ = ["Analysis", "analyze", "rules", "scan_for_secrets"]
