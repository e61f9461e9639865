"""Writes verdicts, comments, replies and checks to a pull request, each only once."""
