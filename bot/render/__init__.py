"""Formats a review as Markdown, terminal output, JSON or SARIF."""
