"""The checks that need no model."""

from agents.analyzers.analysis import Analysis, analyze, rules, scan_for_secrets

__all__ = ["Analysis", "analyze", "rules", "scan_for_secrets"]
