"""The reviewers that need no model."""
