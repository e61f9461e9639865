"""Replaying the changes that a repository has already merged."""
